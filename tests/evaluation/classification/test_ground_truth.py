"""An organizer's table gives the right task, or a message that says what to fill in."""

import subprocess
import sys

import pytest

from evaluation.classification import Classification
from evaluation.contract import BadTruth
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds
from evaluation.pipeline.starter_kit import write_kit
from tests.evaluation.classification.support import SCORES_C, TRUTH_C, table
from tests.support.scoring import rubric_of

LONG = table("a_any a_sub_dural b_any b_sub_dural", Label="1 0 0 1")

UNDERSTOOD = [
    (table(label="1 0 1.0"), {}, "binary", ["0", "1"]),
    (table(cancer="Yes no yes"), {}, "binary", ["no", "Yes"]),
    (table(label="TRUE FALSE"), {"positive_class": "false"}, "binary", ["TRUE", "FALSE"]),
    (table(label="benign malignant"), {"positive_class": "Benign"}, "binary", ["malignant", "benign"]),
    (table(cancer="cancer none"), {"positive_class": "cancer"}, "binary", ["none", "cancer"]),
    (table(label="nv mel bcc"), {}, "multi-class", ["bcc", "mel", "nv"]),
    (table(label="10 2 1"), {"task": "multi-class"}, "multi-class", ["1", "2", "10"]),
    (table(A="1 0 0", B="0 1 0", C="0 0 1"), {}, "multi-class", ["A", "B", "C"]),
    (table(A="1 0 1", B="0 1 1"), {"task": "multi-label"}, "multi-label", ["A", "B"]),
    (table(A="1 0 1", B="0 1 1"), {"label_columns": ["b", "a"]}, "multi-label", ["B", "A"]),
    (LONG, {"task": "multi-label"}, "multi-label", ["any", "sub_dural"]),
    (LONG, {"task": "binary"}, "binary", ["0", "1"]),
    (table(label="1 4 2"), {"task": "ordinal"}, "ordinal", ["1", "2", "3", "4"]),
    (table(label="1 4 2"), {"metrics": ["kappa"]}, "ordinal", ["1", "2", "3", "4"]),
    (table(label="1 3 2"), {"metrics": ["auroc", "kappa"]}, "multi-class", ["1", "2", "3"]),
    (table(label="1 3 2"), {"metrics": ["accuracy"]}, "multi-class", ["1", "2", "3"]),
    (table(months="100 120 60"), {"metrics": ["mae"]}, "regression", ["months"]),
    (table(A="3 5", B="7 9"), {"metrics": ["rmse"], "label_columns": ["A", "B"]}, "regression", ["A", "B"]),
    (table(RFS="1 2", event="1 0"), {"metrics": ["c_index"]}, "survival", []),
    (table(age="1.5 4 2"), {}, "regression", ["age"]),
    (table(ml="1.5 4", Remarks="a b"), {}, "regression", ["ml"]),
    (table(time="1 2", event="1 0"), {}, "survival", []),
    (table(RFS="1 2", Relapse="1 0"), {"event_column": "relapse"}, "survival", []),
    (table(label="1 0 x"), {"exclude": ["c002"]}, "binary", ["0", "1"]),
    ("Labels,\n\nSeriesUID,sex\n1.2,M\n1.3,F\n", {"positive_class": "F"}, "binary", ["M", "F"]),
    (",patient_id,label\n0,p1,0\n1,p2,1\n", {}, "binary", ["0", "1"]),
    (table(label="RG NRG U"), {"preset": "airogs"}, "binary", ["NRG", "RG"]),
]


@pytest.mark.parametrize(("truth", "settings", "type_", "classes"), UNDERSTOOD)
def test_the_task_is_understood_and_its_sample_is_valid(tables, tmp_path, truth, settings, type_, classes):
    rubric = tables.rubric(truth, **settings)
    task = rubric.manifest.details["task"]
    assert (task["type"], task["classes"]) == (type_, classes)
    with open_bundle(tmp_path / "truth.csv") as files:
        _, sample = write_kit(rubric.brief(), files, tmp_path, target="c/t")
    result = tables.result(truth, sample.read_bytes(), **settings)
    assert (result.problems, [name for name, value in result.metrics.items() if value is None]) == ([], [])


def test_the_baseline_writes_a_long_table_with_python_alone(tables, tmp_path):
    rubric = tables.rubric(LONG, task="multi-label")
    with open_bundle(tmp_path / "truth.csv") as files:
        write_kit(rubric.brief(), files, tmp_path, target="c/t")
    subprocess.run([sys.executable, "-IS", tmp_path / "kit/baseline.py", tmp_path / "out"], check=True)
    assert (
        tables.metrics(LONG, (tmp_path / "out/predictions.csv").read_bytes(), task="multi-label")["auroc"]
        == 0.5
    )


@pytest.mark.parametrize(
    ("truth", "settings", "message"),
    [
        (table(label="benign malignant"), {}, "Fill in the setting positive_class"),
        (table(label="1 2"), {}, "Fill in the setting positive_class"),
        (table(label="0 1 2 5"), {}, "could be classes, grades or numbers. Set task"),
        (table(label="0 1 -1"), {}, "list it in the setting unscored_labels"),
        (table(label="0 1 -1"), {"metrics": ["auroc"]}, "list it in the setting unscored_labels"),
        (table(label="0 1 2 9"), {"metrics": ["kappa"]}, "list it in the setting unscored_labels"),
        (table(label="a b c"), {"kappa_weights": "linear"}, "its kappa has no weights. Set task to ordinal"),
        (TRUTH_C, {"allow_missing_predictions": True}, "only survival has allow_missing_predictions"),
        (table(label="yes no maybe"), {}, "list it in the setting unscored_labels"),
        (table(label="mild severe none"), {"task": "ordinal"}, "from the lowest up in the setting classes"),
        (table(tumour="1 0 1", smoker="0 1 1"), {}, "Name those in the setting label_columns"),
        (table(os="1.5 2 3", event="0 1 1"), {"label_columns": ["os"]}, "set task to survival"),
        (table(time="1 2", censored="0 1"), {"task": "survival"}, "observed event in event_column"),
        (LONG, {}, "has ids that end in any, sub_dural. If these are classes"),
        (
            LONG + "c_any,1\n",
            {"task": "multi-label", "classes": ["any", "sub_dural"]},
            "no row for c_sub_dural",
        ),
        ("img1,0\nimg2,1\nimg3,0\n", {}, "seems to have no header"),
        (table(label="0 1 #DIV/0!"), {}, "line 4, column label, has “#DIV/0!”, which is not a number"),
        (table("a b Total", ml="1.5 2 3.5"), {}, "“Total”, which seems to sum up the other rows"),
        ("id;time;event\na;344;1\nb;2.449;0\n", {}, "a decimal point or a thousands separator"),
        ("id\tml\na\t3,5\nb\t2.449\n", {}, "as other rows have decimal commas"),
        (table(label="1 0", patient="p NA"), {}, "line 3, column patient, has “NA”"),
        ("id,label\n", {}, "has a header, but no rows"),
        ("id\na\nb\n", {}, "has no column of labels"),
        ("label\n1\n0\n", {}, "has no column of ids"),
        (TRUTH_C, {"patient_column": "pid"}, "no column pid, which the setting patient_column names"),
        (TRUTH_C, {"label_columns": ["label"], "subgroup_columns": ["label"]}, "and in another setting"),
        (TRUTH_C, {"metrics": ["c_index"]}, "The task is binary, which has no c_index"),
        (TRUTH_C, {"class_weights": ["x=2"]}, "class_weights names x"),
        (table(label=[1, 0, ""]), {}, "line 4, column label, has an empty cell"),
        (table(label="1 0 NaN"), {}, "line 4, column label, has “NaN”"),
        (table(label="1.5 0 inf"), {"task": "regression"}, "has “inf”, which is infinite"),
        (table("a b a", label="1 0 0"), {}, "line 4, column id, has “a”, which repeats the id of line 2"),
        (table(["a", ""], label="1 0"), {}, "line 3, column id, has an empty cell"),
        (
            table(isup_grade="0 6"),
            {"preset": "panda"},
            "“6”, which is not one of the labels 0, 1, 2, 3, 4, 5",
        ),
        (table(A="1 1", B="0 1"), {"task": "multi-class"}, "does not have a 1 in exactly one"),
        (table(label="1 1"), {}, "fewer than two classes"),
        (table(label="1 0 1", Usage="Public Public Private"), {}, "The private split has only one class, 1"),
        (table(A="1 0", B="0 0"), {"task": "multi-label"}, "only one class (all 0 or all 1) for B"),
        (table(time="1 2", event="0 1"), {}, "the C-index is undefined"),
        (table(label="1 0", split="train test"), {}, "“train”, which is neither public nor private"),
        (table(label="1 0", sample_weight="1 -1"), {}, "“-1”, which is no weight"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(tables, truth, settings, message):
    assert message in tables.refusal(truth, **settings)


def test_splits_csv_is_checked_too_and_may_name_patients(tables, tmp_path):
    (folder := tmp_path / "truth").mkdir()
    (folder / "labels.csv").write_text(table(label="1 0 0 0", patient="p p q q"))
    (folder / "splits.csv").write_text("id,split\np,public\nq,private\n")
    with pytest.raises(BadTruth, match="The private split has only one class, 0"):
        rubric_of(folder, kind="classification")


def test_only_harmless_columns_become_subgroups_unasked(tables):
    truth = table(label="1 1 0 0", gleason="7 8 0 0", Sex="F f M NA", site="A B A B", weight="70 80 60 90")
    rubric = tables.rubric(truth)
    assert rubric.manifest.groupings == {"site": ["A", "B"]}
    unused, telling = (warning.message for warning in rubric.warnings)
    assert "are not used: gleason, weight." in unused
    assert "The column Sex gives no subgroups" in telling
    assert tables.rubric(truth, subgroup_columns=["sex"]).manifest.groupings == {"Sex": ["M", "f"]}


def test_the_public_files_are_the_same_whichever_case_has_which_label(tables):
    one = table("b a d c", label="x y z x", patient="1 1 2 3", site="A B A B", split=["public"] * 4)
    other = table("a b c d", label="z z y x", patient="7 8 9 9", site="B A A B", split=["public"] * 4)
    assert tables.rubric(one).brief() == tables.rubric(other).brief()


def test_a_usage_column_gives_the_splits_and_a_shared_patient_is_reported(tables):
    usage = ["Public", "Private"] * 4 + ["Ignored"] * 2
    truth = table(label="1 1 1 1 0 0 0 0 0 0", Usage=usage, patient="p p a b c d e f g g")
    [warning] = tables.rubric(truth).warnings
    assert "Both splits have cases of 1 patient: p." in warning.message
    public, private = (tables.result(truth, SCORES_C, split=split) for split in ("public", "private"))
    assert (public.metrics["auroc"], private.metrics["auroc"]) == (3 / 4, 2.5 / 4)
    assert (public.charts[-1].counts, private.charts[-1].counts) == ([[1, 1], [0, 2]], [[2, 0], [1, 1]])
    assert public.charts[0].lines == {"1": [(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1)]}


def test_an_identical_row_is_counted_once_with_a_warning(tables):
    truth = TRUTH_C + "c000,1\n"
    assert "line 12, column id, has “c000” again" in tables.rubric(truth).warnings[0].message
    assert tables.metrics(truth, SCORES_C)["auroc"] == 19 / 24


def test_the_notes_say_what_was_understood(tables):
    settings = {"positive_class": "malignant"}
    rubric = tables.rubric(table(dx="benign malignant benign", subject="1 2 3", site="A A B"), **settings)
    notes = Classification().notes(rubric.manifest, kinds.read_settings("classification", settings))
    assert "The task is **binary**, with 3 cases." in notes
    assert "column **dx**, **malignant** is positive and **benign** is negative" in notes
    assert "the columns **id**, **score**," in notes
    assert "whole patients, by the column **subject**. Scores are also given by **site**." in notes
