"""Images as people save them. OpenCV writes what Pillow cannot."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from evaluation.intake import IntakeError, open_bundle
from evaluation.intake.imaging.images import read_image
from tests.support.files import write
from tests.support.images import noise, saved

PIXELS = noise(0)
GREY = PIXELS[..., 0]
OPAQUE = np.dstack([PIXELS, np.full_like(GREY, 255)])


def deep(pixels):
    """16 bits, with a low byte that rounding would carry over."""
    return pixels.astype(np.uint16) * 256 + 255


def by_opencv(pixels, suffix, *options):
    order = [2, 1, 0, 3][: pixels.shape[2]] if pixels.ndim == 3 else slice(None)
    return cv2.imencode(suffix, pixels[..., order], options)[1].tobytes()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, rows=b"", depth=8, colour=2, interlaced=False):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def turned(format, **options):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown turned clockwise.
    return saved(np.rot90(PIXELS), format, exif=exif, **options)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("images") / "a.png"

    def read(data):
        with open_bundle(write(path, data).parent) as files:
            return read_image(files, "a.png")

    return read


IN_COLOUR = {
    "png": saved(PIXELS),
    "bmp": saved(PIXELS, "BMP"),
    "tiff": saved(PIXELS, "TIFF"),
    "lzw": saved(PIXELS, "TIFF", compression="tiff_lzw"),
    "webp": saved(PIXELS, "WEBP", lossless=True),
    "opaque": saved(OPAQUE),
    "opaque bmp": by_opencv(OPAQUE, ".bmp"),
    "16-bit png": by_opencv(deep(PIXELS), ".png"),
    "16-bit opaque": by_opencv(deep(OPAQUE), ".png"),
    "16-bit lzw": by_opencv(deep(PIXELS), ".tif"),
    "16-bit tiff": by_opencv(deep(PIXELS), ".tif", cv2.IMWRITE_TIFF_COMPRESSION, 1),
    "turned png": turned("PNG"),
    "turned tiff": turned("TIFF"),
    "turned webp": turned("WEBP", lossless=True),
    "garbled exif": saved(PIXELS, exif=b"Exif\0\0II*\0\xff\xff"),
}
IN_GREY = {
    "8-bit": saved(GREY),
    "palette": saved(Image.fromarray(GREY).convert("P")),
    "with alpha": saved(Image.fromarray(GREY).convert("LA")),
    "16-bit png": saved(deep(GREY)),
    "16-bit tiff": saved(deep(GREY), "TIFF"),
    "big-endian": saved(deep(GREY).astype(">u2"), "TIFF"),
    "white is zero": saved(65_535 - deep(GREY), "TIFF").replace(
        struct.pack("<HHII", 262, 3, 1, 1), struct.pack("<HHII", 262, 3, 1, 0)
    ),
}


@pytest.mark.parametrize("form", IN_COLOUR)
def test_the_same_colours_however_they_are_saved(read, form):
    decoded = read(IN_COLOUR[form])
    assert (np.array_equal(decoded.image, PIXELS), decoded.oddities) == (True, ())


@pytest.mark.parametrize("form", IN_GREY)
def test_the_same_greys_however_they_are_saved(read, form):
    decoded = read(IN_GREY[form])
    assert (np.array_equal(decoded.image, np.dstack([GREY] * 3)), decoded.oddities) == (True, ())


def test_jpeg_is_turned_upright_and_otherwise_left_alone(read):
    data = turned("JPEG", subsampling=0)
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert expected.shape == PIXELS.shape
    assert np.abs(np.asarray(read(data).image, int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("data", "oddity", "pixels"),
    [
        (saved(np.dstack([PIXELS, GREY])), "transparent", PIXELS),
        (saved(PIXELS, transparency=tuple(map(int, PIXELS[0, 0]))), "transparent", PIXELS),
        (saved(deep(GREY // 16)), "dark-16-bit", np.dstack([GREY // 16] * 3)),
        (by_opencv(deep(PIXELS // 16), ".png"), "dark-16-bit", PIXELS // 16),
        (by_opencv(deep(PIXELS // 16), ".tif"), "dark-16-bit", PIXELS // 16),
        (saved(PIXELS, "TIFF", save_all=True, append_images=[Image.fromarray(noise(1))]), "frames", PIXELS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusual_image_properties_are_noted(read, data, oddity, pixels):
    assert (read(data).oddities, np.array_equal(read(data).image, pixels)) == ((oddity,), True)


def test_dark_8_bit_and_16_bit_that_reaches_4096_are_not_noted(read):
    assert read(saved(GREY // 16)).oddities == read(saved(np.full((4, 4), 4_096, np.uint16))).oddities == ()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF", "BMP"])
def test_cut_off_anywhere_is_refused_by_name(read, format):
    data = saved(PIXELS, format)
    for length in (5, 30, len(data) // 2, len(data) - 20):
        with pytest.raises(IntakeError, match=r"^a\.png is (cut off|damaged \(its header is cut off)"):
            read(data[:length])


@pytest.mark.parametrize(
    ("lengths", "form"),
    [
        ([9] * 3, {}),
        ([24] * 3, {"depth": 16, "colour": 6}),
        ([1] * 3, {"depth": 1, "colour": 0}),
        # Of 3×3 pixels, passes 1, 4, 5, 6 and 7 hold rows of 1, 1, 2, 1 and 1, and 3.
        ([1, 1, 2, 1, 1, 3], {"colour": 0, "interlaced": True}),
    ],
)
def test_a_sound_png_that_lacks_rows_is_cut_off_and_not_filled_with_black(read, lengths, form):
    rows = [b"\0" + b"\xff" * length for length in lengths]
    assert np.array_equal(read(png(3, 3, b"".join(rows), **form)).image, np.full((3, 3, 3), 255))
    for count in range(1, len(rows)):
        with pytest.raises(IntakeError, match=r"^a\.png is cut off"):
            read(png(3, 3, b"".join(rows[:count]), **form))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (png(4_097, 4_096), "is 4097×4096 pixels. The limit is 16,777,216"),
        (png(16_385, 1), "16,384 a side"),
        (png(60_000, 60_000), "has too many pixels"),
        (saved(PIXELS, "GIF"), "is not a PNG, JPEG, WebP, TIFF or BMP"),
        (saved(GREY.astype(np.float32), "TIFF"), "holds floating-point numbers"),
        (saved(PIXELS)[:99] + b"\0" + saved(PIXELS)[100:], "damaged"),
        (b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, data, words):
    with pytest.raises(IntakeError, match=f"^a.png .*{words}"):
        read(data)


@given(
    st.sampled_from(list(IN_COLOUR)),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=4),
)
def test_damage_gives_an_image_or_a_refusal(read, form, changes):
    data = bytearray(IN_COLOUR[form])
    for at, value in changes:
        data[at] = value
    try:
        outcome = read(bytes(data)).image.mode
    except IntakeError as error:
        outcome = error.file
    assert outcome in ("RGB", "a.png")
