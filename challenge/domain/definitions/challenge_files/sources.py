"""Read the files that a challenge.yaml or a Codabench bundle names, from a folder or from an uploaded zip."""

import hashlib
import io
import os
import posixpath
import re
import shutil
import tempfile
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from challenge.domain.blueprints import FileContent, picture_key, portable_name
from challenge.domain.common import picture_files
from challenge.domain.definitions.challenge_files.json_schema import YAML_NAME
from challenge.domain.definitions.paths import normalize_path
from evaluation import wording
from evaluation.intake import Bundle, IntakeError, Limits, open_bundle, read_text
from evaluation.intake.archives.formats import ARCHIVE_SUFFIXES, archive_format
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Member, clean_name, is_system_file
from evaluation.intake.limits import Budget
from evaluation.pipeline.packing import bundle_sources, write_zip

CODABENCH_YAML = "competition.yaml"
_MAX_YAML_BYTES = 10**6
_MAX_TEXT_BYTES = 10**7  # For all of a challenge's Markdown files together.


class ChallengeSource(ABC):
    """The place that a challenge's files come from.

    Its methods take paths as challenge.yaml gives them, and raise IntakeError if a file cannot be used.
    """

    def __init__(self, yaml_name: str, scratch: Path) -> None:
        self.yaml_name = yaml_name
        self.contents: dict[str, FileContent] = {}
        self.local: dict[str, Path] = {}  # Where each of `contents` is on this disk, as a single file.
        self._scratch = scratch
        self._text_bytes = 0
        self._open_zips = ExitStack()
        self._listed: dict[str, dict[str, Member]] = {}

    def close(self) -> None:
        self._open_zips.close()

    def yaml(self) -> str:
        bundle = self._file(self.yaml_name)
        if bundle.entries[0].size > _MAX_YAML_BYTES:
            message = (
                f"{self.yaml_name} is larger than {wording.size(_MAX_YAML_BYTES)}. Move its long texts "
                "into Markdown files."
            )
            raise IntakeError("too-large", message)
        return read_text(bundle, self.yaml_name)

    def text(self, path: str) -> str:
        name = require_inside(path)
        bundle = self._file(name)
        self._text_bytes += bundle.entries[0].size
        if self._text_bytes > _MAX_TEXT_BYTES:
            raise IntakeError(
                "too-large",
                f"With {name}, the challenge's Markdown files exceed {wording.size(_MAX_TEXT_BYTES)}.",
            )
        return read_text(bundle, name)

    def add_file(self, path: str) -> None:
        """Copy an attachment that challenge.yaml names, and add it to `contents`, the files that will be
        imported.
        """
        name = require_inside(path)
        self._file(name)  # This refuses a link that leads out of the folder.
        if path not in self.contents:
            self._add(path, self._copy(name), _basename(name))

    def add_picture(self, path: str) -> None:
        """Clean a picture that challenge.yaml names, and add the result to `contents`.

        Raise Refused if it is not a picture within the limits.
        """
        name = require_inside(path)
        if picture_key(path) not in self.contents:
            with self._file(name).open(name) as stream:
                cleaned = picture_files.clean(stream, name)
            local = self._new_file()
            local.write_bytes(cleaned.content)
            filename = picture_files.name_for(name, cleaned.media_type)
            self._add(picture_key(path), local, filename, media_type=cleaned.media_type)

    def add_ground_truth(self, path: str) -> None:
        """Add a file or folder of ground truth, or of hidden inputs, to the files collected for the import.

        A folder is packed into a zip.
        """
        if path in self.contents and self.contents[path].digest:
            return
        name = require_inside(path)
        filename = _basename(name)
        if local := self._pack(name):
            filename += ".zip"
        else:
            local = self._copy(name)
        with open_bundle(local, name=filename) as bundle:
            self._add(path, local, filename, bundle.digest())

    def files_in(self, path: str) -> dict[str, Member]:
        """List the files of a folder or of a zip, by their paths in it. Archives among them stay packed."""
        name = require_inside(path)
        if name not in self._listed:
            self._listed[name] = self._members_in_folder(name) or self._members_in_file(name)
        return self._listed[name]

    def _members_in_file(self, name: str) -> dict[str, Member]:
        self._file(name)  # This refuses a link that leads out of the folder.
        local = self._copy(name)
        size = local.stat().st_size
        if archive_format(local, name) != "zip":
            return {_basename(name): Member(name, size, partial(io.FileIO, local))}
        members = _by_name(zip_members(local, name, Budget(Limits(), name, size), self._open_zips), name)
        return {inner: member for inner, member in members.items() if not is_system_file(inner)}

    def digests_within(self, name: str, member: Member) -> set[str]:
        """Return the SHA-256 of a file from `files_in`, and if it is an archive, of each file in it."""
        bundle = _single_file_bundle(name, member)
        digests = set(bundle.digests.values())
        if name.casefold().endswith(ARCHIVE_SUFFIXES):
            copy = self._new_file()
            with bundle.open(name) as stream, copy.open("wb") as out:
                shutil.copyfileobj(stream, out, 1 << 20)
            with suppress(IntakeError), open_bundle(copy, name=name) as inner:
                digests.update(inner.digests.values())
            copy.unlink()
        return digests

    def add_zip(self, key: str, filename: str, members: Mapping[str, Member], *, is_secret: bool) -> None:
        """Pack files from `files_in`, and add the zip to `contents` under a key of the caller's choice."""
        self._reserve_disk(sum(member.size for member in members.values()))
        local = write_zip(self._new_file(), bundle_sources(Bundle(filename, dict(members), ExitStack())))
        digest = ""
        if is_secret:
            with open_bundle(local, name=filename) as bundle:
                digest = bundle.digest()
        self._add(key, local, portable_name(filename), digest)

    def _add(self, path: str, local: Path, filename: str, digest: str = "", media_type: str = "") -> None:
        with local.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        self.local[path] = local
        self.contents[path] = FileContent(filename, sha256, local.stat().st_size, digest, media_type)

    def _new_file(self) -> Path:
        """Create an empty temporary file with a random name, so that the sender never
        chooses a name on disk.
        """
        descriptor, path = tempfile.mkstemp(dir=self._scratch)
        os.close(descriptor)
        return Path(path)

    @abstractmethod
    def _file(self, name: str) -> Bundle:
        """Wrap one file of the challenge being imported in a Bundle (a readable set of files), without
        unpacking an archive.
        """

    @abstractmethod
    def _copy(self, name: str) -> Path:
        """Return the path of the named file on this disk, extracting the file first if necessary."""

    @abstractmethod
    def _members_in_folder(self, folder: str) -> dict[str, Member]:
        """List the files under a folder, by their paths in it. There are none if it is not a folder."""

    @abstractmethod
    def _reserve_disk(self, size: int) -> None:
        """Raise IntakeError if the import may not write this many more bytes."""

    @abstractmethod
    def _pack(self, name: str) -> Path | None:
        """Pack the named folder into a zip and return its path, or return None if the
        name is not a folder.
        """


class _FolderSource(ChallengeSource):
    """A challenge's files in a folder on this disk.

    Ground truth may be a symbolic link to elsewhere, since it is large and not in git. Files that
    participants will see must lie inside the folder.
    """

    def __init__(self, yaml: Path, scratch: Path) -> None:
        super().__init__(yaml.name, scratch)
        self._root = yaml.parent.resolve()

    def _file(self, name: str) -> Bundle:
        path = self._copy(name)
        if name != self.yaml_name and not path.resolve().is_relative_to(self._root):
            raise IntakeError("link", f"{name} is a link out of the challenge's folder. Copy the file in.")
        return _single_file_bundle(name, Member(name, path.stat().st_size, partial(io.FileIO, path)))

    def _copy(self, name: str) -> Path:
        path = self._root / name
        if not path.is_file():
            raise _is_folder(name) if path.is_dir() else _missing(name, "in the challenge's folder")
        return path

    def _members_in_folder(self, folder: str) -> dict[str, Member]:
        members = {}
        for path in sorted((self._root / folder).rglob("*")):
            inner = path.relative_to(self._root / folder).as_posix()
            if not is_system_file(inner) and (path.is_symlink() or not path.is_dir()):
                self._file(f"{folder}/{inner}")  # This refuses a link to a folder, or out of this one.
                members[inner] = Member(inner, path.stat().st_size, partial(io.FileIO, path))
        return members

    def _reserve_disk(self, size: int) -> None:
        """Allow any size, because a folder is never an upload from someone else."""

    def _pack(self, name: str) -> Path | None:
        if not (self._root / name).is_dir():
            return None
        with open_bundle(self._root / name, name=name) as bundle:
            return write_zip(self._new_file(), bundle_sources(bundle))


class _UploadedSource(ChallengeSource):
    """The files of a challenge to import, from an uploaded zip or a challenge.yaml that was uploaded alone.

    This does not use our usual zip reader, `open_bundle`, because archives inside the zip must stay packed.
    """

    def __init__(self, yaml_name: str, members: dict[str, Member], budget: Budget, scratch: Path) -> None:
        super().__init__(yaml_name, scratch)
        self._members, self._budget = members, budget

    def _file(self, name: str) -> Bundle:
        if member := self._members.get(unicodedata.normalize("NFC", name)):
            return _single_file_bundle(name, member)
        if self._members_in_folder(name):
            raise _is_folder(name)
        raise _missing(name, "in what was sent. Send a zip of the whole folder")

    def _copy(self, name: str) -> Path:
        bundle, copy = self._file(name), self._new_file()
        self._budget.add_to_disk(bundle.entries[0].size)
        with bundle.open(name) as stream, copy.open("wb") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
        return copy

    def _pack(self, name: str) -> Path | None:
        if not (members := self._members_in_folder(name)):
            return None
        self._budget.add_to_disk(sum(member.size for member in members.values()))
        return write_zip(self._new_file(), bundle_sources(Bundle(name, members, ExitStack())))

    def _reserve_disk(self, size: int) -> None:
        self._budget.add_to_disk(size)

    def _members_in_folder(self, folder: str) -> dict[str, Member]:
        found = _below(self._members, unicodedata.normalize("NFC", f"{folder}/"))
        return {name: member for name, member in found.items() if not is_system_file(name)}


@contextmanager
def open_source(path: Path, *, sent_as: str | None = None) -> Iterator[ChallengeSource]:
    """Open a challenge's folder, the YAML file in such a folder, or a zip of the folder.

    `sent_as` is the name of an uploaded file. Files that lie beside an upload on this disk are never read.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-import-")))
        yield stack.enter_context(closing(_source_at(path, sent_as, scratch, stack)))


def _source_at(path: Path, sent_as: str | None, scratch: Path, stack: ExitStack) -> ChallengeSource:
    if path.is_dir():
        is_bundle = (path / CODABENCH_YAML).exists() and not (path / YAML_NAME).exists()
        return _FolderSource(path / (CODABENCH_YAML if is_bundle else YAML_NAME), scratch)
    name = portable_name(sent_as or path.name)
    size = path.stat().st_size
    budget = Budget(Limits(), name, size)
    archive_type = archive_format(path, name)
    if archive_type == "zip":
        yaml_name, members = _beside_yaml(zip_members(path, name, budget, stack), name)
        return _UploadedSource(yaml_name, members, budget, scratch)
    if archive_type:
        raise IntakeError("not-a-zip", f"{name} is a {archive_type} archive. Pack the folder as a zip.")
    if sent_as:
        return _UploadedSource(name, {name: Member(name, size, partial(io.FileIO, path))}, budget, scratch)
    return _FolderSource(path, scratch)


def require_inside(path: str) -> str:
    """Normalize a path from challenge.yaml, and refuse one that leads outside the challenge's folder."""
    name = normalize_path(path)
    if re.match(r"/|[A-Za-z]:|\.\.?(/|$)", name):
        message = f"{path[:200]} is not inside the challenge's folder. Give a path relative to {YAML_NAME}."
        raise IntakeError("outside", message)
    return name


def _by_name(listed: Iterator[Member], archive: str) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for member in listed:
        name = clean_name(member.name, Limits())
        if members.setdefault(name, member) is not member:
            raise IntakeError("duplicate", f"{name} is in {archive} twice. Create the zip again.")
    return members


def _beside_yaml(listed: Iterator[Member], archive: str) -> tuple[str, dict[str, Member]]:
    """Find a zip's topmost challenge.yaml, or else competition.yaml. Return that name, and the zip's files by
    their paths relative to it.
    """
    members = _by_name(listed, archive)
    names = [name for name in members if not is_system_file(name)]
    yaml_name = YAML_NAME if YAML_NAME in map(posixpath.basename, names) else CODABENCH_YAML
    found = [name for name in names if posixpath.basename(name) == yaml_name]
    if not found:
        raise IntakeError(
            "no-yaml",
            f"{archive} holds no {YAML_NAME}. Pack the folder that has it, or Codabench's {CODABENCH_YAML}.",
        )
    depth = min(name.count("/") for name in found)
    top = [name for name in found if name.count("/") == depth]
    if len(top) > 1:
        raise IntakeError(
            "duplicate", f"{archive} holds several challenges: {wording.listing(top)}. Send one at a time."
        )
    return yaml_name, _below(members, top[0].removesuffix(yaml_name))


def _below(members: dict[str, Member], prefix: str) -> dict[str, Member]:
    return {name.removeprefix(prefix): member for name, member in members.items() if name.startswith(prefix)}


def _single_file_bundle(name: str, member: Member) -> Bundle:
    return Bundle(name, {name: member}, ExitStack())


def _basename(name: str) -> str:
    return portable_name(posixpath.basename(name))


def _missing(name: str, where: str) -> IntakeError:
    return IntakeError("missing", f"{name[:200]} is not {where}.")


def _is_folder(name: str) -> IntakeError:
    return IntakeError("folder", f"{name} is a folder. Name one file, such as a zip of it.")
