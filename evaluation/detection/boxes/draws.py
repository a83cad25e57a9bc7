"""Compute each class's average precision in many bootstrap draws, with loops that Numba compiles."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evaluation.contract import Sample
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.settings import Interpolation

# pycocotools builds its recalls this way. Some are a rounding error above their hundredth, which matters.
_RECALLS = {"101-point": np.linspace(0, 1, 101), "11-point": np.linspace(0, 1, 11), "all-points": np.empty(0)}


def precision_by_class(sample: Sample, bits: Sequence[int], interpolation: Interpolation) -> Floats:
    """Return the average precision as classes × draws, averaged over the IoU thresholds with these bits.

    The rows are sorted by class, and a class's boxes by falling score. A box whose image is drawn twice
    counts as two boxes in a row. The value is NaN in a draw that has no true box of the class.
    """
    classes = sample.columns["class"]
    starts = np.flatnonzero(classes[1:] != classes[:-1]) + 1
    return _precision_by_class(
        np.concatenate([[0], starts, [len(classes)]]),
        np.asarray(sample.columns["lesions"], np.intp),
        np.asarray(sample.columns["hits"], np.uint32),
        np.asarray(sample.columns["absorbed"], np.uint32),
        np.asarray(sample.case_of_row, np.intp),
        np.ascontiguousarray(sample.case_weights),
        np.array(bits, np.intp),
        _RECALLS[interpolation],
    )


@njit(cache=True, nogil=True)
def _precision_by_class(
    bounds: Indices,
    lesions: Indices,
    hits: NDArray[np.uint32],
    absorbed: NDArray[np.uint32],
    case_of_row: Indices,
    case_weights: Floats,
    bits: Indices,
    recalls: Floats,
) -> Floats:
    draws = case_weights.shape[1]
    by_class = np.zeros((len(bounds) - 1, draws))
    for place in range(len(bounds) - 1):
        count = 0
        for row in range(bounds[place], bounds[place + 1]):
            count += (hits[row] | absorbed[row]) != 0
        # Most boxes match nothing at any threshold. Only their running total matters, so they are read once.
        matched, seen_at = np.zeros(count, np.intp), np.zeros((count, draws))
        seen, true_boxes = np.zeros(draws), np.zeros(draws)
        done = 0
        for row in range(bounds[place], bounds[place + 1]):
            case = case_of_row[row]
            if lesions[row]:
                for draw in range(draws):
                    true_boxes[draw] += lesions[row] * case_weights[case, draw]
            elif done < count:
                for draw in range(draws):
                    seen[draw] += case_weights[case, draw]
                if hits[row] | absorbed[row]:
                    for draw in range(draws):
                        seen_at[done, draw] = seen[draw]
                    matched[done] = row
                    done += 1

        true_at, precision_at = np.zeros((count, draws)), np.zeros((count, draws))
        for bit in bits:
            true, ignored = np.zeros(draws), np.zeros(draws)
            found = 0
            for number in range(count):
                row = matched[number]
                case = case_of_row[row]
                if (hits[row] >> bit) & 1:
                    for draw in range(draws):
                        true[draw] += case_weights[case, draw]
                        counted = seen_at[number, draw] - ignored[draw]
                        true_at[found, draw] = true[draw]
                        precision_at[found, draw] = true[draw] / counted if counted > 0 else 0.0
                    found += 1
                elif (absorbed[row] >> bit) & 1:
                    for draw in range(draws):
                        ignored[draw] += case_weights[case, draw]
            for number in range(found - 2, -1, -1):
                for draw in range(draws):
                    precision_at[number, draw] = max(
                        precision_at[number, draw], precision_at[number + 1, draw]
                    )
            for draw in range(draws):
                by_class[place, draw] += _mean_over_recalls(
                    true_at, precision_at, found, draw, true_boxes[draw], recalls
                )
    return by_class / len(bits)


@njit(cache=True, nogil=True)
def _mean_over_recalls(
    true_at: Floats, precision_at: Floats, found: int, draw: int, true_boxes: float, recalls: Floats
) -> float:
    """Average one draw's interpolated precision at some recalls, or over the whole curve if there are none.

    The first `found` rows of the arrays hold the true positives and the precision at each hit.
    """
    if true_boxes == 0:
        return np.nan
    total, before, reached = 0.0, 0.0, 0
    for hit in range(found):
        true = true_at[hit, draw]
        if len(recalls) == 0:
            total += (true - before) * precision_at[hit, draw]
            before = true
        else:
            recall, first = true / true_boxes, reached
            while reached < len(recalls) and recalls[reached] <= recall:
                reached += 1
            total += (reached - first) * precision_at[hit, draw]
    return total / (len(recalls) if len(recalls) else true_boxes)
