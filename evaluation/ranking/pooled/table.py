"""The table of one pooled metric for all teams, which holds their values in the same bootstrap draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.pooled.draws import MAX_DRAWS, Drawn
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

    def resampled_means(self, counts: Floats) -> Floats:
        """Return each team's stored value in the draws that `draw_together` chose and gave `counts` for."""
        if counts.shape != (1, self.drawn.shape[1]):
            raise ValueError("A pooled metric has values only in its stored draws. Use `draw_together`.")
        return self.drawn

    @cached_property
    def in_usable_draws(self) -> Floats:
        """Return each team's values in the draws in which every team with a score has one."""
        return self.drawn[:, _usable_draws([self])[:MAX_DRAWS]]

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
    ranks without intervals. The same holds if the draws say nothing, as when a class has a single case.
    `names` are the sorted names of the units, if they are known.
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
    return table if table.in_usable_draws.size and table.freedom.any() else plain


def any_pooled(tables: Iterable[Table]) -> bool:
    return any(isinstance(table, PooledTable) for table in tables)


def draw_together(tables: Sequence[Table], draws: int) -> list[tuple[Table, Floats]]:
    """Choose the same bootstrap draws for some tables, of which at least one is pooled.

    Return each table with the counts to pass to its `resampled_means`. A draw in which a pooled metric is
    undefined for any team is replaced by a later one, for all teams and tables alike. So there may be fewer
    draws than were asked for, and none if too few are left.
    """
    pooled = [table for table in tables if isinstance(table, PooledTable)]
    numbers = _usable_draws(pooled)[:draws]
    return [
        (replace(table, drawn=table.drawn[:, numbers]), np.ones((1, len(numbers))))
        if isinstance(table, PooledTable)
        else (table, _counts_of(table, pooled, numbers))
        for table in tables
    ]


def _counts_of(table: Table, pooled: Sequence[PooledTable], numbers: NDArray[np.intp]) -> Floats:
    """Return how often each unit of an ordinary table is in the draws of a pooled one that has its units."""
    if not (table.units and len(numbers)):
        return np.zeros((table.units, len(numbers)))
    layout, units, rows = "0", table.units, list(range(table.units))  # Failing that, it is drawn on its own.
    for other in sorted(pooled, key=lambda other: other.units):
        places = {name: place for place, name in enumerate(other.names)}
        if table.names and places.keys() >= set(table.names):
            layout, units, rows = other.layout, other.units, [places[name] for name in table.names]
            break
    blocks = counts_in_blocks(layout, units, 0, int(numbers[-1]) + 1)
    return np.hstack([counts[rows] for counts in blocks])[:, numbers].astype(np.float64)


def _usable_draws(tables: Sequence[PooledTable]) -> NDArray[np.intp]:
    """List the numbers of the draws in which every team with a score has a value in every table."""
    count = min(table.drawn.shape[1] for table in tables)
    undefined = [np.isnan(table.drawn[~np.isnan(table.means), :count]).any(axis=0) for table in tables]
    numbers = np.flatnonzero(~np.logical_or.reduce(undefined))
    return numbers if len(numbers) >= MIN_USABLE_DRAWS else numbers[:0]
