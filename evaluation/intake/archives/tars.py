"""List the files in a tar. A compressed tar is unpacked once, into a single temporary plain tar."""

import io
import os
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from evaluation.intake.archives.compression import SlowReader, open_compressed
from evaluation.intake.entries import Member, not_a_file
from evaluation.intake.errors import cut_off, damaged, report_damage
from evaluation.intake.limits import Budget

_CHUNK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 4 << 20


class _TarSource(io.BufferedReader):
    """A tar file that is decompressed only as far as it has been read.

    That way an entry whose declared size is too large is refused before any of its bytes are written to disk.
    """

    def __init__(self, plain: Path, name: str, budget: Budget, packed: IO[bytes] | None) -> None:
        super().__init__(io.FileIO(plain))
        self._plain, self._name, self._budget, self._packed = plain, name, budget, packed
        self._unpacked = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= _MAX_HEADER_BYTES:
            raise damaged(self._name, "a header is too large")
        if size != tarfile.BLOCKSIZE:  # Long names and extended headers, which stay in memory.
            self._budget.add_to_index(size)
        if self._packed is not None:
            self.unpack(self.tell() + size)
        return super().read(size)

    def unpack(self, end: int) -> bool:
        """Decompress the tar until its first `end` bytes are readable.

        Return False if it is shorter than that.
        """
        if self._packed is None or end <= self._unpacked:
            return end <= self._unpacked
        end = max(end, self._unpacked + _CHUNK_BYTES // 16)
        self._budget.add_to_disk(end - self._unpacked)
        if isinstance(self._packed, SlowReader):
            self._budget.add_slow_output(end - self._unpacked)
        with self._plain.open("ab") as out:
            while chunk := self._packed.read(min(_CHUNK_BYTES, end - self._unpacked)):
                self._unpacked += out.write(chunk)
        return end <= self._unpacked

    def finish(self) -> None:
        """Decompress the rest of the tar, so that the checksum at its end is verified."""
        while self.unpack(self._unpacked + _CHUNK_BYTES):
            pass


def tar_members(path: Path, name: str, budget: Budget, *, unpack_to: Path | None) -> Iterator[Member]:
    """Yield the files in a tar. A compressed tar is decompressed into the temporary file `unpack_to`."""
    plain = unpack_to or path
    files: dict[str, tarfile.TarInfo] = {}
    with ExitStack() as stack, report_damage(name, RecursionError, ValueError, OverflowError, IndexError):
        packed = stack.enter_context(open_compressed(path, name, budget)) if unpack_to else None
        source = stack.enter_context(_TarSource(plain, name, budget, packed))
        archive = stack.enter_context(tarfile.open(fileobj=source, mode="r:"))
        for info in archive:
            data = files.get(info.linkname) if info.islnk() else info
            if data is None or not (data.isfile() or data.isdir()):
                raise not_a_file(info.name)
            if data.size < 0:
                raise damaged(name, "an entry has a negative size")
            budget.add_entry(data.size)
            info.pax_headers = {}
            if data.isfile():
                files[info.name] = data
                yield Member(info.name, data.size, partial(_TarEntry.open, plain, data))
        # tarfile takes a missing or garbled header for the end of the archive.
        source.seek(archive.offset)
        last = source.read(tarfile.BLOCKSIZE)
        if len(last) < tarfile.BLOCKSIZE:
            raise cut_off(name)
        if any(last):
            raise damaged(name, "a header is garbled")
        source.finish()


class _TarEntry(tarfile.ExFileObject):
    """A file inside a tar, with a file handle of its own so that threads can read at the same time."""

    @classmethod
    def open(cls, plain: Path, info: tarfile.TarInfo) -> IO[bytes]:
        return cls(tarfile.TarFile(os.fspath(plain)), info)

    def __init__(self, archive: tarfile.TarFile, info: tarfile.TarInfo) -> None:
        super().__init__(archive, info)
        self._archive = archive

    def close(self) -> None:
        super().close()
        self._archive.close()
