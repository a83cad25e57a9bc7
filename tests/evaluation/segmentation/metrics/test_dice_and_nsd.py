"""Dice and NSD against `surface-distance`, published values and hand arithmetic."""

import json

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.segmentation.presets import AMOS_LABELS
from tests.evaluation.segmentation.metrics.examples import exactly, random_map, steps, styles, widths
from tests.support.data import real_data
from tests.support.files import nifti
from tests.support.scoring import reference, score

THREE = {1: "a", 2: "b", 3: "c"}


@pytest.mark.parametrize("threads", [1, 3])
def test_real_cases_match_the_recorded_values(threads):
    data = real_data("segmentation")
    expected = json.loads((data / "warped_expected.json").read_text())
    result = score(data / "warped", data / "truth", threads=threads)

    assert result.problems == []
    assert result.metrics == exactly({"dice": expected["dice"], "nsd": expected["nsd"]})
    assert [case.id for case in result.cases] == list(expected["cases"])
    for case in result.cases:
        wanted = expected["cases"][case.id]
        assert case.metrics == exactly({"dice": wanted["dice"], "nsd": wanted["nsd"]})
        for label, name in AMOS_LABELS.items():
            assert case.parts[name] == exactly(wanted["by_label"][str(label)])

    ct = [expected["cases"][case]["nsd"] for case in ("amos_0001", "amos_0013")]
    assert result.groups["modality"]["CT"]["nsd"] == exactly(np.mean(ct))
    assert result.groups["modality"]["MRI"]["nsd"] == exactly(expected["cases"]["amos_0540"]["nsd"])
    bladder = [expected["cases"][case]["by_label"]["14"]["dice"] for case in ("amos_0001", "amos_0013")]
    assert result.parts["bladder"]["dice"].model_dump() == exactly(
        {"mean": np.mean(bladder), "sd": np.std(bladder, ddof=1), "count": 2}
    )


@pytest.mark.parametrize(
    ("tolerance", "nsd"),
    [
        pytest.param(1, 0.8029277024, marks=pytest.mark.long),
        (2, 0.8908212557),
        pytest.param(3, 0.9298130670, marks=pytest.mark.long),
    ],
)
def test_real_model_output_with_a_wrong_spacing_uses_the_ground_truths(score_files, tolerance, nsd):
    data = real_data("segmentation")
    image = nib.load(data / "other/amos_0013_left_kidney.nii.gz")
    result = score_files(
        {"amos_0013.nii": nifti(np.asarray(image.dataobj) * 3, image.affine)},
        {"amos_0013.nii.gz": (data / "truth/amos_0013.nii.gz").read_bytes()},
        tolerance_mm={"left kidney": tolerance},
    )
    assert result.cases[0].parts["left kidney"] == exactly({"dice": 0.9178101738, "nsd": nsd})
    assert [problem.code for problem in result.problems] == ["affine-differs"]


@pytest.mark.parametrize("tolerance", [1, 3, 10])
def test_two_real_models_match_the_reference(score_files, tolerance):
    paths = [real_data(f"segmentation/other/small_ct_{model}_model.nii.gz") for model in ("full", "fast")]
    truth, prediction = (np.asarray(nib.load(path).dataobj) for path in paths)
    result = score_files(
        *({"ct.nii.gz": path.read_bytes()} for path in paths[::-1]),
        labels=AMOS_LABELS,
        tolerance_mm=tolerance,
    )
    for label, name in AMOS_LABELS.items():
        expected = reference(truth == label, prediction == label, (3, 3, 3), tolerance)
        assert result.cases[0].parts[name] == exactly(expected)


comparisons = given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(widths, st.integers(1, 14), st.integers(1, 9)),
    spacing=st.tuples(steps, steps, steps),
    tolerance=st.sampled_from([0.0, 1.0, 2.0, 5.0, 10.0, 100.0]) | st.floats(0, 40),
    kinds=st.tuples(styles, styles),
)


def assert_matches_reference(score_files, seed, shape, spacing, tolerance, kinds):
    rng = np.random.default_rng(seed)
    truth, prediction = (random_map(rng, shape, style) for style in kinds)
    affine = np.diag([*spacing, 1])
    files = ({"c.nii": nifti(voxels, affine)} for voxels in (prediction, truth))
    [case] = score_files(*files, labels=THREE, tolerance_mm=tolerance).cases
    for label, name in THREE.items():
        expected = reference(truth == label, prediction == label, np.float32(spacing), tolerance)
        assert case.parts[name] == exactly(expected)


@settings(max_examples=80)
@comparisons
def test_random_maps_match_the_reference(score_files, seed, shape, spacing, tolerance, kinds):
    assert_matches_reference(score_files, seed, shape, spacing, tolerance, kinds)


@pytest.mark.long
@settings(max_examples=10_000)
@comparisons
def test_many_random_maps_match_the_reference(score_files, seed, shape, spacing, tolerance, kinds):
    assert_matches_reference(score_files, seed, shape, spacing, tolerance, kinds)


def line(*labels, dtype=np.uint8):
    return nifti(np.array(labels, dtype).reshape(-1, 1, 1))


@pytest.mark.parametrize(("tolerance", "nsd"), [(0.999, 0), (1, 0.5), (1.999, 0.5), (2, 1)])
def test_tolerance_is_inclusive(score_files, tolerance, nsd):
    # Two voxels, one apart: each has four corners 1 mm from the other's, and four 2 mm from them.
    result = score_files({"c.nii": line(1, 0, 0)}, {"c.nii": line(0, 0, 1)}, tolerance_mm=tolerance)
    assert result.metrics == exactly({"dice": 0, "nsd": nsd})


def test_organ_in_one_map_scores_zero_and_in_neither_is_left_out(score_files):
    result = score_files({"c.nii": line(1, 0, 0, 3)}, {"c.nii": line(1, 0, 2, 0)}, labels=THREE | {4: "d"})
    assert result.cases[0].parts == {
        "a": {"dice": 1, "nsd": 1},
        "b": {"dice": 0, "nsd": 0},
        "c": {"dice": 0, "nsd": 0},
        "d": {"dice": None, "nsd": None},
    }
    assert result.metrics == exactly({"dice": 1 / 3, "nsd": 1 / 3})
    assert result.parts["d"]["dice"].model_dump() == {"mean": None, "sd": None, "count": 0}


def test_organs_are_averaged_within_a_case_first_and_an_empty_case_scores_one(score_files):
    result = score_files(
        {"empty.nii": line(0, 0, 0), "three.nii": line(1, 0, 0), "half.nii": line(1, 1, 1)},
        {"empty.nii": line(0, 0, 0), "three.nii": line(1, 2, 3), "half.nii": line(1, 0, 0)},
    )
    assert {case.id: case.metrics["dice"] for case in result.cases} == exactly(
        {"empty": 1, "three": 1 / 3, "half": 2 * 1 / (3 + 1)}
    )
    assert result.metrics["dice"] == exactly((1 + 1 / 3 + 1 / 2) / 3)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32])
@pytest.mark.parametrize("label", [16, 256, 257, -1, -255])
def test_undeclared_label_is_invalid_and_never_wraps_around(score_files, label, dtype):
    result = score_files({"c.nii": line(1, label, dtype=dtype)}, {"c.nii": line(1, 1)}, labels=AMOS_LABELS)
    assert not result.valid
    assert result.metrics == {"dice": None, "nsd": None}
    [problem] = result.problems
    assert problem.message.startswith(
        f"c.nii holds labels that this task does not have: {label}. Use 1 to 15, and 0 for background."
    )


def test_declared_label_300_is_scored_apart_from_44(score_files):
    labels = {44: "low", 300: "high"}
    truth = {"c.nii": line(300, 300, 300, 44, dtype=np.uint16)}
    [case] = score_files({"c.nii": line(300, 44, 44, 44, dtype=np.int32)}, truth, labels=labels).cases
    assert {name: part["dice"] for name, part in case.parts.items()} == {"low": 0.5, "high": 0.5}

    between = score_files({"c.nii": line(45, 0, 0, 0)}, truth, labels=labels)
    assert "does not have: 45. Use 44, 300," in between.problems[0].message


def test_a_larger_case_leaves_nothing_in_the_buffers_of_the_next(score_files):
    rng = np.random.default_rng(1)
    shapes = {"a": (130, 20, 9), "b": (7, 5, 3), "c": (200, 30, 12)}
    maps = {case: [random_map(rng, shape, "noise") for _ in "tp"] for case, shape in shapes.items()}
    result = score_files(*({f"{case}.nii": nifti(pair[i]) for case, pair in maps.items()} for i in (1, 0)))
    for case in result.cases:
        truth, prediction = maps[case.id]
        assert case.parts["1"] == exactly(reference(truth == 1, prediction == 1, (1, 1, 1), 1))
