"""A file inside an upload, and the rules that make its name safe."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from evaluation.intake.errors import IntakeError, printable
from evaluation.intake.limits import Limits

_SYSTEM_FILES = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", ".ipynb_checkpoints"}


@dataclass(frozen=True, slots=True)
class Entry:
    """The name and size in bytes of one file inside an upload."""

    name: str  # Relative, with forward slashes.
    size: int

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class Member:
    """A file in an uploaded archive or folder, under its raw path, which may still contain `..` or be
    absolute.
    """

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def clean_name(raw: str, limits: Limits) -> str:
    """Make a path from an archive safe, by removing drive letters, `..` and leading slashes.

    Such paths are not refused, because `zip -r run.zip ../run` writes them by accident.
    """
    path = re.sub(r"^[A-Za-z]:", "", raw.replace("\\", "/"))
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    name = printable(unicodedata.normalize("NFC", "/".join(parts))) or "unnamed"
    if len(name) > limits.name_length:
        message = f"The name {name[:60]}… is longer than {limits.name_length:,} characters. Shorten it."
        raise IntakeError("name-too-long", message)
    if len(parts) - 1 > limits.folder_depth:
        message = f"{name} lies more than {limits.folder_depth} folders deep. Move it up."
        raise IntakeError("too-deep", message, name)
    return name


def is_system_file(name: str) -> bool:
    """Return whether a path is a leftover of a file manager or notebook, such as `.DS_Store`."""
    return any(part in _SYSTEM_FILES or part.startswith("._") for part in name.casefold().split("/"))


def not_a_file(raw_name: str) -> IntakeError:
    """Build the error for an archive entry that is a link or a device."""
    name = printable(raw_name)[:200]
    message = f"{name} is a link or device and holds no data. Pack the file itself (tar -h follows links)."
    return IntakeError("link", message, name)
