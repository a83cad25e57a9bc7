"""A JPEG that was cut off and then given its end marker is refused, alone or inside a DICOM file."""

import io
import re

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, generate_frames

from evaluation.intake import IntakeError, open_bundle
from evaluation.intake.imaging.dicom import decode_pixels
from evaluation.intake.imaging.images import read_image
from tests.support.files import write

END = b"\xff\xd9"
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 4_096, (40, 56), np.uint16)


def jpeg(mode="RGB", format="JPEG", **options):
    Image.fromarray(PIXELS).convert(mode).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def with_stray_bytes(data):
    """Add bytes between two segments. libjpeg warns of them, and then of nothing else."""
    return data.replace(b"\xff\xdb", b"\x00\x01\xff\xdb", 1)


def with_zeroed_scan_parameters(data):
    """Imitate the phones that leave a baseline scan's last coefficient at 0."""
    return data.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1)


FORMS = {
    "baseline": jpeg(),
    "4:4:4": jpeg(subsampling=0, optimize=True),
    "grey": jpeg("L"),
    "cmyk": jpeg("CMYK"),
    "rgb": jpeg(keep_rgb=True),
    "progressive": jpeg(progressive=True),
    "progressive grey": jpeg("L", progressive=True),
    "restarts": jpeg(restart_marker_blocks=1),
    "progressive restarts": jpeg(progressive=True, restart_marker_rows=1),
    "thumbnail": jpeg(comment=jpeg("L")),
    "stray bytes": with_stray_bytes(jpeg()),
    "stray bytes and restarts": with_stray_bytes(jpeg(restart_marker_blocks=1)),
    "stray bytes in progressive": with_stray_bytes(jpeg(progressive=True)),
    "zeroed scan parameters": with_zeroed_scan_parameters(jpeg()),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("jpeg") / "a.jpg"

    def read(data):
        with open_bundle(write(path, data)) as files:
            return np.asarray(read_image(files, "a.jpg").image)

    return read


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def cuts(data):
    """List places to cut: at each marker after the first scan's, and at even steps up to the last bytes."""
    start = data.index(
        b"\xff\xda", data.rindex(b"\xff\xd8", 0, 3) + len(FORMS["grey"]) * (b"\xff\xfe" in data)
    )
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", data)]
    return [at for at in markers if at > start] + [*range(start + 20, len(data) - 8, 53), len(data) - 8]


@pytest.mark.parametrize("form", FORMS)
def test_whole_jpeg_is_read_whatever_follows_its_data(read, form):
    data = FORMS[form]
    for variant in (
        data,
        data + b"a trailer \xff\xda",
        data[:-2] + bytes(40) + END,
        data[:-2] + b"\xff" + END,
    ):
        assert np.array_equal(read(variant), by_pillow(data))


@pytest.mark.parametrize("form", FORMS)
def test_cut_off_jpeg_with_an_end_marker_is_refused(read, form):
    for length in cuts(FORMS[form]):
        with pytest.raises(IntakeError, match=r"^a\.jpg is (cut off|damaged)"):
            read(FORMS[form][:length] + END)


def test_only_the_first_picture_of_a_cameras_file_must_be_whole(read):
    data = jpeg(format="MPO", save_all=True, append_images=[Image.fromarray(PIXELS[::-1])])
    assert np.array_equal(read(data[:-300] + END), by_pillow(data))
    with pytest.raises(IntakeError, match="is cut off"):
        read(data[: data.index(END) - 300] + END)


@given(st.sampled_from(list(FORMS)), st.dictionaries(st.integers(0, 900), st.integers(0, 255), max_size=4))
def test_damage_gives_pillows_pixels_or_a_refusal(read, form, changes):
    data = bytearray(FORMS[form])
    for position, value in changes.items():
        data[position] = value
    try:
        pixels = read(bytes(data))
    except IntakeError:
        assert data != FORMS[form]
    else:
        assert np.array_equal(pixels, by_pillow(data))


def sample(name):
    return pydicom.dcmread(get_testdata_file(name, download=False))


def dicom(syntax, bits, frames):
    dataset = sample("CT_small.dcm")
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update({"Rows": 40, "Columns": 56, "NumberOfFrames": len(frames), "PixelRepresentation": 0})
    dataset.update({"BitsAllocated": 16 if bits > 8 else 8, "BitsStored": bits, "HighBit": bits - 1})
    dataset.add_new("PixelData", "OB", encapsulate(frames))
    return dataset


FRAMES = {
    uid.JPEGBaseline8Bit: (8, FORMS["grey"]),
    uid.JPEGExtended12Bit: (12, imagecodecs.jpeg8_encode(DEEP, bitspersample=12)),
    uid.JPEGLosslessSV1: (12, imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=12)),
    uid.JPEGLSLossless: (12, imagecodecs.jpegls_encode(DEEP)),
    uid.JPEG2000Lossless: (8, jpeg("L", "JPEG2000", no_jp2=True, tile_size=(32, 32))),
}


@pytest.mark.parametrize("syntax", FRAMES, ids=lambda syntax: syntax.keyword)
def test_dicom_with_one_cut_off_frame_is_refused(syntax):
    bits, frame = FRAMES[syntax]
    assert decode_pixels(dicom(syntax, bits, [frame, frame]), "a.dcm").shape == (2, 40, 56)
    between_tiles = [found.start() for found in re.finditer(b"\xff\x90\x00\x0a", frame)]
    for length in (len(frame) // 2, len(frame) - 12, *between_tiles):
        with pytest.raises(IntakeError, match=r"^a\.dcm is (cut off|damaged)"):
            decode_pixels(dicom(syntax, bits, [frame, frame[:length] + END]), "a.dcm")


def test_whole_lossless_frame_needs_no_end_marker():
    bits, frame = FRAMES[uid.JPEGLosslessSV1]
    assert np.array_equal(decode_pixels(dicom(uid.JPEGLosslessSV1, bits, [frame[:-2]]), "a.dcm"), DEEP)


def test_jpeg_2000_that_miscounts_its_tile_parts_is_read():
    dataset = sample("GDCMJ2K_TextGBR.dcm")
    pixels = decode_pixels(dataset, "a.dcm")
    # These values are those of pydicom's own tests, in tests/pixels/pixels_reference.py.
    found = [pixels[45, 140].tolist(), pixels[46, 140].tolist(), pixels[350, 195].tolist()]
    assert found == [[223, 32, 32], [255, 0, 0], [128, 128, 128]]
    [frame] = generate_frames(dataset.PixelData, number_of_frames=1)
    assert np.array_equal(pixels, imagecodecs.jpeg2k_decode(frame))
    assert dataset.PixelData == sample("GDCMJ2K_TextGBR.dcm").PixelData


def test_jpeg_2000_that_stops_between_two_rounds_of_tile_parts_is_refused():
    dataset = sample("GDCMJ2K_TextGBR.dcm")
    [frame] = generate_frames(dataset.PixelData, number_of_frames=1)
    starts = [found.start() for found in re.finditer(b"\xff\x90\x00\x0a", frame)]
    assert len(starts) == 16 * 6
    for kept in (16, 40, 64, 90):
        dataset.PixelData = encapsulate([frame[: starts[kept]] + END])
        with pytest.raises(IntakeError, match="is cut off"):
            decode_pixels(dataset, "a.dcm")


@given(st.dictionaries(st.integers(0, 200), st.sampled_from([0, 1, 0x90, 0xFF]), max_size=3))
def test_damaged_jpeg_2000_gives_an_image_or_a_refusal(changes):
    frame = bytearray(FRAMES[uid.JPEG2000Lossless][1])
    for position, value in changes.items():
        frame[position] = value
    try:
        outcome = decode_pixels(dicom(uid.JPEG2000Lossless, 8, [bytes(frame)]), "a.dcm").shape
    except IntakeError as error:
        outcome = error.file
    assert outcome in ((40, 56), "a.dcm")
