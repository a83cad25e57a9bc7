"""Tells by its first bytes what kind of archive a file is."""

import tarfile
from pathlib import Path
from typing import Literal

from zlib_ng import gzip_ng

from evaluation.intake.errors import IntakeError, cut_off, naming_damage

GZIP_MAGIC = b"\x1f\x8b"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
_ZIPPED_DOCUMENTS = (".xlsx", ".xlsm", ".ods", ".docx", ".npz")
_NOT_READ = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\xfd7zXZ\x00": "XZ",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"PK\x07\x08": "split zip",
    **{b"BZh%d1AY" % level: "bzip2" for level in range(1, 10)},
}


def archive_format(path: Path, name: str) -> Literal["zip", "tar", "tar.gz"] | None:
    """None for a file that is no archive, and does not claim to be one."""
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        raise IntakeError("empty", f"{name} is empty (0 bytes). Check that it was written to the end.", name)
    if _is_tar(head):
        return "tar"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None if name.casefold().endswith(_ZIPPED_DOCUMENTS) else "zip"
    for magic, label in _NOT_READ.items():
        if head.startswith(magic):
            message = f"{name} is a {label} archive, which is not read here. Send a zip, tar or tar.gz."
            raise IntakeError("compression", message, name)
    claims_to_be_one = name.casefold().endswith(ARCHIVE_SUFFIXES)
    if head.startswith(GZIP_MAGIC):
        try:
            with naming_damage(name), gzip_ng.open(path) as inner:
                if _is_tar(inner.read(512)):
                    return "tar.gz"
        except IntakeError:
            if claims_to_be_one:
                raise
    if claims_to_be_one:
        if head in (b"P", b"PK", b"PK\x03"):
            raise cut_off(name)
        message = f"{name} is not a zip or tar archive, whatever its name says. Pack your files again."
        raise IntakeError("not-an-archive", message, name)
    return None


def _is_tar(head: bytes) -> bool:
    """By the checksum of its first header, since old tars have no magic."""
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return head[257:262] == b"ustar"
    return True
