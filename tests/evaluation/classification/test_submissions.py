"""A submission is read as it was meant, or gets a message that names the cause."""

import math

import numpy as np
import pytest

from evaluation.classification.tables.cells import read_numbers
from evaluation.intake.columns import Columns
from evaluation.intake.text_arrays import encode
from tests.evaluation.classification.support import SCORES_C, TRUTH_C, table

LOGITS = table(score="2.81 1.4 .4 -.8 1.4 0 -.4 -.8 -1.4 -2.2")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",.6", ",NaN", "line 4, column score, has “NaN”, which is not a number"),
        (",.6", ",", "line 4, column score, has an empty cell, which is not a number"),
        (",.6", ",1_0", "“1_0”, which is not a number"),
        (",.6", ",-inf", "has “-inf”, which is infinite"),
        (",.6", ",1e999", "has “1e999”, which is infinite"),
        (",.6", ',"1,234"', "could have a decimal comma or a thousands separator"),
        ("c002,.6\n", "", "has no row for 1 id: c002."),
        ("c002", "c001", "repeats 1 id: c001 (line 3, line 4)."),
        ("c002", "c2", "has 1 id that this task lacks: “c2” (line 4)."),
        ("c002", "1.23457E+11", "A spreadsheet seems to have rounded them"),
        ("c002", "", "line 4, column id, has an empty cell"),
        ("score", "output", "has no column score. Its columns are: id, output."),
        ("id,", "name,", "has no column id."),
        ("id,score\n", "", "has no column id."),
        ("c002", "c" * 1001, "line 4, id, has more than 1,000 characters"),
    ],
)
def test_a_fault_is_named(tables, old, new, message):
    assert message in tables.errors(TRUTH_C, SCORES_C.replace(old, new))


@pytest.mark.parametrize(
    "sent",
    [
        SCORES_C.replace(",", ";").replace(".", "0,"),
        SCORES_C.replace("score", " Prediction ").replace("c00", "C00"),
        SCORES_C.replace("score", "label"),
        SCORES_C.replace("\n", "\r\n\r\n").encode("utf-16"),
        table(score="90% 80% 60% 30% 80% 50% 40% 30% 20% 10%"),
        table(**{"0": ["0"] * 10, "1": ".9 .8 .6 .3 .8 .5 .4 .3 .2 .1"}),
    ],
)
def test_other_spellings_get_the_same_scores(tables, sent):
    assert tables.metrics(TRUTH_C, sent) == pytest.approx(
        {"auroc": 19 / 24, "average_precision": 35 / 48, "balanced_accuracy": (3 / 4 + 5 / 6) / 2}
    )


def test_scores_outside_0_to_1_lose_only_the_metrics_that_need_probabilities(tables):
    result = tables.result(TRUTH_C, LOGITS, metrics=["auroc", "brier", "f1"])
    assert result.metrics == {"auroc": 19 / 24, "brier": None, "f1": None}
    assert "“2.81”, which is outside 0 to 1. So it gets no brier, f1." in result.problems[0].message
    assert [chart.title for chart in result.charts] == ["ROC curve", "Precision-recall curve"]
    assert tables.result(TRUTH_C, LOGITS, metrics=["auroc", "partial_auc"]).problems == []
    assert tables.metrics(TRUTH_C, LOGITS, metrics=["f1"], threshold=0) == {"f1": 3 / 4}
    assert "as the metric log_loss needs them" in tables.errors(
        TRUTH_C, LOGITS, metrics=["log_loss", "auroc"]
    )


def test_damaged_ids_match_only_where_that_is_unambiguous(tables):
    truth = table("007 12 a/b", label="1 0 0")
    assert tables.metrics(truth, table(r"12.0 a\b.PNG 7", score="0 0 1"))["auroc"] == 1
    truth = table("007 07 1.10", label="1 0 0")
    assert tables.metrics(truth, table("07 007 1.10", score="0 1 0"))["auroc"] == 1
    assert "lacks: “7” (line 2), “1.1” (line 4)" in tables.errors(truth, table("7 007 1.1", score="0 1 0"))


def test_a_row_for_an_excluded_case_is_optional(tables):
    for row in ("", "c003,NaN\n"):
        assert (
            tables.metrics(TRUTH_C, SCORES_C.replace("c003,.3\n", row), exclude=["c003"])["auroc"]
            == 16.5 / 18
        )


def test_numbers_are_never_taken_for_the_wrong_class(tables):
    truth, settings = table(label="1 1 2"), {"positive_class": "1"}
    assert tables.metrics(truth, table(label="1 1 2"), **settings)["auroc"] == 1
    assert tables.metrics(truth, table(score="1 1 2"), **settings)["auroc"] == 0
    assert "name the column score" in tables.errors(truth, table(label=".9 .8 .1"), **settings)
    assert "either could be the prediction" in tables.errors(
        truth, table(label="1 1 2", pred="2 2 1"), **settings
    )


def test_a_label_column_decides_in_place_of_the_threshold(tables):
    truth, settings = table(label="ill ill well"), {"positive_class": "ill"}
    metrics = tables.metrics(truth, table(score="9 8 7", label="Ill well well"), **settings)
    assert (metrics["auroc"], metrics["balanced_accuracy"]) == (1, 0.75)
    [warning] = tables.result(truth, table(label="0 0 1"), **settings).problems
    assert "were read as scores for the class ill" in warning.message
    assert "“sick”, which is not one of the labels well, ill" in tables.errors(
        truth, table(label="ill sick well"), **settings
    )


@pytest.mark.parametrize(
    ("labels", "sent", "codes"),
    [
        ("1 0 1 0", table(label="1 0 1 0", score=".9 .8 .3 .1"), ["labels-and-scores"]),
        ("1 0 1 0", table(label="0 0 0 0", score=".9 .8 .3 .1"), ["labels-and-scores"]),
        ("1 0 1 0", table(label="1 1 1 0", score=".9 .8 .3 .1"), []),
        ("a b c", table(label="a b c", a="1 1 0", b="0 0 0", c="0 0 1"), ["labels-and-scores"]),
        ("a b c", table(label="a a c", a="1 1 0", b="0 0 0", c="0 0 1"), []),
        ("1.5 2", table(prediction="1.5 2", prediction_sd="1 1"), []),
    ],
)
def test_a_column_that_may_be_left_over_from_another_file_gets_a_warning(tables, labels, sent, codes):
    result = tables.result(table(label=labels), sent)
    assert (result.valid, [problem.code for problem in result.problems]) == (True, codes)


def test_scores_are_not_passed_over_for_a_copy_of_the_labels(tables):
    truth = table(label="1 0 1 0")
    for sent in (
        table(label="1 0 1 0", y_prob=".9 .8 .3 .1"),
        table(prob_0=".1 .2 .7 .9", prob_1=".9 .8 .3 .1"),
    ):
        assert tables.metrics(truth, sent)["auroc"] == 0.75
    assert "has no column score" in tables.errors(truth, table(prob_0=".1 .2 .7 .9"))
    both = table(A="1 0", B="0 1", prob_A=".4 .6", prob_B=".6 .4")
    assert "either could be the prediction" in tables.errors(table(A="1 0", B="0 1"), both)


@pytest.mark.parametrize("labels", ["1 0 0 0", "1 0 1 0"])
def test_the_truth_alone_decides_where_kappa_and_f1_are_undefined(tables, labels):
    truth = table(label="1 0 0 0", site="a a b b")
    result = tables.result(truth, table(label=labels), metrics=["kappa", "f1"])
    assert [result.groups["site"]["b"][name] for name in ("kappa", "f1")] == [None, None]


def test_labels_of_several_classes_get_no_auroc(tables):
    truth, sent = table(label="a b c"), table(label="a b b")
    result = tables.result(truth, sent)
    assert (result.metrics["accuracy"], result.metrics["auroc"]) == (2 / 3, None)
    assert result.charts[0].counts == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert "as the metric auroc needs them" in tables.errors(truth, sent, metrics=["auroc"])
    assert "has no column c." in tables.errors(truth, table(a="1 0 0", b="0 1 0"))


def test_log_loss_is_clipped_and_cannot_be_won_by_saying_yes_to_all(tables):
    settings = {"metrics": ["log_loss"]}
    everything = table(a="1 1 1", b="1 1 1", c="1 1 1")
    assert tables.metrics(table(label="a b c"), everything, **settings) == {
        "log_loss": pytest.approx(math.log(3))
    }
    wrong = tables.metrics(table(label="0 1"), table(score="1 0"), **settings)
    assert wrong == {"log_loss": pytest.approx(15 * math.log(10))}


def test_the_charts_of_probabilities(tables):
    result = tables.result(table(label="1 0 1 0"), table(score=".98 .92 .15 .05"))
    roc, precision, calibration, confusion = result.charts
    assert roc.lines == {"1": [(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1)]}
    assert precision.lines == {"1": [(0, 1), (0.5, 1), (0.5, 0.5), (1, 0.666667), (1, 0.5)]}
    assert calibration.lines == {"1": [(0.05, 0), (0.15, 1), (0.95, 0.5)]}
    assert confusion.counts == [[1, 1], [1, 1]]
    assert all(chart.revealing for chart in result.charts)


@pytest.mark.parametrize(
    "cells",
    [
        ("1,752.5", "-2,000,000", "3"),
        ("1.752,5", "-2.000.000", "3,0"),
        ("1\N{NARROW NO-BREAK SPACE}752,5", "\N{MINUS SIGN}2 000 000", "+3"),
        ("1'752.50", "-2E+06", "3."),
    ],
)
def test_numbers_with_thousands_separators(tables, cells):
    sent = table(ml=[f'"{cell}"' for cell in cells])
    assert tables.metrics(table(ml="1752.5 -2000000 3"), sent) == {"mae": 0, "rmse": 0}


def test_numbers_at_full_precision_are_read_exactly():
    random = np.random.default_rng(0)
    numbers = (random.normal(size=3_000) * 10.0 ** random.integers(-320, 300, 3_000)).tolist()
    for texts in ([repr(x) for x in numbers], [f"{x:.25e}" for x in numbers], [f"{x:.0f}" for x in numbers]):
        columns = Columns("a.csv", {"x": encode(texts)}, str, ",")
        assert read_numbers(columns, "x", scores=True).tolist() == list(map(float, texts))


def test_the_ground_truths_column_beside_a_prediction_is_refused(tables):
    message = tables.errors(table(label="1.5 2"), table(label="1.5 2", predicted_age="1 1"))
    assert "has label and predicted_age, and either could be the prediction" in message
