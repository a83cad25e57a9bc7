"""Check the archive of a container image. This needs no engine and no other program."""

from dataclasses import dataclass
from pathlib import Path


class ImageRefused(Exception):
    """Raised when the archive of an image or of weights cannot be used. The message names the fix."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, message


@dataclass(frozen=True)
class ImageInfo:
    """What an image's archive says about it."""

    architecture: str
    command: list[str]
    labels: dict[str, str]


def inspect(
    archive: Path, name: str, *, needs_command: bool = True, max_bytes: int | None = None
) -> ImageInfo:
    """Read an image's archive, which messages call `name`. Raise ImageRefused if it cannot be run here."""
    raise NotImplementedError
