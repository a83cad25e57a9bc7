"""Organizers give patients, splits and subgroups in cases.csv."""

import numpy as np
import pytest

from evaluation.contract import BadTruth
from tests.evaluation.reconstruction.support import PREDICTED, TRUE, volume

IMAGES = {f"{case}.nii.gz": volume(TRUE) for case in "abc"}
TABLE = "ID;Patient ID;Site\nc;smith;Oslo\nA.nii.gz;jones;Leiden\nb;jones;Leiden\n"


def truth(table):
    return IMAGES | {"cases.csv": table.encode()}


def test_the_table_gives_patients_and_subgroups(score, rubric_of):
    result = score(IMAGES | {"a.nii.gz": volume(PREDICTED)}, truth(TABLE))
    assert [case.unit for case in result.cases] == ["a", "a", "c"]
    by_site = {name: metrics["mae"] for name, metrics in result.groups["site"].items()}
    assert by_site == {"Leiden": np.abs(TRUE - PREDICTED).mean() / 2, "Oslo": 0}
    brief = rubric_of(truth(TABLE), exclude=["jones"]).brief()
    assert brief.manifest.case_ids == ["c"]
    assert "jones" not in brief.model_dump_json()
    assert "smith" not in brief.model_dump_json()


def test_the_table_gives_splits_and_may_lack_an_excluded_case(rubric_of):
    rubric = rubric_of(truth("id,split\na,Public\nc,private"), exclude=["b"])
    assert rubric.splits == {"public": ["a"], "private": ["c"]}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("name,site\na,x", "cases.csv needs a header row with the columns id"),
        ("id,site\na,x\nb,x", "cases.csv has no row for c"),
        (TABLE + "d;x;y", "line 5 names 'd', which has no true image"),
        (TABLE + "b;x;y", "line 5 describes b a second time"),
        ("id,split\na,public\nb,\nc,test", "no valid split for b, c"),
        ("id,patient,subject\na,1,1\nb,1,1\nc,1,1", "the patient columns patient, subject"),
    ],
)
def test_a_table_that_does_not_fit_the_images_is_refused(rubric_of, table, words):
    with pytest.raises(BadTruth, match=words):
        rubric_of(truth(table))


def test_a_column_of_measurements_is_no_grouping(rubric_of):
    images = {f"{number}.nii.gz": IMAGES["a.nii.gz"] for number in range(51)}
    table = "id,mean\n" + "".join(f"{number},{number}.5\n" for number in range(51))
    with pytest.raises(BadTruth, match="more than 50 different values in the column mean"):
        rubric_of(images | {"cases.csv": table.encode()})
