"""The rules for empty masks, missing cases and the order of averaging."""

import math

import numpy as np
import pytest

from evaluation.segmentation.metric_catalog import DEFINITIONS
from tests.evaluation.segmentation.metrics.examples import exactly
from tests.support.files import nifti
from tests.support.scoring import rubric_of

PER_CASE = [name for name in DEFINITIONS if name != "pooled_dice"]
AFFINE = np.diag([1.0, 2, 5, 1])
DIAGONAL = math.hypot(4 * 1, 2, 5)
IMAGE_ML = 4 * 10 / 1_000


def line(*labels):
    return nifti(np.array(labels, np.uint8).reshape(-1, 1, 1), AFFINE)


EMPTY, LESION = line(0, 0, 0, 0), line(1, 0, 0, 0)
SHARES = ["dice", "nsd", "iou", "thresholded_iou", "lesion_f1", "lesion_dice", "panoptic_quality", "cldice"]
DISTANCES = ["hd95", "hd95_edge_voxels", "hd95_pooled_edge_voxels", "assd", "lesion_hd95"]
VOLUMES = ["volume_difference", "false_positive_volume", "false_negative_volume"]
BEST = dict.fromkeys(PER_CASE, 0) | dict.fromkeys(SHARES, 1)
NO_OVERLAP = dict.fromkeys(SHARES, 0) | dict.fromkeys(DISTANCES, DIAGONAL)
WORST = NO_OVERLAP | dict.fromkeys(VOLUMES, IMAGE_ML) | {"lesion_count_difference": 4}
LEFT_OUT = dict.fromkeys(PER_CASE)


@pytest.fixture
def case_scores(score_files):
    """Scores a case by every metric, beside a second case so that the first may be missing."""

    def scores(prediction, truth, **settings):
        sent = {"other.nii": LESION} | ({} if prediction is None else {"c.nii": prediction})
        ground_truth = {"c.nii": truth, "other.nii": LESION}
        result = score_files(
            sent, ground_truth, metrics=PER_CASE, negligible_lesion_mm3=0, missing="zero", **settings
        )
        return result.cases[0].metrics

    return scores


def test_an_empty_prediction_has_no_overlap_and_the_images_diagonal_as_its_distance(case_scores):
    expected = {"volume_difference": 0.01, "false_positive_volume": 0, "false_negative_volume": 0.01}
    assert case_scores(EMPTY, LESION) == exactly(NO_OVERLAP | expected | {"lesion_count_difference": 1})


def test_a_prediction_on_an_empty_ground_truth_is_worst_or_only_a_false_positive(case_scores):
    expected = {"volume_difference": 0.01, "false_positive_volume": 0.01, "false_negative_volume": 0}
    assert case_scores(LESION, EMPTY) == exactly(NO_OVERLAP | expected | {"lesion_count_difference": 1})
    assert case_scores(LESION, EMPTY, truth_empty="skip") == LEFT_OUT | {"false_positive_volume": 0.01}


def test_the_worst_distance_can_be_a_number(case_scores):
    scores = case_scores(EMPTY, LESION, worst_distance_mm=90)
    assert [scores[name] for name in DISTANCES] == [90] * 5


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, BEST),
        ({"both_empty": "best", "empty_case": "worst"}, BEST),
        ({"empty_case": "worst"}, WORST),
        ({"empty_case": "skip"}, LEFT_OUT),
        ({"truth_empty": "skip", "both_empty": "best"}, LEFT_OUT),
    ],
)
def test_two_empty_maps_follow_the_settings_and_never_have_a_false_positive(case_scores, settings, expected):
    assert case_scores(EMPTY, EMPTY, **settings) == exactly(expected | {"false_positive_volume": 0})


@pytest.mark.parametrize("truth", [EMPTY, LESION], ids=["empty", "lesion"])
@pytest.mark.parametrize("settings", [{}, {"both_empty": "best"}, {"empty_case": "skip"}])
def test_a_missing_case_gets_every_metrics_worst_value(case_scores, truth, settings):
    assert case_scores(None, truth, **settings) == exactly(WORST)


def test_leaving_out_a_lesion_free_case_does_not_earn_a_good_false_positive_volume(case_scores):
    assert case_scores(None, EMPTY, truth_empty="skip") == LEFT_OUT | {"false_positive_volume": IMAGE_ML}


def test_a_missing_case_with_an_empty_ground_truth_counts_when_cases_are_averaged_first(score_files):
    result = score_files(
        {"a.nii": LESION}, {"a.nii": LESION, "b.nii": EMPTY}, preset="nnunet", missing="zero"
    )
    assert result.metrics["dice"] == 0.5


def test_a_missing_case_is_not_forgiven_its_negligible_lesion(score_files):
    truth = {"c.nii": LESION, "other.nii": LESION}
    result = score_files({"other.nii": EMPTY}, truth, preset="brats2023-gli", missing="zero")
    assert [case.parts["WT"]["lesion_hd95"] for case in result.cases] == [374, 0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ((1 + 0) / 2 + 2 / 3 + 1) / 3),
        ({"both_empty": "best"}, (1 + 0 + 2 / 3 + 1 + 1 + 1) / 6),
        ({"empty_case": "skip"}, ((1 + 0) / 2 + 2 / 3) / 2),
        ({"preset": "nnunet"}, ((1 + 2 / 3) / 2 + 0) / 2),
    ],
)
def test_the_order_of_averaging(score_files, settings, expected):
    truth = {"a.nii": line(1, 2, 0, 0), "b.nii": line(1, 1, 0, 0), "c.nii": EMPTY}
    sent = {"a.nii": LESION, "b.nii": LESION, "c.nii": EMPTY}
    assert score_files(sent, truth, **settings).metrics["dice"] == exactly(expected)


@pytest.mark.parametrize(
    ("settings", "also_revealing"),
    [({}, []), ({"truth_empty": "skip"}, ["dice"]), ({"empty_case": "skip"}, ["dice"])],
)
def test_metrics_that_give_the_ground_truth_away_are_marked(folder, settings, also_revealing):
    metrics = ["dice", *VOLUMES, "lesion_count_difference"]
    rubric = rubric_of(folder({"c.nii": LESION}), metrics=metrics, **settings)
    revealing = [metric.name for metric in rubric.metrics if metric.revealing]
    assert revealing == [*also_revealing, *VOLUMES, "lesion_count_difference"]


def test_a_label_names_its_variant_and_unit_and_lower_distances_are_better(folder):
    rubric = rubric_of(
        folder({"c.nii": LESION}), metrics=["hd95", "hd95_edge_voxels", "volume_difference", "iou"]
    )
    assert [(metric.label, metric.higher_is_better) for metric in rubric.metrics] == [
        ("HD95 by area (mm)", False),
        ("HD95 by edge voxels (mm)", False),
        ("Volume difference (ml)", False),
        ("IoU", True),
    ]
