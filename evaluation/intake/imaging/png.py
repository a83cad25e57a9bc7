"""Check that a PNG has all its rows. If its data ends early, Pillow silently leaves the rest black."""

import struct
from collections.abc import Iterator

from zlib_ng import zlib_ng

_SIGNATURE_BYTES = 8
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
# Each pass's first column, first row, and steps across and down.
_PLAIN = ((0, 0, 1, 1),)
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))


def has_every_row(data: bytes) -> bool:
    """Return whether a PNG that Pillow has verified holds as much pixel data as its header declares."""
    inflater = zlib_ng.decompressobj()
    missing_bytes = 0
    for kind, body in _chunks(data):
        if kind == b"IHDR":
            missing_bytes = _row_bytes(body)
        elif kind == b"IDAT" and missing_bytes:
            missing_bytes -= len(inflater.decompress(body, missing_bytes))
            if not missing_bytes:
                return True
    return False


def _row_bytes(header: bytes) -> int:
    """Compute the size of a PNG's uncompressed pixel data from its header, with one filter byte per row."""
    width, height, depth, colour, _, _, interlaced = struct.unpack_from(">IIBBBBB", header)
    total = 0
    for left, top, across, down in _ADAM7 if interlaced else _PLAIN:
        if columns := len(range(left, width, across)):
            total += len(range(top, height, down)) * (1 + (columns * _CHANNELS[colour] * depth + 7) // 8)
    return total


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = _SIGNATURE_BYTES
    while (kind := data[position + 4 : position + 8]) not in (b"IEND", b""):
        end = position + 8 + int.from_bytes(data[position : position + 4])
        yield kind, data[position + 8 : end]
        position = end + 4  # Skip the chunk's checksum.
