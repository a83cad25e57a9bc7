"""A ranking over one or more tables, with its bootstrap."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking import orders, schemes, significance
from evaluation.ranking.orders import Ranks
from evaluation.ranking.schemes import Scheme
from evaluation.ranking.table import Floats, Table
from evaluation.ranking.verdicts import Comparison, Difference, Judgement, TableScores

_SEED = 20_211_028
_SAME = 1e-12  # A matrix product adds in any order. Resampled scores this near are a tie.


@dataclass(frozen=True)
class Standing:
    """The intervals hold 95% of the draws. Without a bootstrap they are None, and all is without a score."""

    score: float | None = None
    rank: int | None = None
    score_low: float | None = None
    score_high: float | None = None
    rank_low: int | None = None
    rank_high: int | None = None
    p_first: float | None = None


@dataclass(frozen=True, eq=False)
class Ranking:
    """Teams go by their row in the tables."""

    standings: list[Standing]
    order: list[int]  # Of the ranked teams, best first.
    drawn_ranks: Ranks  # Those teams × draws.
    tables: Sequence[Table]
    comparison: Comparison | None = None  # Of the ranked teams, in the order of their rows.

    @cached_property
    def judgements(self) -> list[Judgement]:
        """Return each team's verdict against the leader, and the ranks that agree with all verdicts."""
        found = (
            dict(zip(sorted(self.order), self.comparison.judgements, strict=True)) if self.comparison else {}
        )
        return [found.get(team, Judgement()) for team in range(len(self.standings))]

    def differences_of(self, team: int) -> dict[int, Difference]:
        """Return a ranked team's score minus that of each ranked team, with simultaneous intervals."""
        assert self.comparison is not None
        ranked = sorted(self.order)
        return dict(zip(ranked, self.comparison.differences_of(ranked.index(team)), strict=True))

    @cached_property
    def tau_median(self) -> float | None:
        """Kendall's tau-b of the draws' rankings against the full one."""
        full = np.array([self.standings[team].rank for team in self.order], np.int32)
        taus = orders.kendall_tau(full, self.drawn_ranks)
        return None if np.isnan(taus).all() else float(np.nanmedian(taus))

    @cached_property
    def beats(self) -> dict[int, list[int]]:
        """For the best 200: whom each is significantly better than in every table, adjusted by Holm."""
        tested = self.order[: schemes.MOST_TESTED]
        found = np.logical_and.reduce([significance.beats(table.of_teams(tested)) for table in self.tables])
        return {
            team: [tested[at] for at in np.flatnonzero(row)] for team, row in zip(tested, found, strict=True)
        }


def rank(
    tasks: Table | Sequence[Table | Sequence[Table]],
    scheme: Scheme = schemes.DEFAULT,
    *,
    holm: bool = False,
    bootstrap: int = 1_000,
) -> Ranking:
    """Each task is a table, or one for each of its metrics. Several are combined by mean rank.

    A task's metrics are resampled together. A team without a score in one table is last there.
    """
    groups = [
        [task] if isinstance(task, Table) else task
        for task in ([tasks] if isinstance(tasks, Table) else tasks)
    ]
    tables = [table for group in groups for table in group]
    if scheme != schemes.DEFAULT and not all(table.units or np.isnan(table.means).all() for table in tables):
        raise ValueError(f"{scheme} needs a value for each case.")
    standings = [Standing()] * len(tables[0].means)
    scored = np.flatnonzero(~np.isnan([table.means for table in tables]).all(axis=0))
    if not len(scored):
        return Ranking(standings, [], np.empty((0, 0), np.int32), tables)

    ranked_tables = [table.of_teams(scored) for table in tables]
    observed = [_placed(table, scheme, None, holm) for table in ranked_tables]
    score_column, rank_column = _combined(observed)
    scores, ranks = score_column[:, 0], rank_column[:, 0]
    columns = [scores.tolist(), ranks.tolist()]
    drawn_ranks: Ranks = np.empty((len(scored), 0), np.int32)
    drawn = [(np.empty((len(scored), 0)), drawn_ranks)] * len(tables)
    if bootstrap and all(table.units for table in tables):
        draws = [draw(t.units, bootstrap, task=number) for number, group in enumerate(groups) for t in group]
        drawn = [_placed(t, scheme, counts, holm) for t, counts in zip(ranked_tables, draws, strict=True)]
        drawn_scores, drawn_ranks = _combined(drawn)
        ordered, tail = np.sort(drawn_ranks, axis=1), math.floor(0.025 * (bootstrap - 1))
        columns += [
            *interval(drawn_scores).tolist(),
            ordered[:, tail].tolist(),
            ordered[:, -1 - tail].tolist(),
        ]
        columns.append((drawn_ranks == 1).mean(axis=1).tolist())
    for team, values in zip(scored, zip(*columns, strict=True), strict=True):
        standings[team] = Standing(*(None if math.isnan(value) else value for value in values))
    first = tables[0]
    order = np.lexsort((first.sign * first.means[scored], ranks))
    parts = [
        TableScores(table, own[:, 0], own_drawn)
        for table, (own, _), (own_drawn, _) in zip(ranked_tables, observed, drawn, strict=True)
    ]
    comparison = Comparison(parts, scheme, scores)
    return Ranking(standings, scored[order].tolist(), drawn_ranks[order], tables, comparison)


def draw(units: int, draws: int, *, task: int = 0) -> Floats:
    """Units × draws: how often each is taken. It is the same for all tables of a task with so many units."""
    picks = np.random.default_rng([_SEED, task]).integers(units, size=(draws, units))
    counts = np.bincount((picks * draws + np.arange(draws)[:, None]).ravel(), minlength=units * draws)
    return counts.reshape(units, draws).astype(np.float64)


def interval(drawn: Floats) -> Floats:
    """The 2.5th and 97.5th percentile of each row. A draw can miss every case that applies to a team."""
    if not np.isnan(drawn).any():
        return np.asarray(np.quantile(drawn, (0.025, 0.975), axis=1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanquantile(drawn, (0.025, 0.975), axis=1))


def _combined(placed: Sequence[tuple[Floats, Ranks]]) -> tuple[Floats, Ranks]:
    """Return one table's scores and ranks as they are, or the mean rank over several and the ranks by it."""
    if len(placed) == 1:
        return placed[0]
    mean_ranks = np.sum([places for _, places in placed], axis=0) / len(placed)
    return mean_ranks, orders.ranks(mean_ranks)


def _placed(table: Table, scheme: Scheme, counts: Floats | None, holm: bool) -> tuple[Floats, Ranks]:
    entered: NDArray[np.intp] = np.flatnonzero(~np.isnan(table.means))
    scores = np.full((len(table.means), 1 if counts is None else counts.shape[1]), np.nan)
    if len(entered):
        scores[entered] = schemes.scores(table.of_teams(entered), scheme, counts, holm=holm)
    places = orders.ranks(schemes.sign(table, scheme) * scores, 0 if counts is None else _SAME)
    places[np.isnan(table.means)] = len(table.means)
    return scores, places
