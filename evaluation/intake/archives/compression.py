"""Decompress an uploaded gzip, xz or bzip2 tar file, with limits that guard against decompression bombs."""

import bz2
import io
import lzma
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal, cast

from zlib_ng import gzip_ng

from evaluation import wording
from evaluation.intake.errors import IntakeError, cut_off, damaged
from evaluation.intake.limits import Budget, Limits

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SlowCompression = Literal["xz", "bz2"]
Decompressor = lzma.LZMADecompressor | bz2.BZ2Decompressor

_XZ_MAGIC = b"\xfd7zXZ\x00"
_BZIP2_MAGIC = tuple(b"BZh%d1AY" % level for level in range(1, 10))
_INPUT_BYTES = 64 << 10


def slow_compression(head: bytes) -> SlowCompression | None:
    """Detect xz or bzip2 by a file's first bytes. These formats unpack far more slowly than gzip."""
    if head.startswith(_XZ_MAGIC):
        return "xz"
    return "bz2" if head.startswith(_BZIP2_MAGIC) else None


def new_decompressor(compression: SlowCompression, limits: Limits) -> Decompressor:
    if compression == "xz":
        return lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=limits.xz_memory_bytes)
    return bz2.BZ2Decompressor()


def open_compressed(path: Path, name: str, budget: Budget) -> IO[bytes]:
    """Open a gzip, xz or bzip2 file as a stream of its decompressed bytes."""
    with path.open("rb") as file:
        compression = slow_compression(file.read(16))
    if compression is None:
        return cast(IO[bytes], gzip_ng.open(path))
    budget.add_slow_input(path.stat().st_size)
    return cast(IO[bytes], SlowReader(path, name, compression, budget))


class SlowReader(io.RawIOBase):
    """A readable stream that decompresses an uploaded xz or bzip2 file, with limits on memory and work.

    The file may be several compressed streams in a row, as pbzip2 writes them. `lzma.open` would read those
    too, but it takes no memory limit and does not count the streams.
    """

    def __init__(self, path: Path, name: str, compression: SlowCompression, budget: Budget) -> None:
        self._file, self._name, self._budget = path.open("rb"), name, budget
        self._compression = compression
        self._decompressor: Decompressor | None = new_decompressor(compression, budget.limits)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        while len(target) and self._decompressor is not None:
            chunk = b""
            if self._decompressor.eof:
                chunk = self._skip_padding(self._decompressor.unused_data)
                if not chunk:
                    self._decompressor = None
                    break
                self._budget.add_slow_stream()
                self._decompressor = new_decompressor(self._compression, self._budget.limits)
            elif self._decompressor.needs_input:
                chunk = self._file.read(_INPUT_BYTES)
                if not chunk:
                    raise cut_off(self._name)
            if data := self._decompress(self._decompressor, chunk, len(target)):
                target[: len(data)] = data
                return len(data)
        return 0

    def close(self) -> None:
        self._file.close()
        super().close()

    def _skip_padding(self, chunk: bytes) -> bytes:
        """Skip the zero bytes between two compressed streams, and return the first bytes of the next stream.

        The result is empty at the end of the file.
        """
        while not (start := chunk.lstrip(b"\0")):
            if not (chunk := self._file.read(_INPUT_BYTES)):
                break
        return start

    def _decompress(self, decompressor: Decompressor, chunk: bytes, max_bytes: int) -> bytes:
        try:
            return decompressor.decompress(chunk, max_bytes)
        except (lzma.LZMAError, OSError) as error:  # bz2 reports invalid data as an OSError.
            if "Memory usage limit" not in str(error):
                raise damaged(self._name, error) from error
            message = (
                f"{self._name} needs more than {wording.size(self._budget.limits.xz_memory_bytes)} of memory "
                "to unpack. Compress it with a smaller dictionary, such as that of xz -9, or send a zip."
            )
            raise IntakeError("compression", message, self._name) from error
