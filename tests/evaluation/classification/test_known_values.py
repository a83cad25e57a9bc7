"""Values from the challenges' own scorers, scikit-learn, lifelines or arithmetic."""

import math

import pytest

from tests.evaluation.classification.support import SCORES_C, TRUTH_C, table
from tests.support.data import real_data
from tests.support.scoring import score


@pytest.mark.parametrize(
    ("metric", "settings", "expected"),
    [
        ("auroc", {}, 0.791667),
        ("average_precision", {}, 0.729167),
        ("partial_auc", {}, 0.644737),
        ("auc_sens_80", {}, 0.453333),
        ("sensitivity_at_specificity", {}, 0.25),
        ("sensitivity_at_specificity", {"at_specificity": 0.8}, 0.75),
        ("log_loss", {}, 0.554189),
        ("brier", {}, 0.189),
        ("specificity", {}, 5 / 6),  # A score of exactly 0.5 is negative.
    ],
)
def test_ten_cases_with_ties(tables, metric, settings, expected):
    assert tables.metrics(TRUTH_C, SCORES_C, metrics=[metric], **settings) == {
        metric: pytest.approx(expected, abs=5e-7)
    }


def test_rsna_weighs_any_twice(tables):
    kinds = ["any", "epidural", "intraparenchymal", "intraventricular", "subarachnoid", "subdural"]
    ids = [f"ID_{image}_{kind}" for image in ("28fb", "0a1c") for kind in kinds]
    truth = table(ids, Label="1 1 0 0 0 0 0 0 0 0 0 0").replace("id,", "ID,", 1)
    sent = table(ids, Label=".8 .6 .1 .1 .1 .1 .3 .1 .1 .1 .1 .1")
    result = tables.result(truth, sent, preset="rsna-ich")
    assert result.metrics == {"log_loss": pytest.approx(0.187051, abs=5e-7)}
    assert result.parts["any"]["log_loss"].mean == pytest.approx(-math.log(0.8 * 0.7) / 2)
    assert tables.rubric(truth, preset="rsna-ich").manifest.ids == ["ID_0a1c", "ID_28fb"]


@pytest.mark.parametrize(("rows", "expected"), [(6, 0.722222), (5, 0.583333)])
def test_isic_counts_a_tie_as_wrong_and_a_weight_of_0_as_unscored(tables, rows, expected):
    ids = [f"ISIC_{number:07}" for number in range(6)]
    truth = table(
        ids,
        MEL="1.0 1.0 0.0 0.0 0.0 0.0",
        NV="0.0 0.0 1.0 1.0 1.0 0.0",
        UNK="0.0 0.0 0.0 0.0 0.0 1.0",
        score_weight=[float(row < rows) for row in range(6)],
        validation_weight="0.0 1.0 0.0 0.0 0.0 0.0",
    ).replace("id,", "image,")
    sent = table(
        [f"{id_}.jpg" for id_ in ids],
        UNK=".1 .2 .1 .3 .1 .6",
        MEL=".7 .4 .1 .2 .6 .2",
        NV=".2 .4 .8 .5 .3 .2",
    )
    result = tables.result(truth, sent.replace("id,", "image,"), preset="isic2019")
    assert result.metrics["balanced_accuracy"] == pytest.approx(expected, abs=5e-7)
    assert result.parts["NV"]["balanced_accuracy"].mean == pytest.approx(2 / 3)
    assert result.parts["NV"]["balanced_accuracy"].count == rows  # The number of NV cases stays hidden.
    assert "tie for the highest score in 1 row, first in line 3" in result.problems[0].message


@pytest.mark.parametrize(("classes", "expected"), [("012345", 0.574803), ("", 0.574803), ("0125", 0.6)])
def test_kappa_measures_distance_in_the_declared_grades(tables, classes, expected):
    truth, sent = table(label="0 1 2 5 5 0"), table(label="0 2 2 5 1 1")
    metrics = tables.metrics(truth, sent, task="ordinal", classes=list(classes))
    assert metrics["kappa"] == pytest.approx(expected, abs=5e-7)


def test_errors_of_numbers(tables):
    metrics = tables.metrics(table(months="100 120 60"), table(months="104 117 60"), task="regression")
    assert metrics == pytest.approx({"mae": 7 / 3, "rmse": math.sqrt(25 / 3)})


def test_c_index_in_both_directions(tables):
    truth, risks = table(time="2 4 4 4 6 8", event="1 1 1 0 0 1"), ".9 .5 .7 .6 .5 .1"
    assert tables.metrics(truth, table(risk=risks)) == {"c_index": pytest.approx(0.863636, abs=5e-7)}
    as_times = tables.metrics(truth, table(time=risks), survival_prediction="time")
    assert as_times == {"c_index": pytest.approx(1 - 0.863636, abs=5e-7)}
    assert "has no column risk" in tables.errors(truth, table(time=risks))


@pytest.mark.parametrize("first_row", ["", "c000,\n", "c000,NaN\n"])
@pytest.mark.parametrize(("column", "expected"), [("risk", 0.636364), ("time", 1 - 0.636364)])
def test_a_pair_with_a_missing_prediction_counts_half_if_that_is_allowed(tables, first_row, column, expected):
    truth = table(time="2 4 4 4 6 8", event="1 1 1 0 0 1")
    sent = table(**{column: ".9 .5 .7 .6 .5 .1"}).replace("c000,.9\n", first_row)
    assert not tables.result(truth, sent, survival_prediction=column).valid
    settings = {"survival_prediction": column, "allow_missing_predictions": True}
    result = tables.result(truth, sent, **settings)
    assert result.metrics == {"c_index": pytest.approx(expected, abs=5e-7)}
    assert "has no prediction for 1 case." in result.problems[0].message
    assert "has no prediction in the column" in tables.errors(truth, f"id,{column}\n{first_row}", **settings)
    assert "that this task lacks" in tables.errors(truth, sent + "other,1\n", **settings)


@pytest.mark.parametrize(
    ("team", "expected"), [("example-team", 0.778860446), ("example-team-2", 0.658356114)]
)
@pytest.mark.parametrize("settings", [{"preset": "panda"}, {"metrics": ["kappa"]}])
def test_pandas_example_teams(team, expected, settings):
    folder = real_data("challenges/panda")
    result = score(folder / f"{team}.csv", folder / "reference.csv", kind="classification", **settings)
    assert result.metrics == {"kappa": pytest.approx(expected, abs=5e-10)}


def test_chexpert_averages_five_of_the_findings(tables):
    studies = [f"CheXpert-v1.0/test/patient{number:05}/study1" for number in range(10)]
    labels, scores = "1 1 1 1 0 0 0 0 0 0", "2.81 .8 .6 .3 .8 .5 .4 .3 .2 -1"
    perfect = ["Pleural Effusion", "Edema", "Consolidation", "Cardiomegaly"]
    truth = table(studies, **dict.fromkeys(["No Finding", "Atelectasis", *perfect, "Fracture"], labels))
    sent = table(studies, **dict.fromkeys(perfect, labels), Atelectasis=scores)
    result = tables.result(truth.replace("id,", "Study,"), sent.replace("id,", "Study,"), preset="chexpert")
    assert result.metrics == {"auroc": pytest.approx((4 + 19 / 24) / 5)}
    assert result.parts["Atelectasis"]["auroc"].mean == pytest.approx(19 / 24)


def test_airogs_leaves_ungradable_images_out_of_the_screening_metrics(tables):
    truth = table(**{"class": "RG RG RG RG NRG NRG NRG NRG NRG NRG U U"}).replace("id,", "challenge_id,")
    sent = table(
        **{
            "multiple-referable-glaucoma-likelihoods": ".9 .8 .6 .3 .8 .5 .4 .3 .2 .1 1 0",
            "multiple-referable-glaucoma-binary-decisions": ["False"] * 12,
            "multiple-referable-ungradability-scores": "0 0 0 0 0 0 0 0 0 5 7 3",
            "multiple-referable-ungradability-binary-decisions": ["False"] * 9 + ["True", "True", "False"],
        }
    )
    assert tables.metrics(truth, sent, preset="airogs") == pytest.approx(
        {
            "partial_auc": 0.644737,
            "sensitivity_at_specificity": 0.25,
            "ungradable_kappa": (120 - 104) / (144 - 104),
            "ungradable_auroc": 19 / 20,
        },
        abs=5e-7,
    )
    assert len(tables.rubric(truth, preset="airogs").ranking.metrics) == 4
