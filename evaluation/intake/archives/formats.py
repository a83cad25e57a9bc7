"""Recognize an archive's format by its first bytes."""

import lzma
import tarfile
from pathlib import Path
from typing import Literal

from zlib_ng import gzip_ng

from evaluation.intake.archives.compression import SlowCompression, new_decompressor, slow_compression
from evaluation.intake.errors import IntakeError, cut_off, report_damage
from evaluation.intake.limits import Limits

GZIP_MAGIC = b"\x1f\x8b"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2", ".tbz")
_ZIPPED_DOCUMENTS = (".xlsx", ".xlsm", ".ods", ".docx", ".npz")
_UNSUPPORTED_FORMATS = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"PK\x07\x08": "split zip",
}
_FIRST_BLOCK_BYTES = 2 * 10**6  # bzip2 gives nothing before it has read a whole block, of up to 900 kB.


def archive_format(path: Path, name: str) -> Literal["zip", "tar", "tar.gz", "tar.xz", "tar.bz2"] | None:
    """Detect an archive's format by its content. Return None for an ordinary file.

    An unsupported format raises IntakeError, and so does a file that is named like an archive but is none.
    """
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        raise IntakeError("empty", f"{name} is empty (0 bytes). Check that it was written to the end.", name)
    if _is_tar(head):
        return "tar"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None if name.casefold().endswith(_ZIPPED_DOCUMENTS) else "zip"
    if compression := slow_compression(head):
        _require_tar_inside(path, name, compression)
        return "tar.xz" if compression == "xz" else "tar.bz2"
    for magic, label in _UNSUPPORTED_FORMATS.items():
        if head.startswith(magic):
            message = f"{name} is a {label} archive, which is not supported. Send a zip or a tar.gz."
            raise IntakeError("compression", message, name)
    has_archive_suffix = name.casefold().endswith(ARCHIVE_SUFFIXES)
    if head.startswith(GZIP_MAGIC):
        try:
            with report_damage(name), gzip_ng.open(path) as inner:
                if _is_tar(inner.read(512)):
                    return "tar.gz"
        except IntakeError:
            if has_archive_suffix:
                raise
    if has_archive_suffix:
        if head in (b"P", b"PK", b"PK\x03"):
            raise cut_off(name)
        message = f"{name} is not a zip or tar archive, whatever its name says. Pack your files again."
        raise IntakeError("not-an-archive", message, name)
    return None


def _require_tar_inside(path: Path, name: str, compression: SlowCompression) -> None:
    """Raise IntakeError if an xz or bzip2 file clearly holds no tar.

    Damage is left for the tar reader to report.
    """
    decompressor = new_decompressor(compression, Limits())
    with path.open("rb") as file:
        start = file.read(_FIRST_BLOCK_BYTES)
    try:
        head = decompressor.decompress(start, tarfile.BLOCKSIZE)
    except (lzma.LZMAError, OSError):
        return
    is_whole_file = decompressor.eof and not decompressor.unused_data
    if (len(head) == tarfile.BLOCKSIZE or is_whole_file) and not _is_tar(head):
        message = (
            f"{name} is a .{compression} file with no tar archive inside. Send it uncompressed, or in a zip."
        )
        raise IntakeError("compression", message, name)


def _is_tar(head: bytes) -> bool:
    """Return whether bytes begin a tar file.

    The header's checksum decides, since old tars have no magic number.
    """
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return head[257:262] == b"ustar"
    return True
