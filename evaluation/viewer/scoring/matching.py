"""Match drawn shapes one to one with ground-truth targets, so that drawing extra shapes cannot earn more."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

G = TypeVar("G")
S = TypeVar("S")


def match(targets: Sequence[G], drawn: Sequence[S], worth: Callable[[G, S], float]) -> list[S | None]:
    """Return the shape matched to each target, choosing the pairs with the highest total `worth`.

    A target gets None if no shape is left for it, or if the pair is worth 0.
    """
    worths = np.array([[float(worth(target, shape)) for shape in drawn] for target in targets])
    matches: list[S | None] = [None] * len(targets)
    for row, column in zip(
        *linear_sum_assignment(worths.reshape(len(targets), len(drawn)), True), strict=True
    ):
        matches[row] = drawn[column] if worths[row, column] > 0 else None
    return matches


def surplus_factor(required: int, drawn: int) -> float:
    """Return the factor that penalizes drawing more annotations than required: 1 for no extras, and 0.5 for
    twice the required number.
    """
    return required / max(required, drawn)
