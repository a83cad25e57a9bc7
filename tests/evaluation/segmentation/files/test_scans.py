"""Scans in every format, as the background of the pictures."""

import numpy as np
import pytest
import SimpleITK

from evaluation.common.grids import Grid
from evaluation.intake import open_bundle
from evaluation.segmentation.files.scans import check_scans, grey_slices
from evaluation.segmentation.visualization.planes import planes_of
from tests.support.label_maps import by_itk, itk_image, picture

AFFINE = np.diag([2.0, 4, 6, 1])
PHOTO = np.kron(np.uint8([[10, 90, 200], [250, 40, 130]]), np.ones((16, 16), np.uint8))
MASKS = {"a_mask.png": picture(PHOTO > 100)}


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd"])
def test_turned_ct_is_shown_in_the_soft_tissue_window(folder, name):
    ct = np.random.default_rng(0).choice(np.int16([-1000, 240]), (7, 6, 5))
    turned = SimpleITK.DICOMOrient(itk_image(ct, AFFINE), "PIL")
    with open_bundle(folder(by_itk(name, turned))) as files:
        slices = grey_slices(files, name, Grid(ct.shape, (2, 4, 6), AFFINE), (1, 2, 3))
    for found, values in zip(slices, (ct[1], ct[:, 2], ct[..., 3]), strict=True):
        assert np.allclose(found, np.where(values > 0, 255, 0), atol=1)


@pytest.mark.parametrize(("name", "file_format"), [("a.png", "PNG"), ("a.jpg", "JPEG")])
def test_photograph_is_shown_upright_and_as_it_is(read, folder, name, file_format):
    grid = Grid.of(read(MASKS, MASKS).manifest.cases[0])
    with open_bundle(folder({name: picture(PHOTO, "RGB", format=file_format)})) as files:
        slices = grey_slices(files, name, grid, (0, 0, 0))
    [plane] = planes_of(grid)
    assert np.allclose(plane.upright(slices[plane.axis]), PHOTO, atol=1)
    assert (plane.caption(0, grid), plane.letters) == ("Image", "")


def test_missing_and_unfitting_photographs_are_pointed_out(read, folder):
    masks = MASKS | {"b_mask.png": MASKS["a_mask.png"]}
    cases, files = read(masks, masks).manifest.cases, {"a": "a_mask.png", "b": "b_mask.png"}
    with open_bundle(folder(masks)) as truth:
        assert check_scans(truth, files, cases) == []
    with open_bundle(folder(masks | {"a.jpg": picture(PHOTO[1:], format="JPEG")})) as truth:
        unfit, missing = check_scans(truth, files, cases)
    assert unfit.message.startswith("a.jpg is 48×31, but its label map is 48×32.")
    assert missing.message.endswith("such as images/b.png.")
