"""Match predicted boxes with true ones by COCO's rules, and compute a precision-recall curve."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.boxes.reading import Boxes
from evaluation.detection.groups import pairs_in_groups, places_in_groups

# One bit for each IoU threshold, with the lowest threshold in bit 0.
Bits = NDArray[np.uint32]


def best_boxes(boxes: Boxes, limit: int) -> Boxes:
    """Keep the `limit` best boxes of each image and class, and sort all by class and then by falling score.

    Equal scores are in the order of the images' ids, and then in the file's order, as in pycocotools.
    """
    ranked = boxes.take(np.lexsort((-boxes.scores, _groups(boxes))))
    kept = ranked.take(places_in_groups(_groups(ranked)) < limit)
    return kept.take(np.lexsort((kept.cases, -kept.scores, kept.classes)))


def match(predicted: Boxes, true: Boxes, thresholds: Sequence[float], *, strict: bool) -> tuple[Bits, Bits]:
    """Return the thresholds at which each predicted box is a hit, and those at which a crowd absorbs it.

    In the order of `best_boxes`, each box takes the free true box of its image and class with which it has
    the highest IoU. If none reaches the threshold, it may fall into a crowd, and then counts for nothing.
    With `strict`, the IoU must be above the threshold. The thresholds must rise.
    """
    hits, absorbed = [0] * len(predicted.cases), [0] * len(predicted.cases)
    taken, is_crowd = [0] * len(true.cases), true.is_crowd.tolist()
    # pycocotools lets a perfect box reach the threshold 1 in spite of rounding errors.
    limits = thresholds if strict else np.minimum(thresholds, 1 - 1e-10)
    for boxes, targets in pairs_in_groups(_groups(predicted), _groups(true)):
        iou = _iou(predicted.rectangles[boxes], true.rectangles[targets], true.is_crowd[targets])
        reached = (1 << np.searchsorted(limits, iou, "left" if strict else "right")) - 1
        near = np.flatnonzero(reached)
        # Of two true boxes with equal IoU, pycocotools takes the later one.
        near = near[np.lexsort((-targets[near], -iou[near], true.is_crowd[targets[near]], boxes[near]))]
        for box, target, bits in zip(
            *(each[near].tolist() for each in (boxes, targets, reached)), strict=True
        ):
            if is_crowd[target]:
                absorbed[box] |= bits & ~hits[box]
            else:
                won = bits & ~hits[box] & ~taken[target]
                hits[box] |= won
                taken[target] |= won
    return np.array(hits, np.uint32), np.array(absorbed, np.uint32)


def curve(hits: Bits, absorbed: Bits) -> Floats:
    """Return the interpolated precision at each of one class's hits, at the lowest threshold.

    The rows are its predicted boxes by falling score. The interpolated precision is the highest at that
    recall or any higher one.
    """
    counted = np.flatnonzero(hits[absorbed & 1 == 0] & 1) + 1
    precision = np.arange(1, len(counted) + 1) / counted
    return np.maximum.accumulate(precision[::-1])[::-1]


def _groups(boxes: Boxes) -> Indices:
    """Give each pair of an image and a class one number."""
    return (boxes.cases << 32) | boxes.classes


def _iou(one: Floats, other: Floats, is_crowd: NDArray[np.bool_]) -> Floats:
    """Return the IoU of pairs of boxes. With a crowd, it is the share of the first box that is inside."""
    ends = np.minimum(one[:, :2] + one[:, 2:], other[:, :2] + other[:, 2:])
    shared = (ends - np.maximum(one[:, :2], other[:, :2])).clip(0).prod(axis=1)
    area = one[:, 2] * one[:, 3]
    union = np.where(is_crowd, area, area + other[:, 2] * other[:, 3] - shared)
    return np.asarray(np.divide(shared, union, out=np.zeros(len(shared)), where=(shared > 0) & (union > 0)))
