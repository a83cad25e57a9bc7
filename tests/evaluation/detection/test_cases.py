"""The ground truth's patients, subgroups and splits are used, and nothing else of it becomes public."""

import pytest

from evaluation.detection.files.names import UNKNOWN, Names
from evaluation.pipeline.kinds import BadSettings

LESIONS = "image_id,x,y,diameter\n04,0,0,4\n01,0,0,4\n"
CASES = (
    "image_id,Patient "
    "ID,site,grade,split\n04,q,B,7,private\n01,p,A,9,public\n02,p,A,0,public\n03,r,B,0,private\n"
)
TRUTH = {"lesions.csv": LESIONS, "cases.csv": CASES}
SENT = {"sent.csv": "image_id,x,y,score\n1,0,0,0.9\n3,0,0,0.8\n"}


def test_patients_are_units_and_usual_columns_are_subgroups(tasks):
    result = tasks.score(SENT, TRUTH)
    assert [case.unit for case in result.cases] == ["patient p", "patient p", "patient r", "patient q"]
    assert {site: values["cpm"] for site, values in result.groups["site"].items()} == {"A": 1, "B": 0}
    assert list(result.groups) == ["site"]
    assert list(tasks.score(SENT, TRUTH, subgroup_columns=["Grade"]).groups) == ["grade"]


def test_the_manifest_has_sorted_ids_and_nothing_of_the_lesions(tasks):
    rubric = tasks.rubric(TRUTH)
    assert rubric.manifest.model_dump(exclude_defaults=True) == {
        "ids": ["01", "02", "03", "04"],
        "groupings": {"site": ["A", "B"]},
        "details": {"predictions": "points", "axes": ["x", "y"]},
    }
    assert rubric.splits == {"public": ["01", "02"], "private": ["03", "04"]}


def test_a_split_holds_nothing_of_the_other(tasks):
    result = tasks.score(SENT, TRUTH, split="public")
    assert result.metrics["cpm"] == 1
    assert result.charts[0].caption == "1 of 1 lesion found, with 0 false positives in 2 scans."


def test_an_excluded_patient_may_be_submitted_and_counts_for_nothing(tasks):
    result = tasks.score(SENT, TRUTH, exclude=["q", "r"])
    assert (result.metrics["cpm"], [case.id for case in result.cases]) == (1, ["01", "02"])


@pytest.mark.parametrize(
    ("truth", "settings", "message"),
    [
        ({"cases.csv": CASES + "01,p,B,9,public"}, {}, "line 6 gives the case '01' a second site"),
        ({"cases.csv": CASES.replace("7,private", "7,test")}, {}, "public or private, but does not for 04"),
        ({}, {"subgroup_columns": ["age"]}, "The settings name the column age"),
        ({"lesions.csv": "image_id,x,y,diameter,sex\n01,0,0,4,F"}, {}, "Move the column to cases.csv"),
        ({"a.nii": "x"}, {}, "could be for maps or points. Choose one with the setting predictions"),
        ({}, {"preset": "coco"}, "has no COCO JSON file"),
    ],
)
def test_an_unclear_ground_truth_is_refused(tasks, truth, settings, message):
    assert message in tasks.refusal(TRUTH | truth, **settings)


def test_a_subgroup_in_two_spellings_is_one_but_similar_ids_get_a_warning(tasks):
    rubric = tasks.rubric(TRUTH | {"cases.csv": CASES + "2,s,a.,0,public"})
    assert rubric.manifest.groupings == {"site": ["A", "B"]}
    assert "These count as different cases: 02, 2." in rubric.warnings[0].message


def test_another_spelling_is_found_only_if_it_is_unambiguous():
    names = Names(["007", "01", "1", "Scan_A", "1.30"])
    texts = ["7", "7.0", "01", "1", "001", "scan_a.nii.gz", "1.3"]
    assert names.find_all(texts).tolist() == [0, 0, 1, 2, UNKNOWN, 3, UNKNOWN]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"iou_thresholds": ["50"]}, "write an IoU of 50% as 0.5"),
        ({"distances_mm": ["nan"]}, "'nan' is not a positive number"),
        ({"false_positive_rates": ["1/0"]}, "'1/0' is not a positive number"),
    ],
)
def test_wrong_numbers_in_the_settings_are_refused(tasks, settings, message):
    with pytest.raises(BadSettings, match=message):
        tasks.rubric(TRUTH, **settings)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("image_id,x,y,slice,diameter\na,0,0,5,4\nb,,,,", "slice, which is ignored, so distances are"),
        ("image_id,x1,y1,z1,x2,y2,z2\na,0,0,0,5,5,5", "z1, which is ignored because boxes are 2D"),
        ("case_id,filename,x,y,w,h\n1,a,0,0,5,5\n1,b,,,,", "the same case_id but another filename"),
        ("image_id,landmark,x,y,spacing\na,1,5,5,1\na,2,-1,-1,1", "1 landmark at -1 on every axis"),
    ],
)
def test_a_ground_truth_that_may_mean_something_else_gets_a_warning(tasks, rows, message):
    assert message in " ".join(each.message for each in tasks.rubric({"t.csv": rows}).warnings)


def test_columns_that_only_repeat_others_get_no_warning(tasks):
    rows = (
        "id,image_id,filename,x,y,z,slice,diameter\n1,a,a.nii,0,0,5,2,4\n2,a,a.nii,9,9,5,2,4\n3,b,b.nii,,,,,"
    )
    assert tasks.rubric({"t.csv": rows}).warnings == []


def test_a_ground_truth_with_a_confidence_is_told_why_it_is_not_read(tasks):
    message = tasks.refusal({"t.csv": "image_id,x,y,diameter,confidence\na,0,0,4,3"})
    assert "t.csv has the column confidence, so it is taken for a submission" in message
