"""Combine teams' rankings on several metrics, parts or tasks into one, and break its ties."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking import orders, schemes
from evaluation.ranking.orders import Ranks
from evaluation.ranking.schemes import CaseRanks
from evaluation.ranking.table import Floats, Table


class TieBreak(NamedTuple):
    """A table whose means decide between tied teams. It is resampled with the task at index `task`."""

    table: Table
    task: int = 0


def shared_by_all(tables: Mapping[str, Table], teams: NDArray[np.bool_]) -> dict[str, Table]:
    """Keep the tables of those parts or subgroups in which each of `teams` has a score.

    A team has no score on a part that is neither in the ground truth nor in its submission. If such a part
    counted, a team that alone predicts an absent organ would be first in it.
    """
    return {name: table for name, table in tables.items() if not np.isnan(table.means[teams]).any()}


def align_units(tables: Sequence[Table]) -> tuple[list[str], list[NDArray[np.intp]]]:
    """List the units (cases or scans) of all of a task's tables, and where each table's units are in that
    list.

    The tables need not have the same units. For example, a case without a lesion has no Dice.
    """
    # Tables that do not name their units have the same ones if they have the same number.
    own_names = [
        table.names or [f"{table.units}:{unit:09}" for unit in range(table.units)] for table in tables
    ]
    names = sorted({name for own in own_names for name in own})
    positions = {name: position for position, name in enumerate(names)}
    return names, [np.array([positions[name] for name in own], np.intp) for own in own_names]


def mean_ranks(places: Sequence[Ranks], weights: Sequence[float | Floats]) -> Floats:
    """Compute each team's weighted mean rank over several rankings, each of which is teams × draws.

    A weight may differ from draw to draw.
    """
    total = sum(weight * each for weight, each in zip(weights, places, strict=True))
    with np.errstate(invalid="ignore"):
        return np.asarray(total / sum(weights), np.float64)


def ranks_combined_per_case(tables: Sequence[Table], weights: Sequence[float]) -> CaseRanks:
    """Rank the teams within each case of each table, and take the weighted mean of a team's ranks in each
    case.

    A rank that does not apply to a case is left out of that case's mean. A team without any score in a table
    is last in all its cases, unless it has no score in any of the tables.
    """
    names, positions = align_units(tables)
    takes_part = np.logical_or.reduce([~np.isnan(table.means) for table in tables])
    sums, totals = np.zeros((2, len(takes_part), len(names)))
    for table, weight, columns in zip(tables, weights, positions, strict=True):
        has_score = ~np.isnan(table.means)
        if not has_score.any():
            continue
        places = np.full((len(takes_part), table.units), math.nan)
        places[has_score] = schemes.ranked_by_case(table.of_teams(np.flatnonzero(has_score))).by_unit
        places[takes_part & ~has_score] = np.where(np.isnan(places).all(axis=0), math.nan, takes_part.sum())
        sums[:, columns] += weight * np.nan_to_num(places)
        totals[:, columns] += weight * ~np.isnan(places)
    with np.errstate(invalid="ignore"):
        return CaseRanks.of_units(sums / totals, names)


def break_ties(places: Ranks, keys: Sequence[Floats], tolerance: float) -> tuple[Ranks, NDArray[np.intp]]:
    """Order tied teams by each of `keys` in turn, lowest first and NaN last.

    Return the new ranks and, for each of them, the index of the last key that separated its team from a tied
    one, or -1. All arrays are teams × draws.
    """
    deciding = np.full(places.shape, -1, np.intp)
    for index, key in enumerate(keys):
        refined = orders.ranks(places * (len(places) + 1.0) + orders.ranks(key, tolerance))
        deciding[_sizes_of_ties(refined) < _sizes_of_ties(places)] = index
        places = refined
    return places, deciding


def _sizes_of_ties(places: Ranks) -> Ranks:
    """Count how many teams share each team's rank, including the team itself."""
    from_the_end = orders.ranks(-places.astype(np.float64))
    return np.asarray(len(places) + 2 - places - from_the_end, np.int32)
