"""Volumes and pictures score alike however they are saved, or are refused with the fix."""

import itertools

import imagecodecs
import nibabel as nib
import numpy as np
import pytest

from evaluation.contract import BadTruth
from evaluation.reconstruction import Reconstruction
from evaluation.reconstruction.settings import ReconstructionSettings
from tests.evaluation.reconstruction.support import MASK, PREDICTED, TRUE, errors_of, hdf5, plain, volume
from tests.support.files import nifti, patched
from tests.support.label_maps import by_itk, itk_image, picture

AFFINE = np.array([[-0.5, 0, 0, 10], [0, 0.75, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])
TRUTH = {"a.nii.gz": volume(TRUE, AFFINE)}
EXPECTED = pytest.approx(plain(TRUE, PREDICTED, 49), abs=1e-12)
GREY, GREY_SENT = (TRUE[0] + 2).astype(np.uint8), (PREDICTED[0] + 2).astype(np.uint8)
RGB, RGB_SENT = (np.uint8(image[:3] + 2).transpose(1, 2, 0) for image in (TRUE, PREDICTED))


@pytest.mark.parametrize("extension", ["nii", "mha", "mhd", "nrrd", "nhdr"])
def test_every_volume_format_gives_the_same_score(score, extension):
    sent, truth = (by_itk(f"a.{extension}", itk_image(image.T, AFFINE)) for image in (PREDICTED, TRUE))
    for result in (score(sent, TRUTH), score({"a.nii.gz": volume(PREDICTED, AFFINE)}, truth)):
        assert (result.metrics, result.problems) == (EXPECTED, [])


def test_header_scaling_and_byte_order_are_applied(score):
    def scaled(image, slope, intercept):
        stored = ((image - intercept) / slope).astype(">i2").T
        header = nib.Nifti1Header(endianness=">")
        return {"a.nii": patched(nifti(stored, header=header), scl_slope=slope, scl_inter=intercept)}

    assert score(scaled(PREDICTED, -0.25, 100), scaled(TRUE, 0.5, -1024)).metrics == EXPECTED


@pytest.mark.slow
def test_declared_flips_and_axis_orders_change_no_score(score, folder):
    def turned(image, orientation):
        return nib.Nifti1Image(image.T, AFFINE).as_reoriented(orientation).to_bytes()

    settings = {"ssim_window": "2d", "pictures": 0}
    mask = turned(MASK, [[2, -1], [0, -1], [1, 1]])
    expected = score(
        {"a.nii.gz": volume(PREDICTED, AFFINE)}, TRUTH | {"masks/a.nii.gz": volume(MASK, AFFINE)}, **settings
    )
    assert expected.metrics["mae"] == np.abs(TRUE - PREDICTED)[MASK > 0].mean()
    truth = folder(TRUTH | {"masks/a.nii": mask})
    for axes, flips in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        result = score({"a.nii": turned(PREDICTED, np.transpose([axes, flips]))}, truth, **settings)
        assert (result.metrics, result.problems) == (expected.metrics, [])


def test_a_prediction_without_the_scans_header_is_scored_with_a_warning(score):
    result = score({"a.nii.gz": volume(PREDICTED)}, TRUTH)
    assert (result.metrics, [each.code for each in result.problems]) == (EXPECTED, ["affine-differs"])


@pytest.mark.parametrize("shape", [(12, 12), (1, 12, 12)])
def test_one_slice_is_scored_in_2d(score, shape):
    sent, truth = ({"a.nii.gz": volume(image[0].reshape(shape))} for image in (PREDICTED, TRUE))
    assert score(sent, truth).metrics == pytest.approx(plain(TRUE[0], PREDICTED[0], np.ptp(TRUE[0])))


@pytest.mark.parametrize(
    ("sent", "code", "words"),
    [
        (nifti(np.where(MASK, PREDICTED, np.nan).T, AFFINE), "not-finite", "a.nii holds NaN"),
        (nifti(np.where(MASK, PREDICTED, -np.inf).T, AFFINE), "not-finite", "a.nii holds infinity"),
        (nifti(PREDICTED.T * 1e200, AFFINE), "not-finite", "values beyond ±1e+30"),
        (nifti(PREDICTED, AFFINE), "wrong-shape", "axes are in reverse order"),
        (nifti(PREDICTED.T + 0j, AFFINE), "data-type", "save the magnitude"),
        (nifti(np.stack([PREDICTED.T] * 2, -1), AFFINE), "not-3d", "Remove its axis for channels or time"),
        (nifti(PREDICTED.T, AFFINE)[:-9], "cut-off", "a.nii is cut off"),
        (patched(nifti(PREDICTED.T), dim=[3, 1000, 1000, 1000, 1, 1, 1, 1]), "wrong-shape", "1000×1000×1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_volume_makes_the_submission_invalid(score, sent, code, words):
    result = score({"a.nii": sent, "b.nii.gz": TRUTH["a.nii.gz"]}, TRUTH | {"b.nii.gz": TRUTH["a.nii.gz"]})
    [(found, message)] = errors_of(result)
    assert (found, result.cases, result.artifacts) == (code, [], [])
    assert words in message


@pytest.mark.parametrize(
    ("side", "words"), [(600, "a.nii is cut off"), (1000, "the limit is 268,435,456 voxels")]
)
def test_ground_truth_with_a_lying_header_is_refused(rubric_of, side, words):
    with pytest.raises(BadTruth, match=words):
        rubric_of({"a.nii": patched(nifti(TRUE.T), dim=[3, side, side, side, 1, 1, 1, 1])})


@pytest.mark.parametrize("truth_mode", ["L", "RGB"])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_a_grey_png_has_the_range_255_however_it_is_stored(score, truth_mode, mode):
    result = score({"a.png": picture(GREY_SENT, mode)}, {"a.png": picture(GREY, truth_mode)})
    assert (result.metrics, result.problems) == (pytest.approx(plain(GREY, GREY_SENT, 255)), [])


def test_a_16_bit_png_keeps_all_its_bits(score):
    true, predicted = (image.astype(np.uint16) * 1001 for image in (GREY, GREY_SENT))
    result = score({"a.png": picture(predicted)}, {"a.png": picture(true)})
    assert result.metrics == pytest.approx(plain(true, predicted, float(np.ptp(true))))


def test_a_colour_png_is_scored_in_each_channel(score):
    truth = {"a.png": picture(RGB)}
    result = score({"a.png": picture(RGB_SENT)}, truth)
    assert result.metrics == pytest.approx(plain(RGB, RGB_SENT, 255, channel_axis=2))
    assert len(result.cases[0].revealing["views"]) == 3
    grey = score({"a.png": picture(GREY_SENT)}, truth)
    assert grey.metrics == pytest.approx(plain(RGB, np.dstack([GREY_SENT] * 3), 255, channel_axis=2))
    masked = score({"a.png": picture(RGB_SENT)}, truth | {"masks/a.png": picture(MASK[0] > 0)})
    assert masked.metrics["mae"] == pytest.approx(np.abs(TRUE - PREDICTED)[:3, 4:].mean())


@pytest.mark.parametrize(
    ("name", "sent", "words"),
    [
        ("a.png", picture(GREY_SENT.astype(np.uint16)), "has 16 bits per value, but this case has 8"),
        ("a.png", picture(RGB_SENT), "is in colour, but this case is grey"),
        ("a.png", picture(np.dstack([GREY_SENT, GREY_SENT])), "has transparent pixels"),
        ("a.png", bytes(imagecodecs.png_encode(RGB_SENT.astype(np.uint16).copy())), "channels of 16 bits"),
        ("a.png", picture(GREY_SENT[:9]), "is 12×9, but this case is 12×12 (width × height). Save the"),
        ("a.nii.gz", volume(GREY_SENT), "Save it as PNG, such as a.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_that_would_be_misread_is_refused(score, name, sent, words):
    [(_, message)] = errors_of(score({name: sent}, {"a.png": picture(GREY)}))
    assert words in message
    assert "nearest" not in message


def test_the_sample_is_valid_in_every_format(score, rubric_of, tmp_path):
    true = TRUE[:, :, :9]
    truth = {
        "a.h5": hdf5(reconstruction_rss=true),
        "b.h5": hdf5(reconstruction_rss=true[0]),
        "c.png": picture(true[0].astype(np.uint8)),
        "d.png": picture(true[0].astype(np.uint16)),
        "e.nii.gz": volume(true[0]),
        **by_itk("f.mha", itk_image(true.T, AFFINE)),
        **by_itk("g.nrrd", itk_image(true[0].T, AFFINE)),
    }
    (sample := tmp_path / "sample").mkdir()
    Reconstruction().write_sample(rubric_of(truth).manifest, ReconstructionSettings(), sample)
    result = score(sample, truth)
    assert result.problems == []
    expected = [true.mean() if case in "af" else true[0].mean() for case in "abcdefg"]
    assert [case.metrics["mae"] for case in result.cases] == pytest.approx(expected)
