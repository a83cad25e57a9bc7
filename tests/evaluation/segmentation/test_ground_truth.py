"""The ground truth and the settings: labels, tolerances, groups, splits, missing and excluded cases."""

import json

import nibabel as nib
import numpy as np
import pytest

from evaluation.contract import BadTruth
from evaluation.pipeline import scoring
from evaluation.pipeline.kinds import BadSettings
from tests.support.data import real_data
from tests.support.files import nifti, patched, zipped
from tests.support.scoring import rubric_of, score


def line(*labels):
    return nifti(np.array(labels, np.uint16).reshape(-1, 1, 1))


FULL, HALF, NONE = line(1, 1, 1), line(1, 0, 0), line(0, 0, 0)  # Dice 1, 0.5 and 0 against FULL.
TRUTH = {"a.nii": FULL, "b.nii": FULL, "c.nii": FULL}
SENT = {"a.nii": FULL, "b.nii": HALF, "c.nii": NONE}


def organs(rubric):
    return [tuple(organ.values()) for organ in rubric.manifest.details["organs"]]


def test_missing_case_is_invalid_and_named(score_files):
    [problem] = score_files({"a.nii": FULL}, TRUTH).problems
    assert (problem.severity, problem.code) == ("error", "missing-cases")
    assert problem.message.startswith("No label map for 2 cases: b, c.")


def test_missing_case_scores_zero_if_so_set_even_where_the_ground_truth_is_empty(score_files):
    result = score_files({"a.nii": FULL}, TRUTH | {"c.nii": NONE}, missing="zero")
    assert result.metrics == {"dice": 1 / 3, "nsd": 1 / 3}
    assert result.parts["1"]["dice"].model_dump() == {"mean": 0.5, "sd": 0.5**0.5, "count": 2}
    assert [(p.severity, p.code) for p in result.problems] == [("warning", "missing-cases")]
    assert not score_files({"other.nii": FULL}, TRUTH, missing="zero").valid


def test_case_that_the_ground_truth_lacks_is_ignored_with_a_warning(score_files):
    result = score_files(SENT | {"z.nii": b"not even NIfTI"}, TRUTH)
    assert result.metrics["dice"] == 0.5
    assert [(p.severity, p.code) for p in result.problems] == [("warning", "unknown-case")]


def test_case_whose_own_id_ends_in_0000_keeps_it(score_files):
    result = score_files({"c_0000.nii": HALF, "c.nii": FULL}, {"c_0000.nii": FULL, "c.nii": FULL})
    assert {case.id: case.metrics["dice"] for case in result.cases} == {"c": 1, "c_0000": 0.5}


@pytest.mark.parametrize("sent", [SENT, {"a.nii": FULL, "b.nii": HALF}])
def test_excluded_case_is_not_read_on_either_side(score_files, sent):
    result = score_files(sent, TRUTH | {"c.nii": b"broken"}, exclude=["C.nii.gz"])
    assert (result.metrics["dice"], result.problems) == (0.75, [])
    assert result.provenance.settings["exclude"] == ["c"]


@pytest.mark.parametrize(
    "table",
    [
        b"id,split\na,public\nb,public\nc,private\n",
        "Splits of 2026\r\n\r\nSplit;ID\r\nPublic;A.nii.gz\r\n;\r\npublic ; b\r\nPRIVATE;c".encode("utf-16"),
        "\ufeffid\tsplit\tnote\na\tpublic\tcafé\nb\tpublic\nc\tprivate\n".encode(),
    ],
)
def test_each_split_has_its_own_result(score_files, table):
    truth = TRUTH | {"splits.csv": table}
    scores = {split: score_files(SENT, truth, split=split) for split in ("public", "private", "all")}
    assert {split: r.metrics["dice"] for split, r in scores.items()} == {
        "public": 0.75,
        "private": 0,
        "all": 0.5,
    }
    assert [case.id for case in scores["public"].cases] == ["a", "b"]


@pytest.mark.parametrize(
    "labels", [{"0": "background", "1": "x", "7": "y"}, {"background": 0, "y": 7, "x": "1"}]
)
def test_dataset_json_supplies_the_labels_unless_the_settings_do(folder, labels):
    truth = folder(TRUTH | {"dataset.json": json.dumps({"labels": labels}).encode("utf-8-sig")})
    assert organs(rubric_of(truth)) == [(1, "x", 1), (7, "y", 1)]
    assert organs(rubric_of(truth, labels={1: "mine"})) == [(1, "mine", 1)]


def test_real_dataset_json(folder):
    document = real_data("segmentation/other/dataset.json").read_bytes()
    assert organs(rubric_of(folder(TRUTH | {"dataset.json": document})))[8] == (9, "postcava", 1)


def test_tolerance_by_organ_name_or_label(folder):
    tolerances = {"X": 2, "3": 0.5, "default": 4}
    rubric = rubric_of(folder(TRUTH), labels={1: "x", 2: "y", 3: "z"}, tolerance_mm=tolerances)
    assert organs(rubric) == [(1, "x", 2), (2, "y", 4), (3, "z", 0.5)]


def test_amos_ids_up_to_500_are_ct_and_other_ids_have_no_modality(folder):
    rubric = rubric_of(folder({f"{case}.nii": FULL for case in ("amos_0500", "amos_0501", "kits_0001")}))
    assert [case.groups for case in rubric.manifest.cases] == [{"modality": "CT"}, {"modality": "MRI"}, {}]


def test_channel_suffix_on_every_ground_truth_file_is_no_part_of_the_ids(score_files):
    result = score_files({"amos_0540.nii": HALF}, {"amos_0540_0000.nii": FULL})
    assert (result.cases[0].id, result.groups["modality"]["MRI"]["dice"]) == ("amos_0540", 0.5)


def test_scans_are_no_cases(folder):
    rubric = rubric_of(folder({"amos/labelsVa/a.nii": FULL, "amos/imagesVa/a.nii": b"scan"}))
    assert [case.id for case in rubric.manifest.cases] == ["a"]


def test_spacing_in_microns_is_converted(folder):
    rubric = rubric_of(folder({"a.nii": patched(FULL, xyzt_units=3)}))
    assert rubric.manifest.cases[0].details["spacing_mm"] == [0.001] * 3
    assert [warning.code for warning in rubric.warnings] == ["units"]


def test_organizer_is_warned_of_an_empty_case_and_of_two_spacings(folder):
    rubric = rubric_of(folder({"a.nii": NONE, "b.nii": patched(FULL, pixdim=[1, 2, 1, 1, 1, 1, 1, 1])}))
    assert {(w.case, w.code) for w in rubric.warnings} == {("a", "empty-case"), ("b", "spacing-differs")}


@pytest.mark.parametrize(
    ("files", "values", "words"),
    [
        (
            {"a.nii": line(99, 0, 0)},
            {"labels": {1: "x"}},
            "a.nii holds labels that this task does not have: 99",
        ),
        ({"a.nii": FULL[:-1]}, {}, "a.nii is cut off"),
        (
            {"a.nii": patched(FULL, pixdim=[1, 0, 1, 1, 1, 1, 1, 1])},
            {},
            "has the invalid voxel spacing 0×1×1 mm",
        ),
        ({"more/A.nii.gz": FULL}, {}, "2 files are for the case a"),
        ({"dataset.json": b"[]"}, {}, 'has no "labels"'),
        ({"dataset.json": b'{"labels": {"whole": [1, "two"]}}'}, {}, "one label or a list of labels"),
        ({"dataset.json": b'{"labels": {"x": 1, "ignore": 1}}'}, {}, "ignore label 1 is also among"),
        ({"dataset.json": b'{"labels": {"x": 1, "x": 2}}'}, {}, "the key 'x' a second value"),
        ({"dataset.json": b'{"labels": {"1": "x", "2": "X"}}'}, {}, "the same name"),
        ({"dataset.json": b"[" * 100_000}, {}, "nested more than 64 levels"),
        ({"splits.csv": b"id,split\na,public\n"}, {}, "has no row for b, c"),
        ({"splits.csv": b"id,split\nz,public\n"}, {}, "line 2 names 'z'"),
        ({"splits.csv": b"id,split\na,test\n"}, {}, "line 2 has the split 'test'"),
        ({"splits.csv": b"id,split\na,public\na,private\n"}, {}, "line 3 puts a in a second split"),
        ({"splits.csv": b"a,public\n"}, {}, "needs a header row with the columns id, split"),
        ({}, {"exclude": ["typo"]}, "exclude names typo"),
        ({}, {"exclude": ["a", "b", "c"]}, "leaves nothing to score"),
        ({}, {"tolerance_mm": {"livre": 2}}, "names 'livre'"),
    ],
)
def test_bad_ground_truth_is_refused_with_the_cause(folder, files, values, words):
    with pytest.raises(BadTruth, match=words):
        rubric_of(folder(TRUTH | files), **values)
    with pytest.raises(BadTruth, match=words):
        score(folder(SENT), folder(TRUTH | files), **values)


@pytest.mark.parametrize("case_id", ["x" * 1_000, "肝" * 83])
def test_a_case_id_that_no_file_name_can_hold_is_refused(tmp_path, case_id):
    (truth := tmp_path / "truth.zip").write_bytes(zipped({f"{case_id}.nii": FULL}))
    with pytest.raises(BadTruth, match="too long for a prediction's file name"):
        rubric_of(truth)


@pytest.mark.parametrize(
    "values",
    [{"tolerance": 2}, {"tolerance_mm": -1}, {"tolerance_mm": True}, {"labels": {}}, {"labels": {0: "air"}}],
)
def test_wrong_settings_are_refused(folder, values):
    with pytest.raises(BadSettings, match=next(iter(values))):
        rubric_of(folder(TRUTH), **values)


@pytest.mark.parametrize("labels", [None, {1: "x", 300: "y"}])
def test_sample_is_valid_without_a_warning(folder, tmp_path, labels):
    affine = np.array([[0, -2, 0, 5], [0.7, 0, 0, 9], [0, 0, 3, -4], [0, 0, 0, 1]])
    solid = nifti(np.ones((40, 9, 8), np.uint8), affine)
    truth = folder({"a.nii": solid, "b.nii": patched(solid, sform_code=0, qform_code=0), "c.nii": FULL})
    verifier, settings = scoring.verifier_of(rubric := rubric_of(truth, labels=labels))
    verifier.write_sample(rubric.manifest, settings, tmp_path)
    result = score(tmp_path, truth, labels=labels)
    assert (result.valid, result.problems) == (True, [])
    assert np.allclose(nib.load(tmp_path / "a.nii.gz").affine, affine)
