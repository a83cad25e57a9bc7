"""Describe and name the files that a challenge's definition refers to."""

import re
import unicodedata
from dataclasses import dataclass

from evaluation.intake.errors import printable


@dataclass(frozen=True)
class FileContent:
    """The name, digest and size of a ground-truth file, attachment or picture that a challenge's
    definition refers to.
    """

    name: str
    sha256: str
    size: int
    digest: str = ""  # For ground truth, a digest of its files that is the same however they are packed.
    media_type: str = ""  # For a picture, such as image/png.


def picture_key(path: str) -> str:
    """Return the key of a picture among a definition's files.

    It is not the path itself, because a picture is cleaned, and the same file may also be attached as it is.
    """
    return f"picture {path}"


def portable_name(name: str) -> str:
    """Return a version of a file name that is valid on Windows, macOS and Linux."""
    safe = re.sub(r'[\\/:*?"<>|]', "_", printable(unicodedata.normalize("NFC", name)))
    return safe.encode()[-240:].decode(errors="ignore").rstrip(". ") or "file"
