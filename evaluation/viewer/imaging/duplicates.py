"""Tells a shape that was saved before, in whatever format."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.shapes import Shape

_ALIKE = 0.02  # In pixels, or millimetres. Formats round differently.
_WEIGHTS = np.sqrt(np.arange(2, 14)) / 2  # Times `_ALIKE`, they add up to less than a half.
_MOST_COMPARED = 200


class Seen:
    def __init__(self) -> None:
        # By a weighted sum of their traits too, so that a shape is compared with few others.
        self._traits: dict[tuple[object, int], list[NDArray[np.float64]]] = defaultdict(list)

    def __contains__(self, shape: Shape) -> bool:
        return self._holds(_sort(shape), _traits(shape))

    def add(self, shape: Shape) -> bool:
        """Whether it is new."""
        sort, traits = _sort(shape), _traits(shape)
        if new := not self._holds(sort, traits):
            self._traits[sort, round(float(traits @ _WEIGHTS))].append(traits)
        return new

    def _holds(self, sort: object, traits: NDArray[np.float64]) -> bool:
        sums = {round(traits @ _WEIGHTS + way * _ALIKE * _WEIGHTS.sum()) for way in (-1, 1)}
        near = [each for total in sums for each in self._traits.get((sort, total), [])[:_MOST_COMPARED]]
        return bool(near) and bool((np.abs(near - traits).max(axis=1) <= _ALIKE).any())


def _sort(shape: Shape) -> object:
    """Formats differ in a shape's label. Only an arrow's says anything."""
    label = shape.text.casefold() if shape.kind == "arrow" else ""
    pixels = None if shape.bitmap is None else hash(np.packbits(shape.bitmap).tobytes())
    return shape.kind, shape.sop_instance_uid, shape.frame, len(shape.points), label, pixels


def _traits(shape: Shape) -> NDArray[np.float64]:
    """Its middle and its spread, which do not depend on where a format starts it. An arrow is its tip."""
    given = np.array(shape.points or shape.patient, np.float64)[: 1 if shape.kind == "arrow" else None]
    points = np.pad(given, [(0, 0), (0, 3 - given.shape[1])])
    offsets = points - (middle := points.mean(axis=0))
    spread = offsets.T @ offsets / len(points)
    return np.concatenate([middle, spread.ravel() / (np.sqrt(spread.trace()) or 1)])
