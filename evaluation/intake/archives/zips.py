"""List the files in a zip, within the upload's limits."""

import copy
import io
import stat
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

from evaluation.intake.archives.deflate64 import Deflate64Reader
from evaluation.intake.entries import Member, not_a_file
from evaluation.intake.errors import IntakeError, cut_off, damaged, printable, report_damage
from evaluation.intake.limits import Budget

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DEFLATE64 = 9
# zipfile can read bzip2 and LZMA, but inflates them without bound.
_REFUSED_METHODS = {12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_MALFORMED = (NotImplementedError, ValueError, OverflowError)


class _ZipSource(io.BufferedReader):
    """A zip file that counts its directory against the upload's limits, before zipfile parses it."""

    budget: Budget | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if self.budget is None or size is None or size < 0:
            return super().read(size)
        self.budget.add_to_index(size)
        data = super().read(size)
        self.budget.expect_entries(data.count(b"PK\x01\x02"))
        return data


def zip_members(path: Path, name: str, budget: Budget, stack: ExitStack) -> Iterator[Member]:
    """Yield the files in a zip. The zip stays open until `stack` is closed."""
    if not _has_end_record(path):
        raise cut_off(name)
    source = stack.enter_context(_ZipSource(io.FileIO(path)))
    source.budget = budget
    with report_damage(name, *_MALFORMED):
        archive = stack.enter_context(zipfile.ZipFile(source))
    source.budget = None

    size, entries = path.stat().st_size, archive.infolist()
    overlap = sum(info.compress_size for info in entries) > size
    if overlap or any(not 0 <= info.header_offset < size for info in entries):
        raise damaged(name, "its entries overlap or lie outside it")
    open_lock = threading.Lock()

    def open_entry(info: zipfile.ZipInfo) -> IO[bytes]:
        with open_lock, report_damage(name, *_MALFORMED):
            return _open_deflate64(archive, info) if info.compress_type == _DEFLATE64 else archive.open(info)

    for info in entries:
        if info.filename.endswith(("/", "\\")):
            budget.add_entry(0)
            continue
        _require_readable(info, name)
        budget.add_entry(info.file_size)
        yield Member(_entry_name(info), info.file_size, partial(open_entry, info))


def _open_deflate64(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """Open a Deflate64 zip entry. zipfile checks its header and supplies its bytes unchanged."""
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del stored.CRC  # It is the checksum of the inflated bytes.
    name = printable(_entry_name(info))
    return io.BufferedReader(Deflate64Reader(archive.open(stored), name, size=info.file_size, crc=info.CRC))


def _has_end_record(path: Path) -> bool:
    with path.open("rb") as file:
        # The end record has 22 bytes, and a comment may follow it.
        file.seek(max(0, path.stat().st_size - 22 - 0xFFFF))
        return b"PK\x05\x06" in file.read()[:-18]


def _require_readable(info: zipfile.ZipInfo, name: str) -> None:
    if info.flag_bits & _ENCRYPTED:
        raise IntakeError("encrypted", f"{name} is encrypted. Pack it again without a password.", name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64):
        method = _REFUSED_METHODS.get(info.compress_type, f"method {info.compress_type}")
        message = (
            f"{name} is compressed with {method}, which is not read here. Pack it with plain Deflate "
            "or as a tar.gz; on Windows, `tar -a -c -f submission.zip FOLDER` does that."
        )
        raise IntakeError("compression", message, name)
    if stat.S_ISLNK(info.external_attr >> 16):
        raise not_a_file(info.filename)


def _entry_name(info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            return info.filename.encode("cp437").decode()
    return info.filename
