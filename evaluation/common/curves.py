"""Compute ROC and precision-recall curves, and the areas under them, for many bootstrap draws at once.

Every function takes rows that are sorted from the highest score to the lowest, as by `highest_first`. Rows
with equal scores share one threshold, so their order changes nothing. `weights` is rows × draws, like
`Sample.weights`, and a result has one value for each draw, which is NaN where it is undefined.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.contract.pooling import Floats, Indices

Booleans = NDArray[np.bool_]
MAX_CHART_POINTS = 200


class Counts(NamedTuple):
    """The weight of the positives and of the negatives that reach each threshold, as thresholds × draws.

    The first threshold is above every score, so its counts are 0. The others are the distinct scores.
    """

    true_positives: Floats
    false_positives: Floats


def highest_first(scores: ArrayLike) -> Indices:
    """Return the order of rows in which the other functions need them."""
    keys = -np.asarray(scores, np.float64)
    order = np.argsort(keys)
    # The fast sort orders ties differently on different processors, which would change how sums are rounded.
    return np.argsort(keys, kind="stable") if (keys[order[1:]] == keys[order[:-1]]).any() else order


def counts_at_thresholds(scores: Floats, positive: Booleans, weights: Floats) -> Counts:
    """Count the true and false positives at each distinct score. These are the points of every curve."""
    is_positive = np.asarray(positive, bool)
    ends = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], [len(scores) > 0]]))
    positives_before = np.concatenate([[0], np.cumsum(is_positive)])[ends]
    return Counts(
        running_totals(weights.compress(is_positive, axis=0)).take(positives_before, axis=0),
        running_totals(weights.compress(~is_positive, axis=0)).take(ends - positives_before, axis=0),
    )


def auroc(scores: Floats, positive: Booleans, weights: Floats) -> Floats:
    """Return the weighted share of positive-negative pairs in which the positive has the higher score.

    A tie counts one half. The value is NaN in a draw that lacks positives or negatives.
    """
    is_positive = np.asarray(positive, bool)
    positives, negatives = (
        weights.compress(is_positive, axis=0),
        running_totals(weights.compress(~is_positive, axis=0)),
    )
    of_negatives, of_positives = scores[~is_positive], scores[is_positive]
    higher, at_least = (_reaching(of_negatives, of_positives, ties) for ties in (False, True))
    out_of_order = np.einsum("rd,rd->d", positives, negatives.take(higher, axis=0))
    if not np.array_equal(higher, at_least):
        out_of_order = (out_of_order + np.einsum("rd,rd->d", positives, negatives.take(at_least, axis=0))) / 2
    pairs = positives.sum(axis=0) * negatives[-1]
    return ratio(pairs - out_of_order, pairs)


def average_precision(
    scores: Floats, positive: Booleans, weights: Floats, *, all_positives: Floats | None = None
) -> Floats:
    """Return the sum, over the distinct scores, of the precision times the gain in recall.

    Nothing is interpolated. `all_positives` is recall's denominator in each draw. Give it if some positives
    have no row, such as lesions that were missed. The value is NaN in a draw without positives.
    """
    is_positive = np.asarray(positive, bool)
    positives, thresholds = weights.compress(is_positive, axis=0), scores[is_positive]
    found = running_totals(positives)
    true = found[_reaching(thresholds, thresholds, ties=True)]
    false = running_totals(weights.compress(~is_positive, axis=0))[
        _reaching(scores[~is_positive], thresholds, ties=True)
    ]
    # Where nothing reaches a threshold, the row's own weight is 0 too, so its precision does not matter.
    precision = np.divide(true, true + false, out=np.zeros_like(true), where=true > 0)
    total = found[-1] if all_positives is None else all_positives
    return ratio(np.einsum("rd,rd->d", positives, precision), total)


def thinned(x: ArrayLike, y: ArrayLike, max_points: int = MAX_CHART_POINTS) -> list[tuple[float, float]]:
    """Choose some of a curve's points for a chart, at even steps along its length and with both ends.

    Points that are NaN, infinite or the same as the one before are left out.
    """
    axes = np.array([x, y], np.float64)
    axes = axes.compress(np.isfinite(axes).all(axis=0), axis=1)
    steps = np.abs(np.diff(axes, axis=1, prepend=axes[:, :1]))
    is_new: Booleans = steps.sum(axis=0) > 0
    is_new[:1] = True
    if np.count_nonzero(is_new) > max_points:
        extent = np.ptp(axes, axis=1, keepdims=True)
        length = np.cumsum((steps / np.where(extent > 0, extent, 1)).sum(axis=0))
        is_new[1:] = False
        is_new[np.searchsorted(length, np.linspace(0, length[-1], max_points))] = True
    return [(across, up) for across, up in axes[:, is_new].round(6).T.tolist()]


def running_totals(weights: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2, ... rows of `weights`, which is one row more than it has."""
    totals = np.empty((len(weights) + 1, weights.shape[1]))
    totals[0] = 0
    np.cumsum(weights, axis=0, out=totals[1:])
    return totals


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide two arrays, and give NaN where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def _reaching(scores: Floats, thresholds: Floats, ties: bool) -> Indices:
    """Count, for each threshold, the sorted scores above it, or with `ties` those that are at least it."""
    return len(scores) - np.searchsorted(scores[::-1], thresholds, "left" if ties else "right")
