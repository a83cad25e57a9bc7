"""Find the one image in an archive: its configuration, and the files that hold its layers.

`docker save` writes `manifest.json`, an OCI archive has `index.json`, and Docker 25 and later write both.
"""

import hashlib
import platform
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from evaluation import wording
from evaluation.intake.archives.tar_streams import StreamedMember
from evaluation.sandbox.archives.reading import ImageRefused

T = TypeVar("T")

HOW_TO_SAVE = "Write it with `docker save IMAGE | gzip > image.tar.gz`."
_MAX_DOCUMENT_BYTES = 4 * 10**6
_MAX_DOCUMENTS_BYTES = 64 * 10**6
_MAX_COMMAND_BYTES = 100_000  # Linux takes 128 kB in one argument.
_MAX_LAYERS = 500
_MAX_MANIFESTS = 100

# bubblewrap's options are separated by NUL, so a NUL in a value would let an image add options of its own.
_Word = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
_Words = Annotated[list[_Word], Field(max_length=1000)]
_Digest = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]


class RunSettings(BaseModel):
    """How an image asks to be run. The names are those of the OCI image specification."""

    Entrypoint: _Words | None = None
    Cmd: _Words | None = None
    Env: _Words | None = None
    WorkingDir: _Word | None = None
    User: _Word | None = None
    Labels: dict[str, str] | None = None


class _Layers(BaseModel):
    diff_ids: list[_Digest] = Field(max_length=_MAX_LAYERS)


class Configuration(BaseModel):
    architecture: str
    os: str
    config: RunSettings | None = None
    rootfs: _Layers


class _SavedImage(BaseModel):
    Config: str
    Layers: list[str]
    RepoTags: list[str] | None = None


class _Platform(BaseModel):
    architecture: str = ""


class _Descriptor(BaseModel):
    digest: _Digest
    platform: _Platform = _Platform()

    @property
    def path(self) -> str:
        return "blobs/" + self.digest.replace(":", "/")


class _Manifest(BaseModel):
    """An image's manifest, or an index of further manifests."""

    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


@dataclass(frozen=True)
class StoredImage:
    """An image in an archive."""

    configuration: Configuration
    layers: list[str]  # The paths of their files in the archive, lowest first.


def host_architecture() -> str:
    """Return this host's architecture, by the name that images use."""
    machine = platform.machine().lower()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def member_path(name: str) -> str:
    return posixpath.normpath("/" + name).lstrip("/")


class Contents:
    """The names of the files in an image's archive, with the text of those that may be manifests."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._files: set[str] = set()
        self._links: dict[str, str] = {}
        self._documents: dict[str, bytes] = {}
        self._document_bytes = 0

    def add(self, member: StreamedMember) -> Iterable[bytes]:
        """Note a member of the archive, and return its bytes, which the caller may read or not."""
        path = member_path(member.name)
        if path in self._files or path in self._links:
            raise self._broken(f"{path[:100]} is in it twice")
        if member.kind != "file":  # The old layout stores a repeated layer as a link.
            folder = posixpath.dirname(path) if member.kind == "symbolic link" else ""
            self._links[path] = member_path(posixpath.join(folder, member.link_target))
            return []
        self._files.add(path)
        if member.size > _MAX_DOCUMENT_BYTES:
            return member.chunks()
        data = b"".join(member.chunks())
        if data.lstrip().startswith((b"{", b"[")) and self._document_bytes < _MAX_DOCUMENTS_BYTES:
            self._documents[path] = data
            self._document_bytes += len(data)
        return [data]

    def image(self, architecture: str) -> StoredImage:
        """Return the archive's image. Raise ImageRefused unless there is just one, for this architecture."""
        if "manifest.json" in self._files:
            listed = self._parse("manifest.json", list[_SavedImage])
        elif "index.json" in self._files:
            listed = self._list_oci_images()
        else:
            raise ImageRefused(
                "not-an-image",
                f"{self._name} is not a container image: it has no manifest.json or index.json. "
                f"{HOW_TO_SAVE} `docker export` writes only the files.",
            )
        distinct = list({entry.Config: entry for entry in listed}.values())[:_MAX_MANIFESTS]
        if not distinct:
            raise self._broken("it lists no image")
        found = [(entry, self._parse(entry.Config, Configuration)) for entry in distinct]
        # One image may be built for several platforms.
        fitting = [pair for pair in found if (pair[1].os, pair[1].architecture) == ("linux", architecture)]
        tags = sorted({tag[:100] for entry in listed for tag in entry.RepoTags or []})
        if len(fitting) > 1 or sum(bool(entry.RepoTags) for entry in distinct) > 1:
            names = f" ({wording.listing(tags, most=5)})" if tags else ""
            raise ImageRefused(
                "several-images",
                f"{self._name} holds {len(distinct)} images{names}. Save only one, by its name and tag: "
                "`docker save NAME:TAG`.",
            )
        if not fitting:
            built = wording.listing((f"{each.os[:20]}/{each.architecture[:20]}" for _, each in found), most=5)
            raise ImageRefused(
                "architecture",
                f"{self._name} is built for {built}, but it has to run on linux/{architecture}. "
                f"Build it with `docker build --platform linux/{architecture}`.",
            )
        entry, configuration = fitting[0]
        if len(entry.Layers) != len(configuration.rootfs.diff_ids):
            raise self._broken("its manifest and its configuration list different layers")
        settings = configuration.config or RunSettings()
        if len(settings.model_dump_json(exclude={"Labels"}).encode()) > _MAX_COMMAND_BYTES:
            raise ImageRefused(
                "too-large",
                f"The command and variables of {self._name} are longer than "
                f"{wording.size(_MAX_COMMAND_BYTES)}. Move them into a file in the image.",
            )
        return StoredImage(configuration, [self._find(layer) for layer in entry.Layers])

    def _list_oci_images(self) -> list[_SavedImage]:
        images = []
        paths = ["index.json"]
        for path in paths:
            manifest = self._parse(path, _Manifest)
            if manifest.config is not None:
                layers = [layer.path for layer in manifest.layers]
                images.append(_SavedImage(Config=manifest.config.path, Layers=layers))
            # An index also names platforms that were not saved, and attestations, whose platform is unknown.
            paths += [
                entry.path
                for entry in manifest.manifests
                if entry.path in self._files and entry.platform.architecture != "unknown"
            ]
            if len(paths) > _MAX_MANIFESTS:
                raise self._broken(f"it has more than {_MAX_MANIFESTS} manifests")
        return images

    def _find(self, name: str) -> str:
        path = member_path(name)
        path = self._links.get(path, path)
        if path not in self._files:
            raise self._broken(f"{name[:100]} is missing from it")
        return path

    def _parse(self, name: str, model: type[T]) -> T:
        path = self._find(name)
        text = self._documents.get(path, b"")
        digest = posixpath.basename(path).removesuffix(".json")
        if len(digest) == 64 and hashlib.sha256(text).hexdigest() != digest:
            raise self._broken(f"{path[:100]} does not match its checksum")
        try:
            return TypeAdapter(model).validate_json(text)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))[:60]
            raise self._broken(f"{path[:100]} has no valid {field or 'JSON'}") from error

    def _broken(self, reason: str) -> ImageRefused:
        return ImageRefused("damaged", f"{self._name} is damaged: {reason}. {HOW_TO_SAVE}")
