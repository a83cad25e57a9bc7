"""Check the archive of a container image. This needs no engine and no other program."""

from dataclasses import dataclass
from pathlib import Path

from evaluation import wording
from evaluation.sandbox.archives.manifests import HOW_TO_SAVE, Contents, RunSettings, host_architecture
from evaluation.sandbox.archives.reading import ImageRefused, read_members

__all__ = ["ImageInfo", "ImageRefused", "inspect"]


@dataclass(frozen=True)
class ImageInfo:
    """What an image's archive says about it."""

    architecture: str
    command: list[str]  # Its ENTRYPOINT and CMD together.
    labels: dict[str, str]


def inspect(
    archive: Path,
    name: str,
    *,
    needs_command: bool = True,
    max_bytes: int | None = None,
    architecture: str | None = None,
) -> ImageInfo:
    """Read an image's archive, which messages call `name`. Raise ImageRefused if it cannot be run.

    `architecture` is that of the host that will run it, such as "amd64". By default it is this host's.
    The layers' own checksums are verified later, when an engine unpacks them.
    """
    size = archive.stat().st_size
    if max_bytes is not None and size > max_bytes:
        raise ImageRefused(
            "too-large",
            f"{name} is {wording.size(size)}, over the limit of {wording.size(max_bytes)}. "
            "Compress it with gzip, or send its weights as a separate archive.",
        )
    contents = Contents(name)
    try:
        with read_members(archive, name, supervise=lambda: None) as members:
            for member in members:
                contents.add(member)
    except ImageRefused as refusal:
        if refusal.code in ("not-an-archive", "link"):
            raise ImageRefused("not-an-image", f"{name} is not a container image. {HOW_TO_SAVE}") from refusal
        raise
    configuration = contents.image(architecture or host_architecture()).configuration
    settings = configuration.config or RunSettings()
    command = [*(settings.Entrypoint or []), *(settings.Cmd or [])]
    if needs_command and not any(command):
        raise ImageRefused(
            "no-command",
            f"{name} has no command. Give its Dockerfile an ENTRYPOINT or a CMD, and build it again.",
        )
    return ImageInfo(configuration.architecture, command, settings.Labels or {})
