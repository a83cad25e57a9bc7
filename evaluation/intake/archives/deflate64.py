"""Inflate a zip entry that is compressed with Deflate64, which Python's zipfile cannot read.

Windows Explorer uses this method for archives of 2 GB and more.
"""

import io
import threading
from typing import IO, TYPE_CHECKING

from inflate64 import Inflater
from zlib_ng import zlib_ng

from evaluation.intake.errors import cut_off, damaged

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# inflate64 cannot limit its output, and 18 bits can stand for 64 KiB. This much input gives at most 15 MB.
_INPUT_BYTES = 512


class _ThreadBuffer(threading.local):
    """A reusable input buffer for each thread, because inflate64 1.0.4 never frees its input."""

    def __init__(self) -> None:
        self.data = bytearray(_INPUT_BYTES)


_input = _ThreadBuffer()


class Deflate64Reader(io.RawIOBase):
    """A stream of a Deflate64 zip entry's contents, checked against the size and CRC-32 in the zip."""

    def __init__(self, compressed: IO[bytes], name: str, *, size: int, crc: int) -> None:
        self._compressed, self._name = compressed, name
        self._bytes_left = size
        self._expected_crc = crc
        self._crc = 0
        self._inflater = Inflater()
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not self._unread and not self._inflater.eof:
            self._unread = memoryview(self._inflate_more())
        target = memoryview(buffer)
        count = min(len(target), len(self._unread))
        target[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        return count

    def close(self) -> None:
        self._compressed.close()
        super().close()

    def _inflate_more(self) -> bytes:
        if not (chunk := self._compressed.read(_INPUT_BYTES)):
            raise cut_off(self._name)
        _input.data[:] = chunk.ljust(_INPUT_BYTES, b"\0")  # What follows the stream's end is ignored.
        try:
            data: bytes = self._inflater.inflate(_input.data)
        except ValueError as error:
            raise damaged(self._name, "its compressed data is invalid") from error
        self._bytes_left -= len(data)
        self._crc = zlib_ng.crc32(data, self._crc)
        if self._bytes_left < 0:
            raise damaged(self._name, "it is larger than the zip declares")
        if self._inflater.eof and self._crc != self._expected_crc:
            raise damaged(self._name, "its checksum is wrong")
        return data
