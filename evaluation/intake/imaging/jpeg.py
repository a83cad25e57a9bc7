"""Check that a JPEG holds its whole image.

If the data stops early at an end marker, libjpeg only warns, and fills the rest with grey. Neither Pillow nor
imagecodecs passes that warning on.
"""

import random
import re
from dataclasses import dataclass, field

import numpy as np
import simplejpeg  # type: ignore[import-untyped]

# Inside compressed data, 0xFF is followed by 0x00 or by the code of a restart marker.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
# The markers that start a frame, by the way that it is coded (ITU-T T.81, table B.1).
_PROGRESSIVE, _LOSSLESS, _ARITHMETIC = (0xC2, 0xCA), (0xC3, 0xCB), (0xC9, 0xCA, 0xCB)
_FRAMES = (0xC0, 0xC1, *_PROGRESSIVE, *_LOSSLESS, *_ARITHMETIC)
_COEFFICIENTS = range(64)
# libjpeg's words for a scan that stops in the middle, and for one that stops at a restart marker's place.
_DATA_IS_MISSING = re.compile("premature end of data segment|found marker 0xd9 instead of RST")
# Arbitrary data, also after each of the eight restart markers, one of which a decoder may be waiting for.
_NOISE = random.Random(0).randbytes(256).replace(b"\xff", b"\x7f")
_FILLER = _NOISE + b"".join(bytes([0xFF, code]) + _NOISE for code in range(0xD0, 0xD8))


@dataclass
class _Outline:
    """The structure of a JPEG, as its marker segments describe it."""

    end: int  # Where the end marker is, or else the end of the file.
    frame: int = 0
    # For each colour component, the coefficients whose last bit no scan has given yet.
    missing: dict[int, set[int]] = field(default_factory=dict)


def is_complete(data: bytes) -> bool:
    """Return whether a JPEG holds all of its image data.

    It must already have been decoded without an error.
    """
    outline = _read_outline(data)
    # The file stops between two scans, and libjpeg does not even warn of that.
    if any(outline.missing.values()):
        return False
    # Arithmetic coding may end early by design, so truncation cannot be detected.
    if outline.frame in _ARITHMETIC:
        return True
    if outline.frame not in _LOSSLESS:
        try:
            # The smallest grey output takes least time, and all of the data is still read.
            simplejpeg.decode_jpeg(data, colorspace="GRAY", min_height=1, min_width=1, strict=True)
        except ValueError as error:
            if _DATA_IS_MISSING.search(str(error)):
                return False
        else:
            return True
    # simplejpeg reads only the common forms, and reports only the first warning, which may be harmless.
    return _ignores_further_data(data, outline.end)


def _read_outline(data: bytes) -> _Outline:
    outline, position = _Outline(end=len(data)), 2
    while marker := _MARKER.search(data, position):
        code, start = marker[0][1], marker.end()
        if code == _END_OF_IMAGE:
            outline.end = marker.start()
            break
        position = start + int.from_bytes(data[start : start + 2])
        scan = data[start + 3 : position] if code == _START_OF_SCAN else b""
        if code in _FRAMES:
            outline.frame = code
            outline.missing = {component: set(_COEFFICIENTS) for component in data[start + 8 : position : 3]}
        elif len(scan) >= 5:
            first, last, omitted_bits = scan[-3], scan[-2], scan[-1] & 0x0F
            coefficients = _COEFFICIENTS
            if outline.frame in _PROGRESSIVE:
                coefficients = range(0) if omitted_bits else range(first, last + 1)
            for component in scan[:-3:2]:
                outline.missing.get(component, set()).difference_update(coefficients)
    return outline


def _ignores_further_data(data: bytes, end: int) -> bool:
    """Return whether a JPEG is complete, by testing that extra data before its end marker
    changes no pixel.
    """
    import imagecodecs

    body = data[:end].rstrip(b"\xff")  # A marker may be preceded by any number of 0xFF bytes.
    original, extended = (imagecodecs.jpeg8_decode(body + filler + b"\xff\xd9") for filler in (b"", _FILLER))
    return np.array_equal(original, extended)
