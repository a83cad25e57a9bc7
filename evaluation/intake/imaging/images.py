"""Reads a PNG, JPEG, WebP, TIFF or BMP file into upright 8-bit RGB."""

import hashlib
import io
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    TiffImageFile,
)

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, raise_if_out_of_memory
from evaluation.intake.imaging import jpeg
from evaluation.intake.imaging.png import has_every_row
from evaluation.intake.text import read_whole

MOST_PIXELS = 4_096 * 4_096
LONGEST_SIDE = 16_384
MOST_BYTES = 150 * 10**6  # The largest image, uncompressed with four 16-bit channels, fits.
TRANSPARENT, DARK, FRAMES = "transparent", "dark-16-bit", "frames"

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")
_MAGIC = (b"\x89PNG", b"\xff\xd8", b"RIFF", b"II*", b"MM\0", b"II+", b"BM")
_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr")
_PNG_DEPTH_AT = 24

# Our own limit is lower than the one that Pillow warns of, and odd metadata is no concern of a score's.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class Decoded:
    image: Image.Image
    sha256: str  # Of the file.
    oddities: tuple[str, ...]


def is_image(head: bytes) -> bool:
    """By a file's first 132 bytes. A DICOM file may begin as a TIFF does."""
    return head.startswith(_MAGIC) and head[128:132] != b"DICM"


def read_image(bundle: Bundle, name: str) -> Decoded:
    """Alpha is dropped, 16 bits give their high byte, and colour profiles are ignored."""
    data = read_whole(bundle, name, MOST_BYTES, "an image")
    try:
        image, oddities = _decode(data, name)
    except IntakeError:
        raise
    except Exception as error:  # Pillow's readers raise nearly any class, and here they read only memory.
        raise_if_out_of_memory(error)
        # Its decoders say so by an OSError. That of TIFF says the same of a header with absurd tiles.
        if str(error).startswith("out of memory") and not data.startswith((b"II", b"MM")):
            raise MemoryError(str(error)) from error
        raise _explain(error, data, name) from error
    return Decoded(image, hashlib.sha256(data).hexdigest(), oddities)


def _decode(data: bytes, name: str) -> tuple[Image.Image, tuple[str, ...]]:
    file = Image.open(io.BytesIO(data), formats=_FORMATS)
    if file.width * file.height > MOST_PIXELS or max(file.size) > LONGEST_SIDE:
        raise _too_large(name, f"is {wording.shape(file.size)} pixels")
    bits = _bits(file, data, name)
    if file.format == "PNG":  # Decoding alone checks no checksum.
        Image.open(io.BytesIO(data), formats=["PNG"]).verify()
    several = file.format != "MPO" and getattr(file, "is_animated", False)
    file.load()
    if file.format == "PNG" and not has_every_row(data):
        raise cut_off(name)
    if file.format in ("JPEG", "MPO") and not jpeg.is_complete(data):
        raise cut_off(name)
    with suppress(SyntaxError, TypeError, ValueError, struct.error):  # Viewers too ignore garbled EXIF.
        ImageOps.exif_transpose(file, in_place=True)
    image: Image.Image = file
    if image.mode.startswith("I;16"):
        levels = (np.asarray(image) >> (bits - 8)).astype(np.uint8)
        inverted = isinstance(file, TiffImageFile) and file.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == 0
        image = Image.fromarray(255 - levels if inverted else levels)
    see_through = image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255
    image = image.convert("RGB")
    image.info = {}  # Metadata must not travel on into thumbnails.
    dark = bits == 16 and np.asarray(image).max() < 4_096 >> 8
    found = {TRANSPARENT: see_through, DARK: dark, FRAMES: several}
    return image, tuple(oddity for oddity, present in found.items() if present)


def _bits(file: ImageFile, data: bytes, name: str) -> int:
    """Per channel. Refuses what has no one meaning as a picture, and what Pillow would misread."""
    if not (file.mode in _MODES or file.mode.startswith("I;16")):
        what = {"F": "floating-point numbers", "I": "signed or 32-bit integers"}.get(file.mode, file.mode)
        raise IntakeError("pixels", f"{name} holds {what}. Save it as RGB with 8 or 16 bits.", name)
    if not isinstance(file, TiffImageFile):
        return data[_PNG_DEPTH_AT] if file.format == "PNG" else 8
    bits: int = max(file.tag_v2.get(BITSPERSAMPLE, (1,)))
    if bits > 8 and len(file.getbands()) > 1 and file.tag_v2.get(PLANAR_CONFIGURATION) == 2:
        message = f"{name} keeps each 16-bit channel in a plane of its own. Save it interleaved, or as PNG."
        raise IntakeError("pixels", message, name)
    return bits


def _explain(error: Exception, data: bytes, name: str) -> IntakeError:
    if isinstance(error, Image.DecompressionBombError):
        return _too_large(name, "has too many pixels")
    if not data:
        return IntakeError("empty", f"{name} is empty (0 bytes). Check that it was written to the end.", name)
    if not data.startswith(_MAGIC):
        return IntakeError("not-an-image", f"{name} is not a PNG, JPEG, WebP, TIFF or BMP image.", name)
    short_webp = data.startswith(b"RIFF") and int.from_bytes(data[4:8], "little") + 8 > len(data)
    short_png = data.startswith(b"\x89PNG") and b"IEND" not in data
    if short_webp or short_png or "truncated" in str(error).casefold():
        return cut_off(name)
    if isinstance(error, UnidentifiedImageError):
        return damaged(name, "its header is cut off, or of a kind that is not read here")
    return damaged(name, error)


def _too_large(name: str, fault: str) -> IntakeError:
    limit = f"{MOST_PIXELS:,} pixels (4,096×4,096), and {LONGEST_SIDE:,} a side"
    return IntakeError("too-large", f"{name} {fault}. The limit is {limit}.", name)
