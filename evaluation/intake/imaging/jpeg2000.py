"""Check and correct the list of tile-parts in a JPEG 2000 image (ITU-T T.800, A.4.2 and A.5.1).

An image is a grid of tiles, and each tile is stored in one or more parts. Whatever cannot be parsed here
is left for the decoder to refuse.
"""

import struct
from collections import Counter
from dataclasses import dataclass

_START = b"\xff\x4f\xff\x51"  # The start of the codestream, then its SIZ segment.
_START_OF_PART = b"\xff\x90"
_SIZES = struct.Struct(">8I")
_PART_HEADER = struct.Struct(">4xHIxB")
_MAX_PARTS = 200_000  # Real images have far fewer, and each takes memory here.


@dataclass(frozen=True)
class _Part:
    position: int
    tile: int
    declared_count: int  # How many parts its tile has. 0 leaves that open.


def has_every_tile(data: bytes) -> bool:
    """Return whether a JPEG 2000 image has all its tiles and parts.

    Missing ones would be black or blurred.
    """
    if not (parts := _parts(data)):
        return True
    sizes = _SIZES.unpack_from(data, data.index(_START) + 8)
    width, height, _, _, tile_width, tile_height, left, top = sizes
    if not (tile_width and tile_height):
        return True
    tiles = len(range(left, width, tile_width)) * len(range(top, height, tile_height))
    counts = Counter(part.tile for part in parts)
    # An encoder that declares too few parts does so for every tile alike.
    undeclared = {counts[part.tile] - part.declared_count for part in parts if part.declared_count} or {0}
    return len(counts) >= tiles and len(undeclared) == 1 and min(undeclared) >= 0


def with_correct_part_counts(data: bytes) -> bytes:
    """Correct a JPEG 2000 image whose tiles declare fewer parts than they have, which Pillow rejects."""
    parts, corrected = _parts(data), bytearray(data)
    counts = Counter(part.tile for part in parts)
    for part in parts:
        if 0 < part.declared_count < counts[part.tile] < 256:
            corrected[part.position + _PART_HEADER.size - 1] = counts[part.tile]
    return bytes(corrected)


def _parts(data: bytes) -> list[_Part]:
    start = data.find(_START)
    if start < 0 or len(data) < start + 8 + _SIZES.size:
        return []
    position = start + 2
    while data.startswith(b"\xff", position) and not data.startswith(_START_OF_PART, position):
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    parts = []
    while data.startswith(_START_OF_PART, position) and position + _PART_HEADER.size <= len(data):
        tile, length, declared_count = _PART_HEADER.unpack_from(data, position)
        parts.append(_Part(position, tile, declared_count))
        if length < _PART_HEADER.size:  # The last part may give 0 for its length.
            break
        if len(parts) > _MAX_PARTS:
            return []
        position += length
    return parts
