"""Detect that the same shape was saved more than once, even in different file formats."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.shapes import Shape

_TOLERANCE = 0.02  # In pixels or millimetres. File formats round coordinates differently.
_WEIGHTS = np.sqrt(np.arange(2, 14)) / 2  # Multiplied by `_TOLERANCE`, these add up to less than a half.
_MAX_COMPARED = 200


class ShapeSet:
    """A set of shapes, in which two shapes that differ only by rounding count as equal."""

    def __init__(self) -> None:
        # Shapes are also bucketed by a weighted sum of their features, so each is compared with few others.
        self._buckets: dict[tuple[object, int], list[NDArray[np.float64]]] = defaultdict(list)

    def __contains__(self, shape: Shape) -> bool:
        return self._contains(_exact_key(shape), _features(shape))

    def add(self, shape: Shape) -> bool:
        """Add a shape to the set. Return True if the set did not already contain it."""
        key, features = _exact_key(shape), _features(shape)
        if self._contains(key, features):
            return False
        self._buckets[key, round(float(features @ _WEIGHTS))].append(features)
        return True

    def _contains(self, key: object, features: NDArray[np.float64]) -> bool:
        sums = {round(features @ _WEIGHTS + way * _TOLERANCE * _WEIGHTS.sum()) for way in (-1, 1)}
        near = [each for total in sums for each in self._buckets.get((key, total), [])[:_MAX_COMPARED]]
        return bool(near) and bool((np.abs(near - features).max(axis=1) <= _TOLERANCE).any())


def _exact_key(shape: Shape) -> object:
    """Return the properties that two annotations must share exactly to be duplicates, such as their kind and
    image.

    File formats label annotations differently, so the text counts only for arrows.
    """
    label = shape.text.casefold() if shape.kind == "arrow" else ""
    pixels = None if shape.bitmap is None else hash(np.packbits(shape.bitmap).tobytes())
    return shape.kind, shape.sop_instance_uid, shape.frame, len(shape.points), label, pixels


def _features(shape: Shape) -> NDArray[np.float64]:
    """Return a shape's centre and spread, which do not depend on the order of its points.

    For an arrow, only the tip counts.
    """
    given = np.array(shape.points or shape.patient, np.float64)[: 1 if shape.kind == "arrow" else None]
    points = np.pad(given, [(0, 0), (0, 3 - given.shape[1])])
    middle = points.mean(axis=0)
    offsets = points - (middle)
    spread = offsets.T @ offsets / len(points)
    return np.concatenate([middle, spread.ravel() / (np.sqrt(spread.trace()) or 1)])
