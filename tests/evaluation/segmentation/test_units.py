"""A header may count in metres, millimetres or microns. The score is that of the same grid in millimetres."""

import itertools

import nibabel as nib
import numpy as np
import pytest

from evaluation.common.grids import Grid
from evaluation.intake import open_bundle
from evaluation.intake.imaging.nifti import open_volume
from evaluation.pipeline import scoring
from evaluation.segmentation.files.scans import grey_slices
from tests.evaluation.segmentation.test_real_files import AFFINE, ORGANS, SENT, TRUTH, assert_scored_as
from tests.support.files import nifti, patched
from tests.support.scoring import reference, rubric_of, score

PER_MILLIMETRE = {"meter": 0.001, "mm": 1, "micron": 1000}
TURNS = {"flipped": [[0, -1], [1, 1], [2, 1]], "permuted": [[2, 1], [0, -1], [1, -1]]}


def saved(voxels, unit, *, declared=None, turn=None, affine=AFFINE):
    """Write a volume whose numbers are in `unit`, and whose header says so unless `declared` differs."""
    image = nib.Nifti1Image(voxels, np.diag([*[PER_MILLIMETRE[unit]] * 3, 1]) @ affine)
    image = image.as_reoriented(TURNS[turn]) if turn else image
    image.header.set_xyzt_units(declared or unit, "sec")
    return image.to_bytes()


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize(("true_unit", "unit"), list(itertools.product(PER_MILLIMETRE, repeat=2)))
def test_turned_prediction_is_reordered_in_any_two_units(score_files, true_unit, unit, turn):
    result = score_files(
        {"a.nii": saved(SENT, unit, turn=turn)}, {"a.nii": saved(TRUTH, true_unit)}, labels=ORGANS
    )
    assert_scored_as(result)


@pytest.mark.parametrize("declared", ["unknown", "mm"])
@pytest.mark.parametrize("unit", ["meter", "micron"])
def test_prediction_that_copied_the_numbers_without_their_unit_is_reordered(score_files, unit, declared):
    sent = saved(SENT, unit, declared=declared, turn="flipped")
    assert_scored_as(score_files({"a.nii": sent}, {"a.nii": saved(TRUTH, unit)}, labels=ORGANS))


def test_qform_has_the_unit_too(score_files):
    sent = patched(saved(SENT, "meter", turn="flipped"), qform_code=1, sform_code=0)
    assert_scored_as(score_files({"a.nii": sent}, {"a.nii": saved(TRUTH, "mm")}, labels=ORGANS))


@pytest.mark.parametrize("unit", PER_MILLIMETRE)
@pytest.mark.parametrize("step_mm", [1, 0.5, 0.002])
def test_surface_at_exactly_the_tolerance_counts_in_any_unit(score_files, unit, step_mm):
    affine = np.diag([step_mm, step_mm, step_mm, 1])
    truth = np.pad(np.ones((4, 4, 4), np.uint8), 4)
    sent = np.roll(truth, 2, axis=0)
    files = ({"a.nii": saved(voxels, unit, affine=affine)} for voxels in (sent, truth))
    expected = reference(truth == 1, sent == 1, [step_mm] * 3, 1)
    assert score_files(*files).metrics == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("unit", ["meter", "micron"])
def test_manifest_and_sample_are_in_millimetres(folder, tmp_path, unit):
    truth = folder({"a.nii": saved(TRUTH, unit)})
    verifier, settings = scoring.verifier_of(rubric := rubric_of(truth))
    assert np.allclose(rubric.manifest.cases[0].details["affine"], AFFINE)
    assert [warning.code for warning in rubric.warnings] == ["units"]
    verifier.write_sample(rubric.manifest, settings, tmp_path)
    assert score(tmp_path, truth, pictures=0).problems == []


def test_scan_in_another_unit_lies_under_its_label_map(folder):
    scan = {"plain.nii": nifti(TRUTH, AFFINE), "turned.nii": saved(TRUTH, "micron", turn="permuted")}
    with open_bundle(folder(scan)) as files:
        with open_volume(files, "plain.nii") as volume:
            grid = Grid(volume.header.shape, volume.header.spacing_mm, volume.header.affine)
        slices = grey_slices(files, "turned.nii", grid, (10, 15, 3))
    for found, expected in zip(slices, (TRUTH[10], TRUTH[:, 15], TRUTH[..., 3]), strict=True):
        assert np.array_equal(found > 0, expected > 0)
