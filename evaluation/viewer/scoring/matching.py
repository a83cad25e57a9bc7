"""Pairs what a run drew with what the gold holds, one to one, so that more shapes cannot earn more."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

G = TypeVar("G")
S = TypeVar("S")


def match(gold: Sequence[G], drawn: Sequence[S], worth: Callable[[G, S], float]) -> list[S | None]:
    """For each of the gold its shape, for the greatest worth in all. A pair that is worth 0 is none."""
    worths = np.array([[float(worth(target, shape)) for shape in drawn] for target in gold])
    found: list[S | None] = [None] * len(gold)
    for row, column in zip(*linear_sum_assignment(worths.reshape(len(gold), len(drawn)), True), strict=True):
        found[row] = drawn[column] if worths[row, column] > 0 else None
    return found


def after_surplus(wanted: int, drawn: int) -> float:
    """The share of its credit that a part keeps: twice the shapes that were asked for halve it."""
    return wanted / max(wanted, drawn)
