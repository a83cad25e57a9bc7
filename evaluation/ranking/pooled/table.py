"""The table of one pooled metric for all teams, which holds their values in the same bootstrap draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.pooled.draws import Drawn
from evaluation.ranking.pooled.samples import counts_in_blocks
from evaluation.ranking.table import Floats, Table

MIN_USABLE_DRAWS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledTable(Table):
    """A pooled metric's value for each team, on the real data and in numbered bootstrap draws.

    It has no per-case values, so only the ranking scheme mean-then-rank can use it.
    """

    drawn: Floats  # Teams × draws. NaN where the metric is undefined.
    drawn_units: int
    layout: str
    units_with_data: NDArray[np.intp]
    freedom: Floats

    @property
    def units(self) -> int:
        return self.drawn_units

    @property
    def has_case_values(self) -> bool:
        return False

    @property
    def interval_tail(self) -> float:
        """Return a share below 2.5% if the metric rests on few cases, whose draws vary too little.

        This is the expanded percentile interval, which is as wide as a t interval if the draws are normal.
        """
        from scipy.special import ndtr, stdtrit

        known = self.freedom[self.freedom > 0]
        freedom = float(known.min()) if len(known) else 1
        return float(ndtr(np.sqrt((freedom + 1) / freedom) * stdtrit(freedom, super().interval_tail)))

    @cached_property
    def cases_by_team(self) -> NDArray[np.intp]:
        return self.units_with_data

    def of_teams(self, teams: Sequence[int] | NDArray[np.intp]) -> Self:
        rows = np.asarray(teams, np.intp)
        return replace(
            super().of_teams(rows),
            drawn=self.drawn[rows],
            units_with_data=self.units_with_data[rows],
            freedom=self.freedom[rows],
        )


def table_of(
    scores: Floats, draws: Sequence[Drawn | None], *, higher_is_better: bool = True, names: Sequence[str] = ()
) -> Table:
    """Build a pooled metric's table from each team's score and drawn values.

    If a team has a score but no draws that pair with the others', the table has scores only. It then gives
    ranks without intervals. `names` are the sorted names of the units, if they are known.
    """
    plain = Table.of_sets(scores, higher_is_better=higher_is_better)
    scored = np.flatnonzero(~np.isnan(scores))
    known = [drawn for team in scored.tolist() if (drawn := draws[team])]
    if len(known) < len(scored) or len({drawn.layout for drawn in known}) != 1:
        return plain
    count = min(len(drawn.values) for drawn in known)
    values = np.full((len(scores), count), np.nan)
    values[scored] = [drawn.values[:count] for drawn in known]
    table = PooledTable(
        plain.means,
        plain.sums,
        plain.weights,
        higher_is_better,
        names=names,
        drawn=values,
        drawn_units=known[0].units,
        layout=known[0].layout,
        units_with_data=np.array([drawn.units_with_data if drawn else 0 for drawn in draws], np.intp),
        freedom=np.array([drawn.freedom if drawn else 0 for drawn in draws], np.float64),
    )
    return table if len(_usable_draws([table])) else plain


def any_pooled(tables: Sequence[Table]) -> bool:
    return any(isinstance(table, PooledTable) for table in tables)


def resampled_together(tables: Sequence[Table], draws: int) -> list[Floats]:
    """Return each table's scores in the same bootstrap draws, as teams × draws. One table at least is pooled.

    A draw in which a pooled metric is undefined for any team is replaced by a later one, for all teams and
    tables alike. So there may be fewer draws than were asked for, and none if too few are left.
    """
    pooled = [table for table in tables if isinstance(table, PooledTable)]
    numbers = _usable_draws(pooled)[:draws]

    def scores_of(table: Table) -> Floats:
        if isinstance(table, PooledTable):
            return np.where(np.isnan(table.means)[:, None], np.nan, table.drawn[:, numbers])
        if not len(numbers):
            return np.empty((len(table.means), 0))
        blocks = _counts_of(table, pooled, int(numbers[-1]) + 1)
        means = np.hstack([table.resampled_means(counts) for counts in blocks])[:, numbers]
        return np.where(np.isnan(table.means)[:, None], np.nan, means)

    return [scores_of(table) for table in tables]


def _counts_of(table: Table, pooled: Sequence[PooledTable], draws: int) -> Iterator[Floats]:
    """Yield how often each unit of an ordinary table is in the draws of a pooled table that has its units."""
    for other in sorted(pooled, key=lambda other: other.units):
        places = {name: place for place, name in enumerate(other.names)}
        if table.names and places.keys() >= set(table.names):
            rows = [places[name] for name in table.names]
            return (counts[rows] for counts in counts_in_blocks(other.layout, other.units, 0, draws))
    return counts_in_blocks("0", table.units, 0, draws)


def _usable_draws(tables: Sequence[PooledTable]) -> NDArray[np.intp]:
    """List the numbers of the draws in which every team with a score has a value in every table."""
    count = min(table.drawn.shape[1] for table in tables)
    undefined = [np.isnan(table.drawn[~np.isnan(table.means), :count]).any(axis=0) for table in tables]
    numbers = np.flatnonzero(~np.logical_or.reduce(undefined))
    return numbers if len(numbers) >= MIN_USABLE_DRAWS else numbers[:0]
