"""Checking and cleaning an uploaded picture."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from challenge.domain.common import picture_files
from challenge.domain.errors import Refused
from tests.site.support.pictures import BLUE, RED, encoded, opened, phone_photo, png, svg


def clean(content):
    return picture_files.clean(io.BytesIO(content), "upload")


def colour_at(content, *position):
    return pytest.approx(opened(content).convert("RGB").getpixel(position), abs=12)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP"])
def test_photo_is_turned_upright_and_loses_its_location_and_owner(format_name):
    photo = phone_photo(format_name)
    assert b"SECRET-OWNER" in photo
    cleaned = clean(photo)
    image = opened(cleaned.content)
    assert (cleaned.media_type, image.size, dict(image.getexif())) == (
        f"image/{format_name.lower()}",
        (32, 64),
        {},
    )
    assert (colour_at(cleaned.content, 16, 8), colour_at(cleaned.content, 16, 56)) == (RED, BLUE)
    assert b"SECRET-OWNER" not in cleaned.content
    assert clean(cleaned.content) == cleaned


def with_text():
    info = PngImagePlugin.PngInfo()
    info.add_text("PatientName", "SECRET")
    return encoded(Image.new("P", (8, 8)), pnginfo=info)


def with_private_chunk():
    info = PngImagePlugin.PngInfo()
    info.add(b"prVt", b"SECRET")
    return encoded(Image.new("RGB", (8, 8)), pnginfo=info)


def animation(format_name, **options):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in (RED, BLUE))
    return encoded(first, format_name, save_all=True, append_images=[second], duration=[100, 300], **options)


@pytest.mark.parametrize(
    "make",
    [
        with_text,
        with_private_chunk,
        lambda: png() + b"SECRET, left behind by a tool that cropped the screenshot",
        lambda: encoded(Image.new("RGB", (8, 8)), "JPEG", comment="SECRET"),
        lambda: encoded(Image.new("RGB", (8, 8)), "JPEG", xmp=b"SECRET"),
        lambda: encoded(Image.new("RGB", (8, 8)), "JPEG") + b"SECRET video",
        lambda: encoded(Image.new("RGB", (8, 8)), "GIF", comment="SECRET"),
        lambda: animation("GIF", comment="SECRET"),
        lambda: animation("WEBP", xmp=b"SECRET"),
        lambda: animation("MPO", comment="SECRET"),
    ],
)
def test_other_metadata_is_removed_once(make):
    assert b"SECRET" in make()
    cleaned = clean(make())
    assert b"SECRET" not in cleaned.content
    assert clean(cleaned.content) == cleaned


def test_animation_keeps_its_frames_and_their_times():
    image = opened(clean(animation("GIF", comment="A comment")).content)
    image.seek(1)
    assert (image.n_frames, image.info["duration"], image.convert("RGB").getpixel((0, 0))) == (2, 300, BLUE)


def test_picture_without_metadata_keeps_its_bytes():
    for content in (
        png(),
        encoded(Image.new("RGB", (8, 8)), "JPEG"),
        animation("GIF"),
        b"\xef\xbb\xbf" + svg(),
    ):
        assert clean(content).content == content


def test_large_photo_is_scaled_down_and_has_smaller_versions():
    cleaned = clean(phone_photo(size=(4_800, 600)))
    assert opened(cleaned.content).size == (300, 2_400)
    sizes = {size: opened(picture_files.shrink(cleaned, size).content) for size in ("card", "preview")}
    assert [(each.format, each.size) for each in sizes.values()] == [
        ("WEBP", (100, 800)),
        ("JPEG", (150, 1_200)),
    ]


def test_16_bit_cmyk_and_transparent_pictures_keep_their_look_when_scaled():
    grey = encoded(Image.fromarray(np.full((4, 2_500), 128 * 257, np.uint16)))
    assert colour_at(clean(grey).content, 0, 0) == (128, 128, 128)
    cmyk = encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")
    assert colour_at(clean(cmyk).content, 0, 0) == RED
    clear = clean(encoded(Image.new("RGBA", (900, 9))))
    assert opened(picture_files.shrink(clear, "card").content).getpixel((0, 0))[3] == 0
    assert colour_at(picture_files.shrink(clear, "preview").content, 0, 0) == (255, 255, 255)


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png()[24:29]
    return png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]


def many_frames():
    header, frame = b"GIF89a\1\0\1\0\x80\0\0" + bytes(6), b",\0\0\0\0\1\0\1\0\0\2\2D\1\0"
    return header + frame * 1_001 + b";"


REFUSED = {
    "empty": (b"", "is not a PNG"),
    "PDF": (b"%PDF-1.7", "is not a PNG"),
    "TIFF": (encoded(Image.new("RGB", (8, 8)), "TIFF"), "is not a PNG"),
    "HTML": (b"<html><body/></html>", "is not a PNG"),
    "cut off": (phone_photo()[:-40], "is damaged or incomplete"),
    "bytes": (png() + bytes(20 * 10**6), "is larger than 20"),
    "pixels": (png_that_claims(8_000, 6_501), "more than 52 million pixels"),
    "far too many pixels": (png_that_claims(90_000, 90_000), "more than 52 million pixels"),
    "frames": (many_frames(), "more than 1,000 frames"),
    "large SVG": (svg("x" * 2 * 10**6), "SVG picture of more than 2"),
    "no namespace": (b"<svg/>", "Add xmlns="),
    "entities": (b'<!DOCTYPE svg [<!ENTITY a "b">]>' + svg("&a;"), "defines XML entities"),
    "script": (svg(inside="<script>alert(1)</script>"), "contains a script"),
    "handler": (svg(inside='<g onload="alert(1)"/>'), "contains a script"),
    "link": (svg(inside='<a href="java&#9;script:alert(1)"/>'), "contains a script"),
    "UTF-16": (svg(inside="<script/>").decode().encode("utf-16"), "contains a script"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_names_the_file_and_the_cause(case):
    content, cause = REFUSED[case]
    with pytest.raises(Refused, match=cause) as refusal:
        clean(content)
    assert "upload" in refusal.value.message


@pytest.mark.parametrize(
    ("filename", "name"),
    [
        ("Figure 1.PNG", "figure-1.png"),
        ("../Schädel (v2.1).jpeg", "schadel-v2-1.jpeg"),
        ("page.html", "page.png"),
        ("image", "image.png"),
        ("???.png", "picture.png"),
    ],
)
def test_name_is_safe_in_urls_and_folders(filename, name):
    assert picture_files.name_for(filename, "image/png") == picture_files.name_for(name) == name
