"""The statistics of a board's runs, from their per-case values."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from typing import Any, cast
from uuid import UUID

import numpy as np

from challenge.domain.leaderboards.ranking_schemes import Method
from challenge.domain.leaderboards.statistics import COLUMNS, FEWEST_UNITS, Standings
from evaluation import ranking
from evaluation.contract import Metric
from evaluation.ranking import Ranking, Scheme, Table, schemes, standings, verdicts
from evaluation.ranking.result_tables import Sheet

CHARTED = 30
_HARDEST = 20
_DRAWS, _FEWEST_DRAWS = 1_000, 200
_MOST_WORK = 2 * 10**8  # Values that one bootstrap goes through: a few seconds.


@dataclass(frozen=True)
class Field:
    runs: list[UUID]  # In the stored order, which is that of the sheet.
    competes: list[bool]  # A baseline has scores, but no rank.
    sheet: Sheet
    method: Method

    def ranking(self, cut: str = "", *, scheme: Scheme | None = None, draws: bool = False) -> Ranking:
        tables = [self._entered(self.sheet.table(metric, cut)) for metric in self.method.metrics]
        count = self._draws(tables, least=0 if cut else _FEWEST_DRAWS) if draws else 0
        return ranking.rank([tables], scheme or self._scheme, holm=self.method.holm, bootstrap=count)

    def standings(self, cut: str = "", metrics: Sequence[Metric] = ()) -> Standings:
        """`metrics` are those whose values are kept, as a cut's must be."""
        found = self.ranking(cut, draws=True) if cut else self._whole
        primary = self.sheet.table(self.method.primary, cut)
        intervals = np.full((2, len(self.runs)), math.nan)
        if primary.units >= FEWEST_UNITS:
            intervals = standings.interval(primary.resampled_means(standings.draw(primary.units, _DRAWS)))
        rows = [
            asdict(standing) | {"low": low, "high": high} | judgement.as_columns()
            for standing, judgement, low, high in zip(
                found.standings, found.judgements, *map(listed, intervals), strict=True
            )
        ]
        order = list(dict.fromkeys([*found.order, *range(len(self.runs))]))
        if self.method.is_plain:  # Baselines stand among the others.
            order = np.argsort(primary.sign * primary.means, kind="stable").tolist()
        return Standings(
            runs=[self.runs[at].hex for at in order],
            columns={name: [rows[at][name] for at in order] for name in COLUMNS},
            values={m.name: listed(self.sheet.table(m, cut).means[order]) for m in dict.fromkeys(metrics)},
            units=primary.units,
            draws=found.drawn_ranks.shape[1],
            tau_median=None if cut else found.tau_median,
            procedure=verdicts.procedure_of(self._scheme) if any(row["rank_low"] for row in rows) else None,
            min_units=verdicts.min_cases_of(self._scheme),
        )

    def analysis(self, cuts: Sequence[str]) -> dict[str, Any]:
        """What the charts need, of the best few. Only `cases` and `hardest` hold per-case values."""
        whole, primary = self._whole, self._whole.tables[0]
        top, per_case = whole.order[:CHARTED], all(table.units for table in whole.tables)
        shares = [
            np.bincount(np.minimum(ranks, len(top) + 1), minlength=len(top) + 2)
            for ranks in whole.drawn_ranks[:CHARTED]
        ]
        return {
            "runs": [self.runs[at] for at in top],
            "rank_counts": [each[1:].tolist() for each in shares if each.any()],
            "beats": [[other in self._tested.beats[at] for other in top] for at in top if primary.units],
            "compared": [self.runs[at] for at in sorted(whole.order)],
            "differences": [[astuple(each) for each in whole.differences_of(at).values()] for at in top],
            "schemes": {
                scheme: [found.standings[at].rank for at in top]
                for scheme in ranking.SCHEMES * per_case
                for found in [self.ranking(scheme=scheme)]
            },
            "cuts": {cut: listed(self.sheet.table(self.method.primary, cut).means[top]) for cut in cuts},
            "cases": [row[~np.isnan(row)].tolist() for row in primary.by_unit[top] if primary.units],
            "hardest": _hardest(primary.of_teams(whole.order)),
        }

    @cached_property
    def _whole(self) -> Ranking:
        return self.ranking(draws=True)

    @cached_property
    def _tested(self) -> Ranking:
        """Return the ranking with only the primary metric's table, for the significance map."""
        return replace(self._whole, tables=self._whole.tables[:1])

    @property
    def _scheme(self) -> Scheme:
        return cast(Scheme, self.method.scheme)

    def _entered(self, table: Table) -> Table:
        return replace(table, means=np.where(self.competes, table.means, math.nan))

    def _draws(self, tables: Sequence[Table], *, least: int) -> int:
        """Fewer for a costly scheme on a large board, and none where too few would be left."""
        teams, units = sum(self.competes), [table.units for table in tables]
        if min(units) < FEWEST_UNITS:
            return 0
        if "mean" in self.method.scheme:
            return _DRAWS
        rows = min(teams, schemes.MOST_TESTED) ** 2 // 2 if "test" in self.method.scheme else teams
        pairs = teams**2 // 2 * len(tables)
        affordable = min(_MOST_WORK // max(rows * sum(units) + pairs, 1), _DRAWS)
        return affordable if affordable >= _FEWEST_DRAWS else least


def _hardest(table: Table) -> list[tuple[str, float, float, float]]:
    """Each unit with its mean, least and greatest value over the teams."""
    known = [(name, row[~np.isnan(row)]) for name, row in zip(table.names, table.by_unit.T, strict=True)]
    found = [(name, float(v.mean()), float(v.min()), float(v.max())) for name, v in known if len(v)]
    return sorted(found, key=lambda each: -table.sign * each[1])[:_HARDEST]


def listed(values: Any) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
