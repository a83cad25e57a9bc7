"""Which file is scored for which case."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.contract import BadTruth
from tests.evaluation.segmentation.test_ground_truth import FULL, HALF, NONE
from tests.support.scoring import rubric_of

TRUTH = {"case_1.nii": FULL, "case_10.nii": FULL}
NESTED_IDS = {"a.nii": FULL, "a_1.nii": FULL}


def dice(result):
    return {case.id: case.metrics["dice"] for case in result.cases}


def codes(result):
    return [(problem.severity, problem.code) for problem in result.problems]


@pytest.mark.parametrize(
    "layout",
    [
        "{0}/{0}_seg.nii.gz",
        "out/{0}/{0}_trans.nii.gz",
        "{0}_seg.nii.gz",
        "{0}_fold_0.v2-final.nii",
        "{0}_0000/{0}_0000_seg.nii.gz",
        "{0}/segmentation.nii.gz",
        "{0}/predictions/mask.nii",
        "{0}/prediction_{0}.nii",
    ],
)
def test_postfix_or_folder_names_the_case(score_files, layout):
    sent = {layout.format("case_1"): FULL, layout.format("CASE_10"): HALF}
    result = score_files(sent, TRUTH)
    assert (dice(result), result.problems) == ({"case_1": 1, "case_10": 0.5}, [])
    alone = score_files({layout.format("a"): HALF}, {"a.nii": FULL})
    assert (dice(alone), alone.problems) == ({"a": 0.5}, [])


@pytest.mark.parametrize(
    "sent",
    [
        {"case_1_seg.nii": FULL, "case_1_prob.nii": HALF},
        {"case_1/liver.nii": FULL, "case_1/spleen.nii": HALF},
        {"case_1/case_1_seg.nii": FULL, "case_1/uncertainty.nii": HALF},
        {"fold0/case_1/seg.nii": FULL, "fold1/case_1/seg.nii": HALF},
    ],
    ids="+".join,
)
def test_two_label_maps_for_one_case_are_refused_by_name(score_files, sent):
    result = score_files(sent | {"case_10.nii": FULL}, TRUTH)
    assert codes(result) == [("error", "duplicate-case")]
    assert all(name in result.problems[0].message for name in sent)


def test_file_with_exactly_the_cases_name_is_scored_and_the_other_is_named(score_files):
    result = score_files({"case_1.nii": HALF, "case_1_raw.nii": NONE, "case_10.nii": FULL}, TRUTH)
    assert (dice(result), codes(result)) == ({"case_1": 0.5, "case_10": 1}, [("warning", "unknown-case")])
    assert "case_1_raw.nii" in result.problems[0].message


def test_scans_and_logs_beside_the_predictions_are_no_label_maps(score_files):
    sent = {"images/a_0000.nii": b"scan", "images/a_0001.nii": b"scan", "a/log.txt.gz": b"log"}
    assert dice(score_files(sent | {"a/a_seg.nii": HALF}, {"a.nii": FULL})) == {"a": 0.5}


@pytest.mark.parametrize("missing", ["invalid", "zero"])
@pytest.mark.parametrize(
    ("sent", "truth", "words"),
    [
        (["a_pred.nii", "a_1_pred.nii"], NESTED_IDS, "a_1_pred.nii could be for any of the cases a, a_1."),
        (["a/a_1.nii", "a_1/a_1_1.nii"], NESTED_IDS, "a/a_1.nii could be for any of the cases a, a_1."),
        (["case_1/case_10_seg.nii", "case_10/case_10_seg.nii"], TRUTH, "case_1/case_10_seg.nii could be"),
    ],
)
def test_file_that_fits_two_cases_is_refused(score_files, sent, truth, words, missing):
    result = score_files(dict.fromkeys(sent, FULL), truth, missing=missing)
    assert codes(result) == [("error", "ambiguous-case")]
    assert result.problems[0].message.startswith(words)


def test_folders_tell_apart_ids_that_begin_alike(score_files):
    result = score_files({"a/a_seg.nii": HALF, "a_1/a_1_seg.nii": FULL}, NESTED_IDS)
    assert (dice(result), result.problems) == ({"a": 0.5, "a_1": 1}, [])


def test_excluded_case_does_not_stand_in_for_one_whose_id_it_begins_with(score_files):
    result = score_files({"a_1.nii": FULL}, NESTED_IDS, exclude=["a_1"])
    assert codes(result) == [("error", "missing-cases")]


def test_stray_file_that_stands_in_for_a_case_is_pointed_out(score_files):
    result = score_files({"case_1.nii": FULL, "case_10_old.nii": HALF}, TRUTH)
    assert codes(result) == [("warning", "mixed-names")]
    assert "case_10_old.nii for case_10" in result.problems[0].message


def test_folder_around_everything_may_have_a_cases_name(score_files):
    sent = {"1/1_seg.nii": FULL, "1/2_seg.nii": HALF, "1/3_seg.nii": NONE}
    result = score_files(sent, {"1.nii": FULL, "2.nii": FULL})
    assert (dice(result), codes(result)) == ({"1": 1, "2": 0.5}, [("warning", "unknown-case")])


def test_ground_truth_may_have_a_folder_per_case(score_files):
    truth = {"data/a/segmentation.nii.gz": FULL, "data/b/segmentation.nii.gz": HALF}
    assert dice(score_files({"a.nii": FULL, "b.nii": FULL}, truth)) == {"a": 1, "b": 0.5}


@pytest.mark.parametrize(
    ("names", "ids"), [(["a/a_seg.nii", "b/b_seg.nii"], ["a_seg", "b_seg"]), (["labels/a.nii"], ["a"])]
)
def test_without_suffixes_distinct_file_names_are_the_ids(folder, names, ids):
    rubric = rubric_of(folder(dict.fromkeys(names, FULL)), strip_suffixes=[])
    assert [case.id for case in rubric.manifest.cases] == ids


def test_ground_truth_with_two_label_maps_in_each_folder_is_refused(folder):
    names = [f"{case}/{file}.nii" for case in "ab" for file in ("liver", "spleen")]
    with pytest.raises(BadTruth, match="2 files are for the case"):
        rubric_of(folder(dict.fromkeys(names, FULL)))


WORDS = st.lists(st.sampled_from(["a", "1", "seg"]), min_size=1, max_size=2).map("_".join)


@settings(max_examples=60)
@given(
    ids=st.lists(WORDS, min_size=3, max_size=3, unique=True),
    postfix=WORDS,
    layout=st.sampled_from(["{0}/{0}_{1}.nii", "{0}_{1}.nii", "{0}/{1}.nii"]),
)
def test_each_case_gets_its_own_file_or_the_submission_is_refused(score_files, ids, postfix, layout):
    sent = {layout.format(id_, postfix): data for id_, data in zip(ids, (FULL, HALF, NONE), strict=True)}
    result = score_files(sent, {f"{id_}.nii": FULL for id_ in ids}, strip_suffixes=[])
    assert dice(result) == (dict(zip(ids, (1, 0.5, 0), strict=True)) if result.valid else {})


def test_a_submission_may_be_named_like_the_ground_truth_even_if_one_id_begins_another(score_files):
    result = score_files({"c_seg.nii": HALF, "c_2_seg.nii": FULL}, {"c_seg.nii": FULL, "c_2_seg.nii": FULL})
    assert {case.id: case.metrics["dice"] for case in result.cases} == {"c": 0.5, "c_2": 1}


@pytest.mark.parametrize(
    ("label_map", "dice", "warning"),
    [("labelsTr/a.nii", 1, "unused-files"), ("gt/a.nii", 0.5, "taken-as-scan")],
)
def test_a_body_mask_never_becomes_the_ground_truth_without_a_word(
    folder, score_files, label_map, dice, warning
):
    truth = {label_map: FULL, "body/a_mask.nii": HALF}
    assert score_files({"a.nii": FULL}, truth).metrics["dice"] == dice
    assert [each.code for each in rubric_of(folder(truth), pictures=0).warnings] == [warning]


def test_a_picture_among_the_label_maps_is_not_dropped_without_a_word(folder):
    [warning] = rubric_of(
        folder({"labels/liver.nii": FULL, "labels/kidney.png": b"", "labels/liver.png": b""})
    ).warnings
    assert "not scored as cases: labels/kidney.png." in warning.message
