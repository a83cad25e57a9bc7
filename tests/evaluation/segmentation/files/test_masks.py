"""PNG and JPEG masks, as people save them."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.contract import BadTruth
from tests.support.files import nifti
from tests.support.label_maps import picture

MASK = np.zeros((24, 80), np.uint8)  # By row and column.
MASK[8:16, 56:72] = MASK[16:, :8] = 1
WHITE = MASK * 255
LABELS = MASK + np.roll(MASK, 3, axis=1)
TRUTH = {"a.png": picture(WHITE)}
COLOURS = [(0, 0, 0), (128, 0, 0), (0, 128, 0)]
BINARY = {
    "0 and 1": picture(MASK),
    "0 and 255": picture(WHITE),
    "1 bit": picture(MASK > 0),
    "16 bits, 0 and 1": picture(MASK.astype(np.uint16)),
    "16 bits, white": picture(MASK * np.uint16(65_535)),
    "palette": picture(MASK, palette=COLOURS),
    "black and white palette": picture(WHITE, "P"),
    "grey and alpha": picture(WHITE, "LA"),
    "RGB": picture(WHITE, "RGB"),
    "RGBA": picture(MASK, "RGBA"),
    "transparent background": picture(np.dstack([WHITE] * 4)),
}


def columns_first(pixels):
    return pixels.T[..., None]


@pytest.mark.parametrize("way", BINARY)
def test_binary_masks_mix_without_a_setting(read, way):
    files = {"a.png": BINARY[way], "b.png": BINARY["0 and 1"], "c.png": BINARY["0 and 255"]}
    reading = read(files, dict(zip(files, reversed(files.values()), strict=True)))
    assert (reading.labels, reading.problems, reading.truth_warnings) == ({1}, [], [])
    for voxels in (*reading.truth.values(), *reading.sent.values()):
        assert np.array_equal(voxels, columns_first(MASK))
    assert reading.manifest.cases[0].details == {
        "shape": [80, 24, 1],
        "spacing_mm": [1, 1, 1],
        "affine": None,
        "is_2d": True,
        "format": "png",
    }


@pytest.mark.parametrize("way", ["0 and 1", "0 and 255", "1 bit"])
def test_binary_mask_gets_the_tasks_only_label(read, way):
    assert np.array_equal(read({"a.png": BINARY[way]}, TRUTH, labels=[255]).sent["a"], columns_first(WHITE))


@pytest.mark.parametrize(
    "data",
    [
        picture(LABELS),
        picture(LABELS.astype(np.uint16)),
        picture(LABELS, palette=COLOURS),
        picture(LABELS, palette=[(0, 0, 0), (128, 128, 128), (255, 255, 255)]),
        picture(LABELS, "RGB"),
        nifti(LABELS.T),
    ],
    ids=["grey", "16 bits", "palette", "palette of greys", "RGB", "NIfTI"],
)
def test_several_labels_are_the_pixels_values(read, data):
    reading = read({"a.png" if data.startswith(b"\x89") else "a.nii": data}, {"a.png": picture(LABELS)})
    assert (reading.labels, reading.problems) == ({1, 2}, [])
    assert np.array_equal(reading.sent["a"], columns_first(LABELS))


def test_white_is_a_label_of_its_own_among_other_greys(read):
    truth = {"a.png": picture(WHITE), "b.png": picture(np.uint8([0, 128, 255])[LABELS])}
    reading = read(truth, truth)
    assert reading.labels == {128, 255}
    assert np.array_equal(reading.sent["a"], columns_first(WHITE))


def test_white_is_not_guessed_among_several_labels(read):
    assert read(TRUTH, {"a.png": picture(LABELS)}).codes == ["undeclared-label"]


def test_ignore_label_255_stays_in_the_ground_truth_only(read):
    reading = read(TRUTH, TRUTH, labels=[1], ignore_label=255)
    assert (reading.truth["a"].max(), reading.sent["a"].max()) == (255, 1)


def test_threshold_keeps_what_is_above_it_as_isic_does(read):
    ramp = np.resize(np.arange(256, dtype=np.uint8), MASK.shape)
    for mode in ("L", "P", "RGB"):
        reading = read({"a.png": picture(ramp, mode)}, {"a.png": BINARY["1 bit"]}, png_threshold=128)
        assert np.array_equal(reading.sent["a"], columns_first(ramp >= 129))
        assert np.array_equal(reading.truth["a"], columns_first(MASK))
        assert reading.problems == []


def test_mask_that_the_threshold_empties_is_pointed_out(read):
    reading = read({"a.png": picture(MASK)}, TRUTH, png_threshold=128)
    [problem] = reading.problems
    assert (problem.severity, reading.sent["a"].any()) == ("warning", False)
    assert problem.message.startswith("a.png counts as empty: its highest value is 1")
    with pytest.raises(BadTruth, match=r"a\.png counts as empty.*remove the setting png_threshold"):
        read(TRUTH, {"a.png": picture(MASK)}, png_threshold=128)


def test_jpeg_ground_truth_as_kvasir_has_needs_a_threshold(read):
    photo = np.random.default_rng(0).integers(0, 256, (*MASK.shape, 3), np.uint8)
    truth = {
        "Kvasir-SEG/masks/a.jpg": picture(np.roll(WHITE, 3, 1), "RGB", format="JPEG"),
        "Kvasir-SEG/images/a.jpg": picture(photo, format="JPEG"),
        "Kvasir-SEG/kavsir_bboxes.json": b"{}",
    }
    reading = read(TRUTH, truth, png_threshold=128)
    assert np.array_equal(reading.truth["a"], columns_first(np.roll(MASK, 3, 1)))
    assert (reading.problems, reading.truth_warnings) == ([], [])
    with pytest.raises(BadTruth, match=r"masks/a\.jpg is a JPEG.*png_threshold"):
        read(TRUTH, truth)
    with pytest.raises(BadTruth, match=r"a\.jpg is in colour"):
        read(TRUTH, {"a.jpg": truth["Kvasir-SEG/images/a.jpg"]}, png_threshold=128)


def test_blurred_ground_truth_is_not_taken_for_many_labels(read):
    with pytest.raises(BadTruth, match=r"a\.png has 51 grey values.*png_threshold"):
        read(TRUTH, {"a.png": picture(np.resize(np.arange(0, 256, 5, np.uint8), MASK.shape))})


def with_size(data, width, height):
    chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


FAULTS = [
    (picture(np.uint8(COLOURS)[MASK]), "is in colour, and colours are not labels. Save it as a grey PNG"),
    (picture(np.dstack([0 * MASK, WHITE])), "draws its mask with transparency"),
    (picture(np.dstack([WHITE | 255, WHITE])), "draws its mask with transparency"),
    (bytes(imagecodecs.png_encode(np.dstack([MASK.astype(np.uint16)] * 3))), "several channels of 16 bits"),
    (picture(1 - MASK, palette=[(255, 255, 255), (0, 0, 0)]), "grey values and indexes would give different"),
    (picture(MASK, palette=[(0, 0, 0), (2, 2, 2)]), "grey values and indexes would give different"),
    (picture(WHITE, format="JPEG"), "is a JPEG, whose compression changes a mask's values"),
    (picture(WHITE, format="TIFF"), "is not a PNG or JPEG image"),
    (picture(WHITE.T), "is 24×80, but this case is 80×24 (width × height). Its rows and columns are swapped"),
    (picture(WHITE[:, :64]), "is 64×24, but this case is 80×24"),
    (with_size(picture(WHITE[:20]), 80, 24), "is cut off"),
    (with_size(picture(WHITE), 9_000, 9_000), "declares 9000×9000 pixels, over the limit"),
    (with_size(picture(WHITE), 10**6, 10**6), "declares more than 67,108,864 pixels"),
    (picture(WHITE)[:-20], "is cut off"),
    (b"", "is empty"),
]


@pytest.mark.parametrize(("data", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_bad_mask_is_named_with_its_fault(read, data, words):
    [problem] = read({"a.png": data}, TRUTH).problems
    assert problem.severity == "error"
    assert problem.message.startswith("a.png ")
    assert words in problem.message


@settings(max_examples=40)
@given(way=st.sampled_from(sorted(BINARY)), position=st.integers(0, 10**4), byte=st.integers(0, 255))
def test_damaged_png_is_refused_or_gives_the_same_mask(read, way, position, byte):
    data = bytearray(BINARY[way])
    data[position % len(data)] = byte
    reading = read({"a.png": data}, TRUTH)
    if reading.problems:
        assert reading.problems[0].message.startswith("a.png ")
    else:
        assert np.array_equal(reading.sent["a"], columns_first(MASK))


def test_square_case_in_another_format_warns_of_the_axis_order(read):
    assert read({"a.nii": nifti(MASK[:, :24].T)}, {"a.png": picture(MASK[:, :24])}).codes == ["axis-order"]


@pytest.mark.parametrize("shape", [(3, 16_384), (16_384, 70)])
def test_longest_sides_keep_their_far_corner(read, shape):
    pixels = np.zeros(shape, np.uint8)
    pixels[-1, -1] = pixels[1, 65] = 1
    files = {"a.png": picture(pixels)}
    assert np.array_equal(read(files, files).sent["a"], columns_first(pixels))
