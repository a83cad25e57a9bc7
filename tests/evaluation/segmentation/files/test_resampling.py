"""With `other_grid: resample`, a prediction on another grid is placed as SimpleITK places it."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from nibabel.eulerangles import euler2mat

from tests.support.files import nifti
from tests.support.label_maps import by_itk, itk_image

AFFINE = nib.affines.from_matvec(np.diag([-1.0, 0.5, 2]), (10, -20, 30))
TRUTH = np.ones((130, 12, 9), np.uint8)


def moved(shift, matrix=None):
    return AFFINE @ nib.affines.from_matvec(np.eye(3) if matrix is None else matrix, shift)


def assert_placed_as_by_itk(read, voxels, affine, truth=TRUTH):
    image, case = itk_image(voxels, affine), itk_image(truth, AFFINE)
    expected = SimpleITK.Resample(
        image, case, SimpleITK.Transform(truth.ndim, SimpleITK.sitkIdentity), SimpleITK.sitkNearestNeighbor
    )
    reading = read(by_itk("a.mha", image), by_itk("a.mha", case), labels=[1, 2, 300], other_grid="resample")
    assert reading.codes == ["resampled"]
    assert reading.sent["a"].any()
    assert np.array_equal(reading.sent["a"], np.atleast_3d(SimpleITK.GetArrayFromImage(expected).T))


def noise(shape, seed=0):
    return np.random.default_rng(seed).choice(np.uint16([0, 1, 2, 300]), shape)


@pytest.mark.parametrize(
    ("shape", "affine"),
    [
        ((40, 5, 4), moved((60, 3, 2))),
        ((200, 20, 20), moved((-33, -4, -5))),
        (TRUTH.shape, moved((0, 0.6, 0))),
        ((70, 5, 4), moved((0.5, 2.5, -0.5))),
        ((5, 70, 4), moved((90, 1, 1), [[0, -1, 0], [1, 0, 0], [0, 0, 1]])),
    ],
    ids=["cropped", "padded", "shifted a little", "ties", "turned"],
)
def test_another_extent(read, shape, affine):
    assert_placed_as_by_itk(read, noise(shape), affine)


@pytest.mark.parametrize("seed", range(8))
def test_any_spacing_and_angle(read, seed):
    random = np.random.default_rng(seed)
    affine = nib.affines.from_matvec(
        euler2mat(*random.normal(0, 0.3, 3)) * random.uniform(0.3, 3, 3), (-70, -19, 33)
    )
    voxels = np.pad(noise((20, 6, 5), seed), ((0, 60), (0, 3), (1, 2)))
    assert_placed_as_by_itk(read, voxels, affine)


def test_2d_crop(read):
    assert_placed_as_by_itk(read, noise((40, 5)), moved((60, 3, 0)), TRUTH[..., 0])


def test_flipped_prediction_needs_no_resampling(read):
    voxels = noise(TRUTH.shape)
    sent = nib.Nifti1Image(voxels, AFFINE).slicer[::-1].to_bytes()
    reading = read({"a.nii": sent}, {"a.nii": nifti(voxels, AFFINE)}, other_grid="resample")
    assert reading.problems == []
    assert np.array_equal(reading.sent["a"], voxels)


@pytest.mark.parametrize(
    ("other_grid", "shift", "words"),
    [("invalid", 0, "a.nii is 40×12×9, but this case is 130×12×9"), ("resample", 130, "a.nii lies outside")],
)
def test_other_grid_is_invalid_by_default_or_if_it_lies_elsewhere(read, other_grid, shift, words):
    sent = {"a.nii": nifti(TRUTH[:40], moved((shift, 0, 0)))}
    [problem] = read(sent, {"a.nii": nifti(TRUTH, AFFINE)}, other_grid=other_grid).problems
    assert problem.severity == "error"
    assert problem.message.startswith(words)


def test_huge_prediction_is_refused_from_its_header(read):
    data = by_itk("a.mha", itk_image(TRUTH, AFFINE))["a.mha"].replace(b"130 12 9", b"1000 1000 1000")
    [problem] = read({"a.mha": data}, {"a.nii": nifti(TRUTH, AFFINE)}, other_grid="resample").problems
    assert "is 1000×1000×1000, which is too large to be resampled" in problem.message
