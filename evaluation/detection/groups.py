"""Rank and pair up rows within their groups, such as the marks and lesions of each scan, as whole arrays."""

from collections.abc import Iterator

import numpy as np

from evaluation.contract.pooling import Indices

_PAIRS_AT_ONCE = 1 << 19  # This bounds the memory.


def places_in_groups(groups: Indices) -> Indices:
    """Number the rows of each group from 0. The rows must be sorted by their group."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def pairs_in_groups(left: Indices, right: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield, in blocks, the row numbers of all pairs of a left and a right row that have the same group.

    The left rows come in order, and all pairs of one left row are in the same block.
    """
    order = np.argsort(right, kind="stable")
    first = np.searchsorted(right[order], left, "left")
    counts = np.searchsorted(right[order], left, "right") - first
    step = max(1, _PAIRS_AT_ONCE // int(counts.max(initial=1)))
    for start in range(0, len(left), step):
        rows = start + np.repeat(np.arange(len(counts[start : start + step])), counts[start : start + step])
        yield rows, order[first[rows] + places_in_groups(rows)]
