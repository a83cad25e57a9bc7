"""Rewrite an image's archive as an OCI layout, the folder that umoci and skopeo read.

The layout holds the checked image alone, without its tags. So no other program parses the team's manifests,
and what runs is what `images.inspect` saw.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from evaluation.sandbox.archives.manifests import Contents, RunSettings, host_architecture, member_path
from evaluation.sandbox.archives.reading import read_members
from evaluation.sandbox.description import Image, Supervise

IMAGE_NAME = "The image"
TAG = "image"
_MEDIA_TYPE = "application/vnd.oci.image."
_COMPRESSIONS = {b"\x1f\x8b\x08": "+gzip", b"\x28\xb5\x2f": "+zstd"}
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Layout:
    settings: RunSettings
    has_zstd_layers: bool


def write_layout(
    archive: Path, folder: Path, supervise: Supervise, reserve: Callable[[int], object]
) -> Layout:
    """Write an archive's image into a new folder. Raise ImageRefused if it cannot be run here.

    `reserve` is called with the total bytes so far, before each file is written.
    """
    blobs = folder / "blobs" / "sha256"
    blobs.mkdir(parents=True)
    contents = Contents(IMAGE_NAME)
    stored: dict[str, Path] = {}
    total_bytes = 0
    with read_members(archive, IMAGE_NAME, supervise) as members:
        for member in members:
            total_bytes += member.size
            reserve(total_bytes)
            stored[member_path(member.name)] = _write_blob(blobs, contents.add(member))
    image = contents.image(host_architecture())

    configuration = image.configuration.model_dump(exclude_none=True)
    configuration["rootfs"]["type"] = "layers"
    compressions = [_compression(stored[path]) for path in image.layers]
    manifest = {
        "schemaVersion": 2,
        "config": _describe(_write_blob(blobs, [json.dumps(configuration).encode()]), "config.v1+json"),
        "layers": [
            _describe(stored[path], f"layer.v1.tar{compression}")
            for path, compression in zip(image.layers, compressions, strict=True)
        ],
    }
    entry = _describe(_write_blob(blobs, [json.dumps(manifest).encode()]), "manifest.v1+json")
    entry["annotations"] = {"org.opencontainers.image.ref.name": TAG}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return Layout(image.configuration.config or RunSettings(), "+zstd" in compressions)


def runnable_image(settings: RunSettings, location: str) -> Image:
    """Describe an unpacked image, with Docker's defaults for what it leaves open."""
    variables = (entry.partition("=") for entry in settings.Env or [])
    return Image(
        location=location,
        entrypoint=[] if settings.Entrypoint == [""] else settings.Entrypoint or [],
        arguments=settings.Cmd or [],
        environment={"PATH": _DEFAULT_PATH}
        | {name: value for name, sign, value in variables if name and sign},
        working_directory="/" + (settings.WorkingDir or "").lstrip("/"),
        user=settings.User or "",
        labels=settings.Labels or {},
    )


def _write_blob(blobs: Path, chunks: Iterable[bytes]) -> Path:
    digest = hashlib.sha256()
    with (blobs / "partial").open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
    return (blobs / "partial").replace(blobs / digest.hexdigest())


def _compression(blob: Path) -> str:
    with blob.open("rb") as file:
        return _COMPRESSIONS.get(file.read(3), "")


def _describe(blob: Path, kind: str) -> dict[str, object]:
    return {"mediaType": _MEDIA_TYPE + kind, "digest": f"sha256:{blob.name}", "size": blob.stat().st_size}
