"""Turn scores into ranks, and measure how well two rankings agree. Teams run along the first axis."""

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.table import Floats

Ranks = NDArray[np.int32]


def ranks(values: Floats, tolerance: float = 0) -> Ranks:
    """Rank the teams in each column, lowest value first.

    Ties share the best rank, as in 1, 1, 3, and NaN is last.

    Values whose relative difference is at most `tolerance` are tied.
    """
    keys = np.ascontiguousarray(values.T)
    if not np.isfinite(keys).all():
        keys = np.nan_to_num(keys, nan=np.finfo(np.float64).max)
    columns, teams = keys.shape
    order = np.argsort(keys, axis=1)
    order += np.arange(columns)[:, None] * teams
    ordered = keys.ravel().take(order)
    places = np.tile(np.arange(1, teams + 1, dtype=np.int32), (columns, 1))
    apart = ordered[:, 1:] - ordered[:, :-1] > tolerance * np.abs(ordered[:, :-1])
    if not apart.all():
        places[:, 1:] *= apart
        np.maximum.accumulate(places, axis=1, out=places)
    result = np.empty(keys.size, np.int32)
    result[order.ravel()] = places.ravel()
    return result.reshape(keys.shape).T


def kendall_tau(full: Ranks, drawn: Ranks) -> Floats:
    """Compute Kendall's tau-b between the teams' ranking on all cases and their ranking in each bootstrap
    sample.

    It is NaN where all teams are tied in either ranking.
    """
    order = np.argsort(full)
    dtype = np.int16 if len(full) < 2**15 else np.int32
    full, drawn = full[order], np.ascontiguousarray(drawn[order], dtype)
    agreed, untied = np.zeros((2, drawn.shape[1]))
    pairs = 0
    for team, rank in enumerate(full):
        signs = np.sign(drawn[team + 1 :] - drawn[team])
        behind = signs[np.searchsorted(full, rank, "right") - team - 1 :]
        agreed += behind.sum(axis=0, dtype=dtype)
        untied += np.abs(signs).sum(axis=0, dtype=dtype)
        pairs += len(behind)
    with np.errstate(invalid="ignore"):
        return np.asarray(agreed / np.sqrt(untied * pairs))
