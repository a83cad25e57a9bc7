"""The files that the image browser gets, as nibabel reads them."""

import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform

from evaluation.contract import ImageGrid, NoImage
from evaluation.intake import open_bundle
from evaluation.pipeline import case_images
from tests.support.files import nifti, write_folder
from tests.support.label_maps import by_itk, itk_image, picture
from tests.support.scoring import rubric_of

AFFINE = np.array([[-0.5, 0, 0, 30], [0, 0.75, 0, -20], [0, 0, 3, 7], [0, 0, 0, 1]])
RANDOM = np.random.default_rng(0)
SHAPE = (70, 5, 3)  # A row is longer than one block of the sparse label map.
TRUTH, PREDICTION = RANDOM.choice([0, 0, 1, 300], (2, *SHAPE)).astype(np.uint16)
SCAN = RANDOM.integers(-1000, 1000, SHAPE).astype(np.int16)


def turned(voxels, codes):
    image = nib.Nifti1Image(voxels, AFFINE)
    return image.as_reoriented(ornt_transform(io_orientation(AFFINE), axcodes2ornt(codes)))


def saved(name, voxels, codes):
    image = turned(voxels, codes)
    if name.endswith(".nii"):
        return {name: image.to_bytes()}
    return by_itk(name, itk_image(np.asarray(image.dataobj), image.affine))


@pytest.fixture
def prepare(tmp_path):
    def prepare(layer, truth, sent=None, **settings):
        source = folder = write_folder(tmp_path / "truth", truth)
        if sent:
            source = write_folder(tmp_path / "sent", sent)
        with open_bundle(source) as files:
            case_images.write_image(rubric_of(folder, **settings), files, "a", layer, tmp_path / "out.nii.gz")
        return nib.load(tmp_path / "out.nii.gz")

    return prepare


@pytest.mark.parametrize(
    ("name", "codes"), [("a.nii", "LAS"), ("a_seg.nii", "SRP"), ("a.mha", "PIL"), ("a.nrrd", "RAI")]
)
def test_a_prediction_in_any_format_and_axis_order_lies_on_the_ground_truths_grid(prepare, name, codes):
    image = prepare("prediction", {"a.nii": nifti(TRUTH, AFFINE)}, saved(name, PREDICTION, codes))
    assert np.array_equal(image.dataobj, PREDICTION)
    assert np.array_equal(image.affine, AFFINE)


def test_a_prediction_with_another_header_is_shown_voxel_for_voxel_as_it_is_scored(prepare):
    image = prepare("prediction", {"a.nii": nifti(TRUTH, AFFINE)}, {"a.nii": nifti(PREDICTION)})
    assert np.array_equal(image.dataobj, PREDICTION)
    assert np.array_equal(image.affine, AFFINE)


def test_a_finer_prediction_is_shown_as_it_is_resampled(prepare):
    finer = AFFINE @ np.array([[1 / 3, 0, 0, -1 / 3], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    sent = {"a.nii": nifti(PREDICTION.repeat(3, axis=0), finer)}
    image = prepare("prediction", {"a.nii": nifti(TRUTH, AFFINE)}, sent, other_grid="resample")
    assert np.array_equal(image.dataobj, PREDICTION)


def test_a_prediction_does_not_show_where_the_ground_truth_is_ignored(prepare):
    truth, everywhere = {"a.nii": nifti(TRUTH, AFFINE)}, np.ones(SHAPE, np.uint8)
    image = prepare("prediction", truth, {"a.nii": nifti(everywhere, AFFINE)}, ignore_label=300)
    assert np.array_equal(image.dataobj, everywhere)
    assert np.array_equal(prepare("truth", truth, ignore_label=300).dataobj, TRUTH)


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<i4", "<f8"])
def test_a_scan_keeps_its_values_and_loses_its_headers_text(prepare, tmp_path, dtype):
    source = turned(SCAN, "PSR")
    header = nib.Nifti1Header(endianness=dtype[0])
    scan = nib.Nifti1Image(np.asarray(source.dataobj).astype(dtype), source.affine, header, dtype=dtype)
    scan.header.set_slope_inter(2, -24)
    for field in ("descrip", "aux_file", "db_name", "intent_name"):
        scan.header[field] = b"PATIENT"
    scan.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"PATIENT"))
    assert scan.to_bytes().count(b"PATIENT") == 5
    image = prepare("scan", {"labels/a.nii": nifti(TRUTH, AFFINE), "images/a.nii": scan.to_bytes()})
    assert np.array_equal(image.dataobj, 2 * SCAN - 24)
    assert image.get_data_dtype() == (np.int16 if "i2" in dtype else np.float32)
    assert b"PATIENT" not in gzip.decompress((tmp_path / "out.nii.gz").read_bytes())


def test_a_picture_has_its_columns_along_x(prepare):
    mask = np.uint8([[0, 255, 255], [0, 0, 255]])
    truth = {"masks/a.png": picture(mask), "images/a.png": picture(mask // 5)}
    assert np.array_equal(prepare("truth", truth).dataobj[..., 0], [[0, 0], [1, 0], [1, 1]])
    assert np.array_equal(prepare("scan", truth).dataobj[..., 0], [[0, 0], [51, 0], [51, 51]])


def test_what_a_case_lacks_is_said_without_naming_a_file(prepare):
    truth = {"labels/a.nii": nifti(TRUTH, AFFINE), "labels/b.nii": nifti(TRUTH, AFFINE)}
    with pytest.raises(NoImage, match=r"^The submission has no prediction for this case\.$"):
        prepare("prediction", truth, {"b.nii": nifti(TRUTH, AFFINE)}, missing="zero")
    with pytest.raises(NoImage, match=r"^The organizers supplied no scan of this case\.$"):
        prepare("scan", truth)
    with pytest.raises(NoImage, match=r"^The organizers' scan of this case could not be used\.$"):
        prepare("scan", truth | {"images/a.nii": nifti(SCAN[1:], AFFINE)})


def test_the_largest_case_that_fits_a_browser():
    shapes = [(2048, 2048, 1), (2049, 8, 1), (1000, 1000, 200), (1000, 1000, 201)]
    fits = [case_images.fits_browser(ImageGrid(shape, (1, 1, 1))) for shape in shapes]
    assert fits == [True, False, True, False]
