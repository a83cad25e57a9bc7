"""The shared curve functions, held to scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

from evaluation.common import curves


def sorted_rows(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(4, 60))
    scores = random.normal(size=rows).round(int(random.integers(0, 3)))
    positive = np.arange(rows) % int(random.integers(2, 5)) == 0
    weights = random.integers(0, 3, (rows, 3)) * random.uniform(0.5, 2, (rows, 1))
    weights[:2] += 1
    order = curves.highest_first(scores)
    return scores[order], positive[order], weights[order]


@pytest.mark.parametrize("seed", range(10))
def test_areas_equal_scikit_learns_with_ties_and_weights(seed):
    scores, positive, weights = sorted_rows(seed)
    for ours, theirs in (
        (curves.auroc, metrics.roc_auc_score),
        (curves.average_precision, metrics.average_precision_score),
    ):
        expected = [theirs(positive, scores, sample_weight=draw) for draw in weights.T]
        assert ours(scores, positive, weights) == pytest.approx(expected, abs=1e-12)


def test_counts_are_the_points_of_scikit_learns_roc_curve():
    scores, positive, weights = sorted_rows(1)
    true, false = curves.counts_at_thresholds(scores, positive, weights + 1)
    x, y, _ = metrics.roc_curve(positive, scores, sample_weight=weights[:, 0] + 1, drop_intermediate=False)
    assert false[:, 0] / false[-1, 0] == pytest.approx(x)
    assert true[:, 0] / true[-1, 0] == pytest.approx(y)


def test_missed_positives_lower_the_average_precision():
    rows = np.array([0.9, 0.8]), np.array([False, True]), np.ones((2, 1))
    assert curves.average_precision(*rows, all_positives=np.array([4.0])) == [1 / 2 * 1 / 4]


def test_a_draw_without_a_class_is_undefined():
    scores, positive = np.array([0.9, 0.1]), np.array([True, False])
    weights = np.array([[1.0, 0, 1], [1, 1, 0]])
    np.testing.assert_equal(curves.auroc(scores, positive, weights), [1, np.nan, np.nan])
    np.testing.assert_equal(curves.average_precision(scores, positive, weights), [1, np.nan, 1])
    none = scores[:0], positive[:0], weights[:0]
    assert np.isnan([curves.auroc(*none), curves.average_precision(*none)]).all()
    assert curves.counts_at_thresholds(*none).true_positives.tolist() == [[0, 0, 0]]


def test_a_thinned_curve_keeps_its_ends_and_its_shape():
    x = np.linspace(0, 1, 10_000)
    points = np.array(curves.thinned(x, x**0.1))
    assert 150 < len(points) <= 200
    assert points[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert np.trapezoid(points[:, 1], points[:, 0]) == pytest.approx(1 / 1.1, abs=1e-3)
    assert curves.thinned([0, 0, np.nan, 1], [0, 0, 1, 1]) == [(0, 0), (1, 1)]
