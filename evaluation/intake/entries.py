"""A file inside an upload, and the rules for its name."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from evaluation.intake.errors import IntakeError, printable
from evaluation.intake.limits import Limits

_LITTER = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", ".ipynb_checkpoints"}


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # Relative, with forward slashes.
    size: int

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class Member:
    """An entry as its container lists it, before its name is cleaned."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def clean_name(raw: str, limits: Limits) -> str:
    """Drop what could lead out of a folder. `zip -r run.zip ../run` innocently writes such names."""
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


def is_litter(name: str) -> bool:
    """Whether a file manager or notebook left it there."""
    return any(part in _LITTER or part.startswith("._") for part in name.casefold().split("/"))


def not_a_file(raw_name: str) -> IntakeError:
    name = printable(raw_name)[:200]
    message = f"{name} is a link or device and holds no data. Pack the file itself (tar -h follows links)."
    return IntakeError("link", message, name)
