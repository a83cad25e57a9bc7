"""Each metric on small masks, against values from the challenges' own scorers and from arithmetic."""

import numpy as np
import pytest

from evaluation.segmentation import score_arrays
from tests.evaluation.segmentation.metrics.examples import V_SPACING, exactly, example_v, measure


@pytest.mark.parametrize(
    ("metric", "settings", "expected", "digits"),
    [
        ("dice", {}, 0.645799012, 9),
        ("iou", {}, 196 / 411, 12),
        ("thresholded_iou", {}, 0, 12),
        ("thresholded_iou", {"iou_threshold": 196 / 411}, 196 / 411, 12),
        ("nsd", {}, 0.577423961, 9),
        ("nsd", {"tolerance_mm": 2}, 0.795519367, 9),
        ("hd95", {}, 18.466185313, 9),
        ("hd95_edge_voxels", {}, 19.104973, 6),
        ("hd95_pooled_edge_voxels", {}, 18.041507, 6),
        ("assd", {}, 3.798068, 6),
        ("volume_difference", {}, 0.098, 12),
        ("false_positive_volume", {"connectivity": 18}, 0.038, 12),
        ("false_positive_volume", {}, 0.036, 12),
        ("false_negative_volume", {"connectivity": 18}, 0.128, 12),
        ("lesion_count_difference", {}, 0, 12),  # This is also the Betti-0 error.
        ("lesion_count_difference", {"connectivity": 18}, 1, 12),
        ("lesion_f1", {}, 0.666667, 6),
        ("panoptic_quality", {}, 0.366044, 6),
        ("cldice", {}, 0.588235, 6),
    ],
)
def test_the_example_has_its_known_value(metric, settings, expected, digits):
    assert measure(metric, *example_v(), **settings) == pytest.approx(expected, abs=0.6 * 10**-digits)


def only_the_smallest_lesion():
    truth = np.zeros((40, 40, 20), np.uint8)
    truth[32:34, 4:6, 14:16] = 3
    return truth


TRUTH, PREDICTION = example_v(3)
EMPTY = np.zeros_like(TRUTH)


@pytest.mark.parametrize(
    ("track", "truth", "prediction", "dice", "hd95", "counts"),
    [
        ("gli", TRUTH, PREDICTION, 0.249512671, 250, (1, 1, 1)),
        ("met", TRUTH, PREDICTION, 0.353801170, 188, (2, 1, 1)),
        ("gli", TRUTH, EMPTY, 0, 374, (0, 0, 2)),
        ("gli", EMPTY, PREDICTION, 0, 374, (0, 3, 0)),
        ("gli", EMPTY, EMPTY, 1, 0, None),
        ("gli", only_the_smallest_lesion(), EMPTY, 1, 0, (0, 0, 0)),
    ],
)
def test_lesion_wise_scores_are_those_of_the_brats_scorer(track, truth, prediction, dice, hd95, counts):
    case = score_arrays(truth, prediction, V_SPACING, preset=f"brats2023-{track}")
    for scores in (case.metrics, *(case.parts[region] for region in ("WT", "TC", "ET"))):
        assert (scores["lesion_dice"], scores["lesion_hd95"]) == exactly((dice, hd95))
    found = case.revealing.get("lesions", {}).get("ET")
    assert counts == (found and (found["true_positives"], found["false_positives"], found["false_negatives"]))


def test_ignored_voxels_count_for_nothing():
    truth, prediction = example_v()
    truth[20:23, 32:35, 14:16] = 2
    assert measure("dice", truth, prediction, ignore_label=2) == pytest.approx(0.665535, abs=6e-7)
    assert measure("false_positive_volume", truth, prediction, ignore_label=2) == 0


def tube(thickness):
    mask = np.zeros((20, 9, 9), np.uint8)
    mask[2:18, 3 : 3 + thickness, 3 : 3 + thickness] = 1
    return mask


def test_cldice_of_a_broken_tube():
    broken = tube(3)
    broken[9:12] = 0
    assert measure("cldice", tube(3), broken) == pytest.approx(0.896552, abs=6e-7)


def test_cldice_merges_all_labels():
    two_labels = tube(3)
    two_labels[10:] *= 2
    assert measure("cldice", two_labels, tube(3)) == 1


def test_a_tube_that_thins_to_nothing_scores_zero_against_itself():
    assert measure("cldice", tube(2), tube(2)) == 0


def test_one_blob_over_everything_finds_every_lesion():
    truth, _ = example_v()
    assert measure("lesion_f1", truth, np.ones_like(truth)) == 1
    assert measure("panoptic_quality", truth, np.ones_like(truth)) == 0


def test_in_2d_a_volume_is_an_area():
    truth, prediction = np.zeros((2, 9, 9), np.uint8)
    truth[:2, :3] = prediction[5, 5] = prediction[6, 6] = 1
    assert measure("false_negative_volume", truth, prediction, (0.5, 3)) == 6 * 1.5
    assert measure("lesion_count_difference", truth, prediction, (1, 1), connectivity=8) == 0
    assert measure("lesion_count_difference", truth, prediction, (1, 1), connectivity=4) == 1
