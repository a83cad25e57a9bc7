"""Inflate a zip entry that is compressed with Deflate64, which Python's zipfile cannot read.

Windows Explorer uses this method for archives of 2 GB and more.
"""

import io
import threading
from typing import IO, Any

from inflate64 import Inflater
from zlib_ng import zlib_ng

from evaluation.intake.errors import cut_off, damaged

# inflate64 cannot limit its output, and 18 bits can stand for 64 KiB. This much input gives at most 15 MB.
_INPUT_BYTES = 512


class _ThreadBuffer(threading.local):
    """inflate64 1.0.4 never releases an object that it was given, so each thread always passes this one."""

    def __init__(self) -> None:
        self.data = bytearray(_INPUT_BYTES)


_input = _ThreadBuffer()


class Deflate64Reader(io.RawIOBase):
    """A stream of an entry's contents. It checks them against the size and CRC-32 that the zip declares."""

    def __init__(self, compressed: IO[bytes], name: str, *, size: int, crc: int) -> None:
        self._compressed, self._name = compressed, name
        self._bytes_left, self._expected_crc, self._crc = size, crc, 0
        self._inflater = Inflater()
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and not self._inflater.eof:
            self._unread = memoryview(self._inflate_more())
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        return count

    def close(self) -> None:
        self._compressed.close()
        super().close()

    def _inflate_more(self) -> bytes:
        if not (piece := self._compressed.read(_INPUT_BYTES)):
            raise cut_off(self._name)
        _input.data[:] = piece.ljust(_INPUT_BYTES, b"\0")  # What follows the stream's end is ignored.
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
