"""Decode a PNG, JPEG, WebP, TIFF or BMP file into an upright 8-bit RGB image."""

import hashlib
import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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

MAX_PIXELS = 4_096 * 4_096
MAX_SIDE = 16_384
MAX_BYTES = 150 * 10**6  # The largest image, uncompressed with four 16-bit channels, fits.
TRANSPARENT, DARK, FRAMES = "transparent", "dark-16-bit", "frames"

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")
_MAGIC = (b"\x89PNG", b"\xff\xd8", b"RIFF", b"II*", b"MM\0", b"II+", b"BM")
_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr")
PNG_DEPTH_AT = 24

# Our own size limit is lower than the one that Pillow warns of, and odd metadata does not affect a score.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class DecodedImage:
    """A decoded image, with the SHA-256 of its file and the unusual properties that deserve a warning."""

    image: Image.Image
    sha256: str
    oddities: tuple[str, ...]  # Some of TRANSPARENT, DARK and FRAMES.


def is_image(head: bytes) -> bool:
    """Return whether a file's first 132 bytes are those of an image.

    DICOM files that begin like a TIFF are not.
    """
    return head.startswith(_MAGIC) and head[128:132] != b"DICM"


def read_image(bundle: Bundle, name: str) -> DecodedImage:
    """Decode an image file of an upload into 8-bit RGB, or raise IntakeError.

    Alpha is dropped, 16-bit values give their high byte, and colour profiles are ignored.
    """
    data = read_whole(bundle, name, MAX_BYTES, "an image")
    with report_image_errors(data, name):
        image, oddities = _decode(data, name)
    return DecodedImage(image, hashlib.sha256(data).hexdigest(), oddities)


@contextmanager
def report_image_errors(data: bytes, name: str) -> Iterator[None]:
    """Turn whatever Pillow raises while it reads the image `data` into an IntakeError that names the file."""
    try:
        yield
    except IntakeError:
        raise
    except Exception as error:  # Pillow's readers raise nearly any class, and here they read only memory.
        raise_if_out_of_memory(error)
        # Pillow's decoders report a lack of memory as an OSError. The TIFF decoder says the same about a
        # header with absurd tiles, which is the file's own defect.
        if str(error).startswith("out of memory") and not data.startswith((b"II", b"MM")):
            raise MemoryError(str(error)) from error
        raise _as_intake_error(error, data, name) from error


def _decode(data: bytes, name: str) -> tuple[Image.Image, tuple[str, ...]]:
    file = Image.open(io.BytesIO(data), formats=_FORMATS)
    if file.width * file.height > MAX_PIXELS or max(file.size) > MAX_SIDE:
        raise _too_large(name, f"is {wording.shape(file.size)} pixels")
    bits = _bits_per_channel(file, data, name)
    if file.format == "PNG":  # Decoding alone checks no checksum.
        Image.open(io.BytesIO(data), formats=["PNG"]).verify()
    has_several_frames = file.format != "MPO" and getattr(file, "is_animated", False)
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
    is_transparent = (
        image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255
    )
    image = image.convert("RGB")
    image.info = {}  # Metadata must not travel on into thumbnails.
    is_dark = bits == 16 and np.asarray(image).max() < 4_096 >> 8
    oddities = {TRANSPARENT: is_transparent, DARK: is_dark, FRAMES: has_several_frames}
    return image, tuple(oddity for oddity, present in oddities.items() if present)


def _bits_per_channel(file: ImageFile, data: bytes, name: str) -> int:
    """Return an image's bits per channel. Raise IntakeError for pixel formats that Pillow would misread."""
    if not (file.mode in _MODES or file.mode.startswith("I;16")):
        what = {"F": "floating-point numbers", "I": "signed or 32-bit integers"}.get(file.mode, file.mode)
        raise IntakeError(
            "pixels", f"{name} holds {what}, which is not supported. Save it as RGB with 8 or 16 bits.", name
        )
    if not isinstance(file, TiffImageFile):
        return data[PNG_DEPTH_AT] if file.format == "PNG" else 8
    bits: int = max(file.tag_v2.get(BITSPERSAMPLE, (1,)))
    if bits > 8 and len(file.getbands()) > 1 and file.tag_v2.get(PLANAR_CONFIGURATION) == 2:
        message = (
            f"{name} stores its 16-bit colour channels as separate planes, which is not supported. Save "
            "it with interleaved channels, or as PNG."
        )
        raise IntakeError("pixels", message, name)
    return bits


def _as_intake_error(error: Exception, data: bytes, name: str) -> IntakeError:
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


def _too_large(name: str, problem: str) -> IntakeError:
    limit = f"{MAX_PIXELS:,} pixels (4,096×4,096), and {MAX_SIDE:,} a side"
    return IntakeError("too-large", f"{name} {problem}. The limit is {limit}.", name)
