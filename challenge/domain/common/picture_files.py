"""Check a picture's file, remove what it should not publish, and make smaller versions of it.

This module needs no Django, because a challenge's files are also read without a site.
"""

import io
import posixpath
import re
import struct
import warnings
from dataclasses import dataclass
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from anyascii import anyascii
from defusedxml import DefusedXmlException, ElementTree  # type: ignore[import-untyped]
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from challenge.domain.errors import Refused, TooLarge
from evaluation import wording

MAX_BYTES = 20 * 10**6
MAX_SVG_BYTES = 2 * 10**6
MAX_PIXELS = 52 * 10**6  # This admits the 50-megapixel photos of phones. All frames count together.
MAX_SIDE = 2_400  # A larger picture is scaled down to this many pixels.
MAX_FRAMES = 1_000
MAX_STEM = 80  # The characters of a name before its extension.
SMALLER_SIDES = {"wide": 2_400, "preview": 1_200, "card": 800, "thumbnail": 320}
_LIGHT_BYTES = (
    300_000  # A picture that fits a smaller size, and has no more bytes than this, is sent as it is.
)

SVG = "image/svg+xml"
_EXTENSIONS = {"image/png": "png", "image/jpeg": "jpg", "image/webp": "webp", "image/gif": "gif", SVG: "svg"}
_KNOWN_EXTENSIONS = (*_EXTENSIONS.values(), "jpeg")
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_PNG_END = b"IEND\xaeB`\x82"
_SVG_ROOT = "{http://www.w3.org/2000/svg}svg"
# What Pillow reads from a file that only says how to draw the pixels. Anything else may tell who took the
# picture, where, or of which patient.
_DRAWING_INFO = {
    *("jfif", "jfif_version", "jfif_unit", "jfif_density", "progressive", "progression", "dpi", "aspect"),
    *("icc_profile", "gamma", "srgb", "chromaticity", "transparency", "interlace", "background", "version"),
    *("loop", "duration", "timestamp", "extension", "disposal", "blend", "bbox", "default_image"),
}


@dataclass(frozen=True)
class PictureFile:
    """The bytes of a picture that is fit to be published, and their media type, such as image/png."""

    content: bytes
    media_type: str


def clean(stream: IO[bytes], filename: str) -> PictureFile:
    """Read an uploaded picture, and return it upright, at most `MAX_SIDE` large and without metadata.

    Refuse what is not a PNG, JPEG, WebP, GIF or SVG picture within the limits. A picture that needs no change
    keeps its bytes, so that exporting and importing it loses no quality.
    """
    content = stream.read(MAX_BYTES + 1)
    require_allowed_size(len(content), filename)
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"\xff\xfe<", b"\xfe\xff\0<")):
        _require_plain_svg(content, filename)
        return PictureFile(content, SVG)
    try:
        return _clean_raster(content, filename)
    except UnidentifiedImageError:
        raise _not_a_picture(filename) from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(filename) from None
    # Pillow raises each of these for some kind of damage.
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, IndexError, struct.error):
        raise Refused("bad-picture", f"{filename} is damaged or incomplete. Save it again.") from None


def require_allowed_size(size: int, filename: str) -> None:
    if size > MAX_BYTES:
        raise _too_large(filename, f"is larger than {wording.size(MAX_BYTES)}")


def shrink(picture: PictureFile, size: str) -> PictureFile:
    """Return a cleaned picture in one of the `SMALLER_SIDES`, and with fewer bytes.

    The size "preview" is for other sites' previews of links, not all of which read WebP.
    """
    if picture.media_type == SVG:
        return picture
    side = SMALLER_SIDES[size]
    with Image.open(io.BytesIO(picture.content), formats=_FORMATS) as image:
        if size == "preview":
            scaled = _scaled(image, side).convert("RGBA")
            on_white = Image.alpha_composite(Image.new("RGBA", scaled.size, "white"), scaled)
            return PictureFile(_encode(on_white.convert("RGB"), "JPEG"), "image/jpeg")
        if max(image.size) <= side and len(picture.content) <= _LIGHT_BYTES:
            return picture
        return PictureFile(_encode(_scaled(image, side), "WEBP"), "image/webp")


def name_for(filename: str, media_type: str = "") -> str:
    """Return the name under which a file becomes a challenge's picture, such as figure-1.png for
    "Figure 1.PNG".
    """
    stem, _, extension = anyascii(posixpath.basename(filename)).lower().rpartition(".")
    if extension not in _KNOWN_EXTENSIONS:
        stem, extension = stem or extension, _EXTENSIONS.get(media_type, "")
    stem = re.sub(r"[^a-z0-9_]+", "-", stem)[:MAX_STEM].strip("-") or "picture"
    return f"{stem}.{extension}"


def _clean_raster(content: bytes, filename: str) -> PictureFile:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    # Phones save a JPEG with further views, such as a depth map, which Pillow calls MPO.
    format_name = "JPEG" if image.format == "MPO" else str(image.format)
    media_type = f"image/{format_name.lower()}"
    frames = 1 if format_name == "JPEG" else _count_frames(image, filename)
    if image.width * image.height > MAX_PIXELS:
        raise _too_many_pixels(filename)
    is_small = max(image.size) <= MAX_SIDE
    if not is_small:
        image.draft(None, (MAX_SIDE, MAX_SIDE))  # A large JPEG is then decoded at a fraction of its size.
    if frames > 1:
        if not is_small:
            raise _too_large(filename, f"is an animation of more than {MAX_SIDE:,} pixels a side")
        return PictureFile(_clean_animation(image, content, frames), media_type)
    image.load()
    if is_small and not _has_metadata(image, content):
        return PictureFile(content, media_type)
    _turn_upright(image)
    cleaned = _encode(_scaled(image, MAX_SIDE), format_name)
    if len(cleaned) > MAX_BYTES:
        raise _too_large(filename, f"takes more than {wording.size(MAX_BYTES)} once it is converted")
    return PictureFile(cleaned, media_type)


def _count_frames(image: Image.Image, filename: str) -> int:
    """Count a picture's frames, and stop at the limits, since reaching a frame decodes the one before it."""
    frames = pixels = 0
    for frame in ImageSequence.Iterator(image):
        frames += 1
        pixels += frame.width * frame.height
        if pixels > MAX_PIXELS:
            raise _too_many_pixels(filename)
        if frames > MAX_FRAMES:
            raise _too_large(filename, f"has more than {MAX_FRAMES:,} frames")
    image.seek(0)
    return frames


def _turn_upright(image: Image.Image) -> None:
    exif = image.getexif()
    # Pillow would write the other tags anew, and fails on the malformed ones that some cameras save.
    for tag in set(exif) - {ExifTags.Base.Orientation}:
        del exif[tag]
    ImageOps.exif_transpose(image, in_place=True)


def _clean_animation(image: Image.Image, content: bytes, frames: int) -> bytes:
    durations = []
    has_metadata = False
    for frame in range(frames):
        image.seek(frame)
        image.load()
        durations.append(image.info.get("duration", 100))
        has_metadata = has_metadata or _has_metadata(image, content)
    if not has_metadata:
        return content
    image.seek(0)
    cleaned = io.BytesIO()
    empty = {"comment": b"", "exif": b"", "xmp": b""}
    image.save(cleaned, image.format, save_all=True, duration=durations, **empty)
    return cleaned.getvalue()


def _has_metadata(image: Image.Image, content: bytes) -> bool:
    if image.format in ("JPEG", "MPO"):
        segments = {marker for marker, _ in getattr(image, "applist", ())}
        # A "motion photo" has a video, with its own place and time, after the end of the picture.
        if segments - {"APP0", "APP2"} or not content.endswith(b"\xff\xd9") or image.format == "MPO":
            return True
    # Some tools that crop a screenshot leave the rest of it after the end of the picture.
    if image.format == "PNG" and content.find(_PNG_END) != len(content) - len(_PNG_END):
        return True
    if getattr(image, "private_chunks", None) or b"XMP DataXMP" in content:
        return True
    return bool(image.info.keys() - _DRAWING_INFO)


def _scaled(image: Image.Image, side: int) -> Image.Image:
    """Return a picture in 8-bit grey or colour, scaled down if it is larger than `side` pixels."""
    if image.mode.startswith("I"):  # Converting 16 bits to 8 would cut the values off, not scale them.
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    elif image.has_transparency_data:
        image = _converted(image, "RGBA")
    elif image.mode != "L":
        image = _converted(image, "RGB")
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return image


def _converted(image: Image.Image, mode: str) -> Image.Image:
    if image.mode == mode:
        return image
    if image.mode in ("CMYK", "L", "LA"):
        image.info.pop("icc_profile", None)  # It would not describe the new channels.
    return image.convert(mode)


def _encode(image: Image.Image, format_name: str) -> bytes:
    profile = image.info.get("icc_profile") if image.mode != "L" else None
    image.info = {}
    encoded = io.BytesIO()
    image.save(encoded, format_name, quality=88, icc_profile=profile)
    return encoded.getvalue()


def _require_plain_svg(content: bytes, filename: str) -> None:
    """Refuse an SVG picture with a script.

    The headers with which the site sends a picture stop every script anyway. This check protects someone
    who saves the picture and opens it from their disk.
    """
    if len(content) > MAX_SVG_BYTES:
        raise _too_large(filename, f"is an SVG picture of more than {wording.size(MAX_SVG_BYTES)}")
    try:
        root = ElementTree.fromstring(content)
    except DefusedXmlException:
        message = f"{filename} defines XML entities. Export it as a plain SVG picture, or as a PNG."
        raise Refused("bad-picture", message) from None
    except (ParseError, ValueError, LookupError):
        raise _not_a_picture(filename) from None
    if root.tag == "svg":
        message = f'Browsers cannot show {filename}. Add xmlns="http://www.w3.org/2000/svg" to its <svg> tag.'
        raise Refused("bad-picture", message)
    if root.tag != _SVG_ROOT:
        raise _not_a_picture(filename)
    if any(_is_script(element) for element in root.iter()):
        message = f"{filename} contains a script. Export it as a plain SVG picture, or as a PNG."
        raise Refused("bad-picture", message)


def _is_script(element: Element) -> bool:
    if element.tag.rpartition("}")[2].lower() in ("script", "iframe", "embed", "object"):
        return True
    return any(
        name.lower().startswith("on") or "javascript:" in re.sub(r"\s", "", value).lower()
        for name, value in element.attrib.items()
    )


def _not_a_picture(filename: str) -> Refused:
    message = f"{filename} is not a PNG, JPEG, WebP, GIF or SVG picture. Save it in one of these formats."
    return Refused("bad-picture", message)


def _too_many_pixels(filename: str) -> TooLarge:
    return _too_large(filename, f"has more than {MAX_PIXELS // 10**6} million pixels")


def _too_large(filename: str, fault: str) -> TooLarge:
    return TooLarge("too-large", f"{filename} {fault}, which is the limit. Save a smaller version.")
