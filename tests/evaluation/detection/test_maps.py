"""Detection maps are scored as picai_eval scores them."""

import itertools
import json

import nibabel as nib
import numpy as np
import pytest

from tests.evaluation.detection.picai_values import RECORDED, SEEDS, random_task
from tests.evaluation.detection.support import totals
from tests.support.data import real_data
from tests.support.files import nifti
from tests.support.label_maps import by_itk, itk_image
from tests.support.scoring import score

AFFINE = np.diag([1.0, 1, 2, 1])


def volume(*blocks):
    voxels = np.zeros((40, 40, 20), np.float32)
    for where, value in blocks:
        voxels[where] = value
    return voxels


at = np.s_
MASK = volume((at[4:12, 4:12, 4:8], 1), (at[24:28, 24:28, 4:8], 1), (at[32:34, 4:6, 14:16], 1))
MAP = volume(
    (at[6:14, 4:12, 4:8], 0.9),
    (at[14, 12, 8], 0.9),
    (at[20:23, 32:35, 14:16], 0.7),
    (at[32:34, 4:6, 14], 0.4),
)
TRUTH = {
    f"{case}_label.nii": nifti(mask.astype(np.uint8), AFFINE)
    for case, mask in {"v": MASK, "blob": volume(), "empty": volume()}.items()
}
OTHERS = {"blob.nii": nifti(volume((at[1:3, 1:3, 1:3], 0.8)), AFFINE), "empty.nii": nifti(volume(), AFFINE)}
KNOWN = {"ap_auroc": 0.75, "ap": 0.5, "auroc": 1}


def test_the_known_example(tasks):
    result = tasks.score({"v.nii": nifti(MAP, AFFINE), **OTHERS}, TRUTH, preset="picai")
    assert result.metrics == pytest.approx(KNOWN, abs=1e-15)
    assert totals(result) == {"found": 2, "missed": 1, "false_positives": 2, "repeats": 0}
    precision_recall, roc = result.charts
    expected = [(0.333333, 1), (0.333333, 0.5), (0.333333, 0.333333), (0.666667, 0.5)]
    assert precision_recall.lines == {"Lesions": expected}
    assert roc.lines == {"Cases": [(0, 0), (0, 1), (0.5, 1), (1, 1)]}


def test_picai_evals_own_cases_as_they_stand():
    folder = real_data("challenges/picai")
    result = score(folder, folder, kind="detection", preset="picai")
    assert result.metrics == pytest.approx(
        {"ap_auroc": 0.513888889, "ap": 0.277777778, "auroc": 0.75}, abs=1e-9
    )
    assert [case.id for case in result.cases] == [f"case-{number}" for number in range(10)]


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_axes_are_flipped_and_permuted_as_the_header_declares(tasks, axes):
    for flips in ((-1, 1, 1), (1, -1, -1)):
        image = nib.Nifti1Image(MAP, AFFINE).as_reoriented(np.column_stack([axes, flips]))
        result = tasks.score({"v.nii": image.to_bytes(), **OTHERS}, TRUTH)
        assert (result.metrics, result.problems) == (pytest.approx(KNOWN), [])


@pytest.mark.parametrize("name", ["v_detection_map.mha", "V.nrrd", "v.mhd", "v/cspca_detection_map.nii.gz"])
def test_other_formats_and_names(tasks, name):
    folder, _, basename = name.rpartition("/")
    files = by_itk(basename, itk_image(MAP.astype(np.float64), AFFINE))
    sent = {f"{folder or '.'}/{each}": data for each, data in files.items()}
    assert tasks.score(sent | OTHERS, TRUTH).metrics == pytest.approx(KNOWN)


def test_integers_are_scaled_as_the_header_declares(tasks):
    image = nib.Nifti1Image(
        (MAP * 10).round().astype(">i2"), AFFINE, nib.Nifti1Header(endianness=">"), dtype=">i2"
    )
    image.header.set_slope_inter(0.1, 0)
    assert tasks.score({"v.nii": image.to_bytes(), **OTHERS}, TRUTH).metrics == pytest.approx(KNOWN)


def test_a_map_without_the_scans_orientation_gets_a_warning(tasks):
    result = tasks.score({"v.nii": nifti(MAP, np.diag([-1, -1, 2, 1])), **OTHERS}, TRUTH)
    assert "it is LPS, the scan RAS" in result.problems[0].message


@pytest.mark.parametrize("seed", SEEDS)
def test_the_score_and_its_draws_equal_picai_eval_on_resampled_cases(tasks, seed):
    cases, counts = random_task(seed)
    drawn = tasks.in_draws(
        {f"{number}.nii": nifti(scores) for number, (_, scores) in enumerate(cases)},
        {f"{number}.nii": nifti(mask) for number, (mask, _) in enumerate(cases)},
        counts,
    )
    values = np.transpose([drawn[name] for name in ("ap_auroc", "ap", "auroc")])
    np.testing.assert_allclose(values, json.loads(RECORDED.read_text())[seed], atol=1e-12, rtol=0)


def test_an_iou_of_exactly_the_threshold_matches_and_a_second_candidate_is_dropped(tasks):
    truth = TRUTH | {"v_label.nii": nifti(volume((at[:10, 0, 0], 1)), AFFINE)}
    sent = OTHERS | {"v.nii": nifti(volume((at[0, 0, 0], 0.9), (at[5:7, 0, 0], 0.1)), AFFINE)}
    result = tasks.score(sent, truth)
    assert totals(result) == {"found": 1, "missed": 0, "false_positives": 1, "repeats": 1}
    assert result.metrics["ap"] == 0.5


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        (volume((at[0, 0, 0], np.nan)), "v.nii has voxels that are NaN or infinite"),
        (volume((at[0, 0, 0], -0.5)), "v.nii has negative values, down to -0.5"),
        (volume((at[0, 0, :3], [0.1, 0.2, 0.3])), "3 different scores in 1 blob, so it looks like a softmax"),
        (volume((at[::2, ::2, ::2], 0.5)), "has 4,000 separate blobs, over the limit of 1,000"),
        (MAP[:39], "v.nii is 39×40×20, but this case is 40×40×20"),
    ],
)
def test_a_faulty_map_is_told_the_cause(tasks, voxels, message):
    assert message in tasks.error({"v.nii": nifti(voxels, AFFINE), **OTHERS}, TRUTH)


def test_missing_unknown_and_repeated_cases_are_named(tasks):
    data = nifti(MAP, AFFINE)
    missing, unknown = tasks.score({"w.nii": data, **OTHERS}, TRUTH).problems
    assert "has no detection map for v." in missing.message
    assert "named after no case, and are ignored: w.nii" in unknown.message
    assert "several detection maps: a/v.nii, v.nii" in tasks.error(
        {"v.nii": data, "a/v.nii": data} | OTHERS, TRUTH
    )


def test_a_split_needs_cases_with_and_without_lesions(tasks):
    message = tasks.refusal(
        TRUTH | {"splits.csv": "id,split\nv,public\nblob,private\nempty_label.nii,private"}
    )
    assert "The private split has no case with a lesion" in message
    assert "The public split has no case without a lesion" in message


def test_a_detection_map_is_no_ground_truth_unless_its_case_is_excluded(tasks):
    truth = TRUTH | {"w_label.nii": nifti(MAP, AFFINE)}
    assert "w_label.nii has fractions" in tasks.refusal(truth)
    result = tasks.score({"v.nii": nifti(MAP, AFFINE), **OTHERS}, truth, exclude=["w"])
    assert result.metrics == pytest.approx(KNOWN)


@pytest.mark.parametrize("suffix", ["_label", ""])
def test_a_mask_in_a_shared_folder_does_not_stand_in_for_a_missing_map(tasks, suffix):
    folder = {name.replace("_label", suffix): content for name, content in TRUTH.items()}
    folder |= {name.replace(".nii", "_detection_map.nii"): content for name, content in OTHERS.items()}
    assert "has no detection map for v." in tasks.error(folder, folder)


def test_a_map_with_channels_is_not_called_a_label_map(tasks):
    message = tasks.error({"v.nii": nifti(np.stack([MAP, MAP], axis=3), AFFINE), **OTHERS}, TRUTH)
    assert message.startswith("v.nii is not a 2D or 3D image with one value per voxel. Remove its axis")


def test_a_scan_is_not_taken_for_a_mask(tasks):
    scan = np.arange(32_000, dtype=np.int16).reshape(MASK.shape)
    truth = {"v.nii": TRUTH["v_label.nii"], "v_0000.nii": nifti(scan, AFFINE)}
    assert "v_0000.nii has 31,999 different values, so it looks like a scan" in tasks.refusal(truth)
