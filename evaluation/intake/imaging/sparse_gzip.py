"""Inflate a gzip stream that is mostly zeros, and verify its checksum without reading those zeros again.

For a label map, the checksum takes longer than inflating. But zeros change a CRC in a way that depends only
on their number, and whoever reads the map finds out anyway where they are. zlib-ng still does all the
inflating and arithmetic. It also reads any unusual header, and whatever follows the stream's first member.
"""

import gzip
import io
import re
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from zlib_ng import zlib_ng

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_INPUT_BYTES = 64 << 10
# Ten bytes with no flag, or with only the flag for a file name, which then follows.
_USUAL_HEADER = re.compile(rb"\x1f\x8b\x08(?:\x00.{6}|\x08.{6}[^\x00]*\x00)", re.DOTALL)
_TRAILER = struct.Struct("<II")  # The CRC, and the length modulo 2³².
_EMPTY_MEMBER = gzip.compress(b"", mtime=0)
_ONES = 0xFFFFFFFF


class SparseGzipReader:
    """Reads a gzip stream, and never inflates more than it is asked for. The last read verifies the checksum.

    Damage raises the same exceptions as in the `gzip` module.
    """

    def __init__(self, source: io.BufferedReader) -> None:
        self._source = source
        self._inflater = zlib_ng._ZlibDecompressor(-zlib_ng.MAX_WBITS)
        self._crc = self._length = 0
        # The CRC still lacks this many zeros, and then the last bytes that were returned.
        self._zeros = 0
        self._unchecked: bytes | memoryview = b""
        self._unread = b""  # The start of a row, which has been inflated but not yet returned.
        self._rest: io.BufferedReader | None = None  # The library's reader, once it has taken over.
        if header := _USUAL_HEADER.match(source.peek()):
            source.read(header.end())
        else:
            self._hand_over(b"")

    def read(self, size: int, /) -> bytes:
        """Return the next `size` bytes, or fewer if the stream ends."""
        first = self._read_some(size) if size else b""
        if len(first) in (0, size):
            return first
        parts, size = [first], size - len(first)
        while size and (part := self._read_some(size)):
            parts.append(part)
            size -= len(part)
        return b"".join(parts)

    def read_rows(self, size: int, row_bytes: int) -> bytes | memoryview:
        """Return as many whole rows as can be inflated in one piece: at least one, and at most `size` bytes.

        Unlike `read`, this never copies more than one row. `size` must be a multiple of `row_bytes`. Part of
        a row, or nothing, is returned only if the stream ends.
        """
        data = self._read_some(size)
        if len(data) < row_bytes:
            return data + self.read(row_bytes - len(data))
        whole = len(data) - len(data) % row_bytes
        if self._rest is not None or whole == len(data):
            return data
        self._unchecked, self._unread = memoryview(data)[:whole], data[whole:]
        return self._unchecked

    def zero_outside(self, data: bytes | memoryview, ranges: Iterable[tuple[int, int]]) -> None:
        """Take note that `data`, the result of the last read, is all zeros outside some ascending ranges.

        The CRC is then computed as if that were so. A wrong note makes a sound stream seem damaged.
        """
        if data is self._unchecked:
            self._unchecked = b""
            view, position = memoryview(data), 0
            for start, end in ranges:
                self._zeros += start - position
                self._add_to_crc(view[start:end])
                position = end
            self._zeros += len(data) - position

    def _add_to_crc(self, data: bytes | memoryview) -> None:
        """Add the zeros that are waiting to the CRC, and then `data`."""
        # Combining with 0 only shifts the CRC's register, which holds the CRC's complement.
        after_zeros = zlib_ng.crc32_combine(self._crc ^ _ONES, 0, self._zeros) ^ _ONES
        self._crc, self._zeros = zlib_ng.crc32(data, after_zeros), 0

    def _read_some(self, size: int) -> bytes:
        if self._unchecked:
            self._add_to_crc(self._unchecked)
            self._unchecked = b""
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            self._unchecked = data
            return data
        while self._rest is None:
            if self._inflater.eof:
                self._end_first_member()
                continue
            needs_input = self._inflater.needs_input
            compressed = self._source.read(_INPUT_BYTES) if needs_input else b""
            if data := self._inflater.decompress(compressed, size):
                self._unchecked = data
                self._length += len(data)
                return data
            if needs_input and not compressed and not self._inflater.eof:
                raise EOFError
        return self._rest.read(size)

    def _end_first_member(self) -> None:
        unused = self._inflater.unused_data + self._source.read(_TRAILER.size)
        if len(unused) < _TRAILER.size:
            raise EOFError
        crc, length = _TRAILER.unpack_from(unused)
        self._add_to_crc(b"")
        if crc != self._crc:
            raise gzip.BadGzipFile(f"CRC check failed {crc:#x} != {self._crc:#x}")
        if length != self._length & _ONES:
            raise gzip.BadGzipFile("Incorrect length of data produced")
        # Padding and further members are allowed only after a member, so an empty one stands in for ours.
        self._hand_over(_EMPTY_MEMBER + unused[_TRAILER.size :])

    def _hand_over(self, start: bytes) -> None:
        """Let the library's reader take over. It reads `start`, and then the rest of the source."""
        joined: Any = _Joined(start, self._source)
        inflating: Any = zlib_ng._GzipReader(joined, _INPUT_BYTES)
        self._rest = io.BufferedReader(inflating, 1024)


class _Joined(io.RawIOBase):
    """A stream of some bytes, followed by the rest of another stream."""

    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._start.readinto(buffer) or self._rest.readinto(buffer)
