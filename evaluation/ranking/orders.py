"""Turn scores into ranks, and measure how well two rankings agree. Teams run along the first axis."""

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.table import Floats

Ranks = NDArray[np.int32]

_VALUES_AT_ONCE = 15_000  # So that the arrays in between stay in the processor's cache.


def ranks(values: Floats, tolerance: float = 0) -> Ranks:
    """Rank the teams in each column, lowest value first.

    Ties share the best rank, as in 1, 1, 3, and NaN is last.

    Values whose relative difference is at most `tolerance` are tied.
    """
    teams, columns = values.shape
    result, step = np.empty((columns, teams), np.int32), max(1, _VALUES_AT_ONCE // max(teams, 1))
    for start in range(0, columns, step):
        keys = np.ascontiguousarray(values[:, start : start + step].T)
        result[start : start + step] = _ranks_in_rows(keys, tolerance)
    return result.T


def _ranks_in_rows(keys: Floats, tolerance: float) -> Ranks:
    if not np.isfinite(keys).all():
        keys = np.nan_to_num(keys, nan=np.finfo(np.float64).max)
    rows, teams = keys.shape
    order = np.argsort(keys, axis=1)
    order += np.arange(rows)[:, None] * teams
    ordered = keys.ravel().take(order)
    places = np.tile(np.arange(1, teams + 1, dtype=np.int32), (rows, 1))
    apart = ordered[:, 1:] - ordered[:, :-1] > tolerance * np.abs(ordered[:, :-1])
    if not apart.all():
        places[:, 1:] *= apart
        np.maximum.accumulate(places, axis=1, out=places)
    result = np.empty(keys.size, np.int32)
    result[order.ravel()] = places.ravel()
    return result.reshape(keys.shape)


def kendall_tau(full: Ranks, drawn: Ranks) -> Floats:
    """Compute Kendall's tau-b between the teams' ranking on all cases and their ranking in each bootstrap
    sample.

    It is NaN where all teams are tied in either ranking.
    """
    order = np.argsort(full)
    dtype = np.int16 if len(full) < 2**15 else np.int32
    full, drawn = full[order], np.ascontiguousarray(drawn[order], dtype)
    agreed, pairs = np.zeros(drawn.shape[1], np.int64), 0
    # A team's pairs with those that rank behind it on all cases agree if those are behind in the draw too.
    for team, first_behind in enumerate(np.searchsorted(full, full, "right").tolist()):
        behind = drawn[first_behind:]
        signs = (behind > drawn[team]).view(np.int8) - (behind < drawn[team]).view(np.int8)
        agreed += signs.sum(axis=0, dtype=dtype)
        pairs += len(behind)
    with np.errstate(invalid="ignore"):
        return np.asarray(agreed / np.sqrt(_untied_pairs(drawn) * pairs))


def _untied_pairs(places: NDArray[np.signedinteger]) -> Floats:
    """Count the pairs of teams that have different ranks, in each column."""
    teams, columns = places.shape
    width = int(places.max(initial=0)) + 1
    sizes = np.bincount((places + np.arange(columns) * width).ravel(), minlength=columns * width)
    ties = sizes.reshape(columns, width)
    return np.asarray((teams**2 - np.einsum("cr,cr->c", ties, ties)) / 2)
