"""Compute the metrics of one target in many bootstrap draws at once.

`weights` is rows × draws. Each function returns a value for each draw, which is NaN where it is undefined.
The functions of scores take rows that are sorted from the highest score down.
"""

from typing import Literal

import numpy as np

from evaluation.common.curves import Booleans, counts_at_thresholds, ratio, running_totals
from evaluation.contract.pooling import Floats, Indices

KappaWeights = Literal["quadratic", "linear", "unweighted"]
MISSING_RISK, FAILED_RISK = -1, -2  # In place of a risk's rank.


def roc_curves(scores: Floats, positive: Booleans, weights: Floats) -> tuple[Floats, Floats]:
    """Return the false-positive rates and the sensitivities, each as thresholds × draws, from (0, 0) on."""
    true, false = counts_at_thresholds(scores, positive, weights)
    is_defined = (true[-1] > 0) & (false[-1] > 0)
    return ratio(false, false[-1] * is_defined), ratio(true, true[-1] * is_defined)


def partial_auc(scores: Floats, positive: Booleans, weights: Floats, max_rate: float) -> Floats:
    """Return the area under the ROC curve up to a false-positive rate, standardized so that chance is 0.5."""
    x, y = roc_curves(scores, positive, weights)
    widths, kept = np.diff(x, axis=0), np.diff(np.minimum(x, max_rate), axis=0)
    share = np.divide(kept, widths, out=np.zeros_like(kept), where=widths > 0)
    area = (kept * (y[:-1] + share * np.diff(y, axis=0) / 2)).sum(axis=0)
    return np.asarray((1 + (area - max_rate**2 / 2) / (max_rate - max_rate**2 / 2)) / 2)


def auc_above_sensitivity(scores: Floats, positive: Booleans, weights: Floats, sensitivity: float) -> Floats:
    """Return the whole area under the ROC curve to the right of where it reaches a sensitivity."""
    x, y = roc_curves(scores, positive, weights)
    rises, kept = np.diff(y, axis=0), np.diff(np.maximum(y, sensitivity), axis=0)
    share = np.divide(kept, rises, out=(y[1:] >= sensitivity).astype(np.float64), where=rises > 0)
    return np.asarray((np.diff(x, axis=0) * share * (y[1:] - kept / 2)).sum(axis=0))


def sensitivity_at_specificity(
    scores: Floats, positive: Booleans, weights: Floats, specificity: float
) -> Floats:
    """Return the best sensitivity of the thresholds with at least this specificity, without interpolation."""
    x, y = roc_curves(scores, positive, weights)
    return np.asarray((y * (1 - x >= specificity - np.finfo(float).eps)).max(axis=0))


def totals_by(codes: Indices, weights: Floats, count: int) -> Floats:
    """Sum the weights of the rows that have each code from 0 up to `count`, as codes × draws."""
    draws = weights.shape[1]
    if count <= 8 and draws > 1:
        return np.asarray((codes == np.arange(count)[:, None]).astype(np.float64) @ weights)
    cells = codes.astype(np.intp)[:, None] * draws + np.arange(draws)
    return np.bincount(cells.ravel(), weights.ravel(), count * draws).reshape(count, draws).astype(np.float64)


def yes_no_metrics(truth: Indices, predicted: Indices, weights: Floats) -> dict[str, Floats]:
    """Return the metrics of predictions that are 0 or 1, by name."""
    true_negatives, false_positives, misses, hits = totals_by(2 * truth + predicted, weights, 4)
    sensitivity = ratio(hits, hits + misses)
    specificity = ratio(true_negatives, true_negatives + false_positives)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "f1": ratio(2 * hits, 2 * hits + misses + false_positives),
    }


def accuracy(truth: Indices, predicted: Indices, weights: Floats) -> Floats:
    """Return the weighted share of the rows whose prediction is right."""
    wrong, right = totals_by((truth == predicted).astype(np.intp), weights, 2)
    return ratio(right, right + wrong)


def kappa(truth: Indices, predicted: Indices, weights: Floats, weighting: KappaWeights) -> Floats:
    """Return Cohen's kappa. The distance between two grades is that between their indices.

    A constant truth has no kappa, whatever the prediction, so that all teams can use the same draws.
    """
    true, given = _marginals(truth, predicted, weights)
    steps = np.arange(len(true))
    penalties = {"quadratic": steps**2, "linear": steps, "unweighted": np.sign(steps)}[weighting].astype(
        float
    )
    observed = penalties @ totals_by(np.abs(truth - predicted), weights, len(steps))
    expected = (true * (penalties[np.abs(steps[:, None] - steps)] @ given)).sum(axis=0)
    has_two_classes = np.count_nonzero(true, axis=0) > 1
    return 1 - ratio(observed * true.sum(axis=0), expected * has_two_classes)


def mcc(truth: Indices, predicted: Indices, weights: Floats) -> Floats:
    """Return the Matthews correlation. A constant prediction gets 0, and a constant truth has none."""
    true, given = _marginals(truth, predicted, weights)
    total, right = true.sum(axis=0), totals_by((truth == predicted).astype(np.intp), weights, 2)[1]
    spreads = [(each * (each.sum(axis=0) - each)).sum(axis=0) for each in (true, given)]
    correlation = ratio(right * total - (true * given).sum(axis=0), np.sqrt(spreads[0] * spreads[1]))
    return np.where((spreads[0] > 0) & (spreads[1] == 0), 0, correlation)


def c_index(times: Floats, events: Booleans, risks: Indices, weights: Floats) -> Floats:
    """Return Harrell's C: of the pairs whose earlier time is an event, the share with the higher risk there.

    The rows are sorted by time, and at equal times the events come first. `risks` are ranks from 0 up. A pair
    with a MISSING_RISK counts one half, and a pair with a FAILED_RISK is in the wrong order.
    """
    is_given = risks >= 0
    in_order, pairs = _concordance(times[is_given], events[is_given], risks[is_given], weights[is_given])
    if is_given.all():
        return ratio(in_order, pairs)
    _, all_pairs = _concordance(times, events, np.zeros_like(risks), weights)
    kept, kept_pairs = risks != FAILED_RISK, all_pairs
    if not kept.all():
        _, kept_pairs = _concordance(times[kept], events[kept], np.zeros_like(risks[kept]), weights[kept])
    return ratio(in_order + (kept_pairs - pairs) / 2, all_pairs)


def _concordance(times: Floats, events: Booleans, risks: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weight of the pairs in the right order, with ties as half, and that of all that count."""
    event_rows = np.flatnonzero(events)
    last_tied = np.searchsorted(times[event_rows], times[event_rows], "right") - 1
    # Each event is compared with the rows from `start` up to `stop`.
    start, stop = event_rows[last_tied] + 1, np.full(len(event_rows), len(times))
    own_risks, own_weights = risks[event_rows], weights[event_rows]

    def pairs_with(totals: Floats, first: Indices, end: Indices) -> Floats:
        return np.asarray(np.einsum("rd,rd->d", own_weights, totals[end] - totals[first]))

    pairs, in_order = pairs_with(running_totals(weights), start, stop), np.zeros(weights.shape[1])
    # This is a wavelet matrix, which takes n log n steps. For each bit of the risks, from the highest down,
    # the rows with a 0 move to the front, and each range narrows to the rows that share the event's bit. If
    # that bit is 1, the rows with a 0 have a lower risk. The rows that are left at the end have the same.
    for bit in reversed(range(int(risks.max(initial=0)).bit_length())):
        is_zero, own_is_one = (risks >> bit) & 1 == 0, (own_risks >> bit) & 1 == 1
        zeros = np.concatenate([[0], np.cumsum(is_zero)])
        order = np.argsort(~is_zero, kind="stable")
        risks, weights = risks[order], weights.take(order, axis=0)
        lower = running_totals(weights[: zeros[-1]])
        in_order += pairs_with(lower, zeros[start] * own_is_one, zeros[stop] * own_is_one)
        start, stop = (np.where(own_is_one, zeros[-1] + at - zeros[at], zeros[at]) for at in (start, stop))
    return in_order + pairs_with(running_totals(weights), start, stop) / 2, pairs


def _marginals(truth: Indices, predicted: Indices, weights: Floats) -> tuple[Floats, Floats]:
    count = int(max(truth.max(initial=0), predicted.max(initial=0))) + 1
    return totals_by(truth, weights, count), totals_by(predicted, weights, count)
