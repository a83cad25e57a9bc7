"""Rank teams on one or more metrics or tasks, with bootstrap intervals for their scores and ranks."""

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
# A matrix product adds in any order, so resampled scores that are this close count as tied.
_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Standing:
    """One team's score and rank, with 95% bootstrap intervals and the share of draws in which it is first.

    Without a bootstrap the intervals are None. For a team without a score, every field is None.
    """

    score: float | None = None
    rank: int | None = None
    score_low: float | None = None
    score_high: float | None = None
    rank_low: int | None = None
    rank_high: int | None = None
    p_first: float | None = None


@dataclass(frozen=True, eq=False)
class Ranking:
    """The teams' order, scores and ranks, with their uncertainty.

    A team is identified by its row in the input.
    """

    standings: list[Standing]
    order: list[int]  # The ranked teams, best first.
    drawn_ranks: Ranks  # The ranks of the teams in `order`, as teams × draws.
    tables: Sequence[Table]
    comparison: Comparison | None = None  # It covers the ranked teams, in the order of their rows.

    @cached_property
    def judgements(self) -> list[Judgement]:
        """Return whether each team differs significantly from the leader, and the range of ranks that it
        could have.
        """
        by_team: dict[int, Judgement] = {}
        if self.comparison:
            by_team = dict(zip(sorted(self.order), self.comparison.judgements, strict=True))
        return [by_team.get(team, Judgement()) for team in range(len(self.standings))]

    def differences_of(self, team: int) -> dict[int, Difference]:
        """Return a ranked team's score minus that of each ranked team, with simultaneous intervals."""
        assert self.comparison is not None
        ranked = sorted(self.order)
        return dict(zip(ranked, self.comparison.differences_of(ranked.index(team)), strict=True))

    @cached_property
    def tau_median(self) -> float | None:
        """Return how stable the ranking is: the median Kendall's tau-b against the bootstrap rankings."""
        full = np.array([self.standings[team].rank for team in self.order], np.int32)
        taus = orders.kendall_tau(full, self.drawn_ranks)
        return None if np.isnan(taus).all() else float(np.nanmedian(taus))

    @cached_property
    def beats(self) -> dict[int, list[int]]:
        """List, for each of the best 200 teams, the teams that it beats significantly on every ranked metric
        and task.

        The test is Wilcoxon's signed-rank test, with Holm's correction.
        """
        tested = self.order[: schemes.MAX_TESTED_TEAMS]
        is_better = np.logical_and.reduce(
            [significance.beats(table.of_teams(tested)) for table in self.tables]
        )
        return {
            team: [tested[index] for index in np.flatnonzero(row)]
            for team, row in zip(tested, is_better, strict=True)
        }


def rank(
    tasks: Table | Sequence[Table | Sequence[Table]],
    scheme: Scheme = schemes.DEFAULT,
    *,
    holm: bool = False,
    bootstrap: int = 1_000,
) -> Ranking:
    """Rank teams under a ranking scheme, such as mean-then-rank, and bootstrap their scores and ranks.

    Each of `tasks` is a table of teams' per-case scores, or a list of such tables with one per metric.
    Several tables are combined by mean rank. A task's metrics are resampled together. A team without a score
    in one table is last there.
    """
    if isinstance(tasks, Table):
        tasks = [tasks]
    groups = [[task] if isinstance(task, Table) else task for task in tasks]
    tables = [table for group in groups for table in group]
    if scheme != schemes.DEFAULT and not all(table.units or np.isnan(table.means).all() for table in tables):
        raise ValueError(
            f"The ranking scheme {scheme} needs a value for each case, but this metric has only one for the "
            "whole test set. Use mean-then-rank."
        )
    standings = [Standing()] * len(tables[0].means)
    scored = np.flatnonzero(~np.isnan([table.means for table in tables]).all(axis=0))
    if not len(scored):
        return Ranking(standings, [], np.empty((0, 0), np.int32), tables)

    ranked_tables = [table.of_teams(scored) for table in tables]
    observed = [_score_and_rank(table, scheme, None, holm) for table in ranked_tables]
    score_column, rank_column = _combine_tables(observed)
    scores, ranks = score_column[:, 0], rank_column[:, 0]
    columns = [scores.tolist(), ranks.tolist()]
    drawn_ranks: Ranks = np.empty((len(scored), 0), np.int32)
    drawn = [(np.empty((len(scored), 0)), drawn_ranks)] * len(tables)
    if bootstrap and all(table.units for table in tables):
        draws = [
            draw(table.units, bootstrap, task=number)
            for number, group in enumerate(groups)
            for table in group
        ]
        drawn = [
            _score_and_rank(table, scheme, counts, holm)
            for table, counts in zip(ranked_tables, draws, strict=True)
        ]
        drawn_scores, drawn_ranks = _combine_tables(drawn)
        ordered = np.sort(drawn_ranks, axis=1)
        tail = math.floor(0.025 * (bootstrap - 1))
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
        TableScores(table, table_scores[:, 0], table_drawn_scores)
        for table, (table_scores, _), (table_drawn_scores, _) in zip(
            ranked_tables, observed, drawn, strict=True
        )
    ]
    comparison = Comparison(parts, scheme, scores)
    return Ranking(standings, scored[order].tolist(), drawn_ranks[order], tables, comparison)


def draw(units: int, draws: int, *, task: int = 0) -> Floats:
    """Draw bootstrap samples, and return how often each unit (a case or scan) is in each, as units × draws.

    The seed is fixed, so all tables of a task that have the same number of units get the same samples.
    """
    picks = np.random.default_rng([_SEED, task]).integers(units, size=(draws, units))
    counts = np.bincount((picks * draws + np.arange(draws)[:, None]).ravel(), minlength=units * draws)
    return counts.reshape(units, draws).astype(np.float64)


def interval(drawn: Floats) -> Floats:
    """Return the 2.5th and 97.5th percentile of each team's bootstrap scores, ignoring NaN."""
    if not np.isnan(drawn).any():
        return np.asarray(np.quantile(drawn, (0.025, 0.975), axis=1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanquantile(drawn, (0.025, 0.975), axis=1))


def _combine_tables(per_table: Sequence[tuple[Floats, Ranks]]) -> tuple[Floats, Ranks]:
    """Combine the rankings of several tasks or metrics by each team's mean rank.

    A single one is left unchanged.
    """
    if len(per_table) == 1:
        return per_table[0]
    mean_ranks = np.sum([places for _, places in per_table], axis=0) / len(per_table)
    return mean_ranks, orders.ranks(mean_ranks)


def _score_and_rank(table: Table, scheme: Scheme, counts: Floats | None, holm: bool) -> tuple[Floats, Ranks]:
    scored_teams: NDArray[np.intp] = np.flatnonzero(~np.isnan(table.means))
    scores = np.full((len(table.means), 1 if counts is None else counts.shape[1]), np.nan)
    if len(scored_teams):
        scores[scored_teams] = schemes.scores(table.of_teams(scored_teams), scheme, counts, holm=holm)
    places = orders.ranks(schemes.sign(table, scheme) * scores, 0 if counts is None else _TIE_TOLERANCE)
    places[np.isnan(table.means)] = len(table.means)
    return scores, places
