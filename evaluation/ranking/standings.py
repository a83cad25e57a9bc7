"""Rank teams on one or more metrics or tasks, with bootstrap intervals for their scores and ranks."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking import combining, differences, orders, schemes, significance
from evaluation.ranking.combining import TieBreak
from evaluation.ranking.orders import Ranks
from evaluation.ranking.pooled.table import PooledTable, any_pooled, draw_together
from evaluation.ranking.schemes import CaseRanks, Scheme
from evaluation.ranking.table import Floats, Table
from evaluation.ranking.verdicts import Comparison, Difference, Judgement, TableScores

_SEED = 20_211_028
_PICKS_AT_ONCE = 100_000  # So that counting them stays in the processor's cache.
_TAIL = 0.025  # A 95% interval leaves out this share of the draws at each end.
# A matrix product adds in any order, and a weight such as 0.1 has no exact binary form. So resampled scores
# and weighted mean ranks that are this close count as tied.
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
    tie_break: int | None = None  # The index of the tie-break that decided the rank, if one did.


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

    def difference_rows_of(self, team: int) -> list[list[float | None]]:
        """Return the numbers of `differences_of`, as a value and its two bounds for each ranked team."""
        assert self.comparison is not None
        return self.comparison.difference_rows_of(sorted(self.order).index(team))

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

        The test is Wilcoxon's signed-rank test, with Holm's correction. For a pooled metric, the simultaneous
        intervals of the paired differences decide.
        """
        tested = self.order[: schemes.MAX_TESTED_TEAMS]

        def beats_in(table: Table) -> NDArray[np.bool_]:
            if isinstance(table, PooledTable):
                return differences.paired_t(table).bounds(np.array(tested, np.intp))[0][:, tested] > 0
            return significance.beats(table.of_teams(tested))

        is_better = np.logical_and.reduce([beats_in(table) for table in self.tables])
        return {
            team: [tested[index] for index in np.flatnonzero(row)]
            for team, row in zip(tested, is_better, strict=True)
        }


@dataclass(frozen=True, eq=False)
class _Criterion:
    """One table on which the teams are ranked, with the weight of that ranking and the index of its task."""

    table: Table
    weight: float
    task: int


def rank(
    tasks: Table | Sequence[Table | Sequence[Table]],
    scheme: Scheme = schemes.DEFAULT,
    *,
    holm: bool = False,
    bootstrap: int = 1_000,
    weights: Sequence[float] | None = None,
    combine_per_case: bool = False,
    tie_breaks: Sequence[Table | TieBreak] = (),
) -> Ranking:
    """Rank teams under a ranking scheme, such as mean-then-rank, and bootstrap their scores and ranks.

    Each of `tasks` is a table of teams' per-case scores, or a list of such tables with one per metric, part
    or subgroup. Several tables are combined by mean rank. A task's tables are resampled together. A team
    without a score in one table is last there.

    `weights` has one weight for each table, in order. With it, the score is a mean rank even for one table.
    With `combine_per_case`, a scheme that ranks within cases first averages the ranks of a task's tables in
    each case. Tied teams are ordered by their means in each of `tie_breaks` in turn.
    """
    criteria = _criteria(tasks, weights)
    tables = [criterion.table for criterion in criteria]
    _require_applicable(tables, scheme, combine_per_case=combine_per_case)
    standings = [Standing()] * len(tables[0].means)
    scored = np.flatnonzero(~np.isnan([table.means for table in tables]).all(axis=0))
    if not len(scored):
        return Ranking(standings, [], np.empty((0, 0), np.int32), tables)

    criteria = [replace(criterion, table=criterion.table.of_teams(scored)) for criterion in criteria]
    if combine_per_case:
        criteria = _combined_per_case(criteria)
    deciders = [each if isinstance(each, TieBreak) else TieBreak(each) for each in tie_breaks]
    deciders = [TieBreak(table.of_teams(scored), task) for table, task in deciders]
    by_mean_rank = len(criteria) > 1 or (weights is not None and not combine_per_case)
    ranker = _Ranker(criteria, deciders, scheme, holm, by_mean_rank)

    observed = ranker.on_all_cases()
    scores, ranks = observed.scores[:, 0], observed.ranks[:, 0]
    columns = [scores.tolist(), ranks.tolist()]
    drawn_ranks: Ranks = np.empty((len(scored), 0), np.int32)
    drawn_by_table: Sequence[Floats] = [np.empty((len(scored), 0))] * len(criteria)
    can_resample = bootstrap and all(criterion.table.units for criterion in criteria)
    if can_resample and (drawn := ranker.on_draws(bootstrap)):
        drawn_ranks, drawn_by_table = drawn.ranks, drawn.scores_by_table
        ordered = np.sort(drawn_ranks, axis=1)
        tail = math.floor(0.025 * (drawn_ranks.shape[1] - 1))
        columns += [
            *interval(drawn.scores, _TAIL if by_mean_rank else criteria[0].table.interval_tail).tolist(),
            ordered[:, tail].tolist(),
            ordered[:, -1 - tail].tolist(),
        ]
        columns.append((drawn_ranks == 1).mean(axis=1).tolist())
    deciding = observed.deciding[:, 0].tolist()
    for team, values, tie_break in zip(scored.tolist(), zip(*columns, strict=True), deciding, strict=True):
        standing = Standing(*[None if math.isnan(value) else value for value in values])
        standings[team] = replace(standing, tie_break=tie_break) if tie_break >= 0 else standing
    first = tables[0]
    order = np.lexsort((first.sign * first.means[scored], ranks))
    parts = [
        TableScores(criterion.table, table_scores[:, 0], drawn_scores, criterion.weight)
        for criterion, table_scores, drawn_scores in zip(
            criteria, observed.scores_by_table, drawn_by_table, strict=True
        )
    ]
    comparison = Comparison(parts, scheme, scores, ranks, by_mean_rank)
    return Ranking(standings, scored[order].tolist(), drawn_ranks[order], tables, comparison)


def draw(units: int, draws: int, *, task: int = 0) -> Floats:
    """Draw bootstrap samples, and return how often each unit (a case or scan) is in each, as units × draws.

    The seed is fixed, so all tables of a task that have the same number of units get the same samples.
    """
    return _compact_draw(units, draws, task).astype(np.float64)


# A leaderboard needs the same samples for its ranks, for its scores' intervals, and for each of its parts.
@lru_cache(maxsize=1)
def _compact_draw(units: int, draws: int, task: int) -> NDArray[np.unsignedinteger]:
    rng, step = np.random.default_rng([_SEED, task]), max(1, _PICKS_AT_ONCE // max(units, 1))
    blocks: list[NDArray[np.unsignedinteger]] = [np.empty((0, units), np.uint8)]
    for start in range(0, draws, step):
        picks = rng.integers(units, size=(min(step, draws - start), units))
        picks += np.arange(len(picks))[:, None] * units
        counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        blocks.append(counts.astype(np.min_scalar_type(counts.max(initial=0))))
    return np.ascontiguousarray(np.concatenate(blocks).T)


def score_intervals(table: Table, draws: int) -> Floats:
    """Return the lower and the upper end of a 95% bootstrap interval for each team's score in one table."""
    if isinstance(table, PooledTable):
        return interval(table.in_usable_draws, table.interval_tail)
    return interval(table.resampled_means(draw(table.units, draws)))


def interval(drawn: Floats, tail: float = _TAIL) -> Floats:
    """Return the range of each team's bootstrap scores without the share `tail` at each end, ignoring NaN."""
    if not np.isnan(drawn).any():
        ordered = np.sort(drawn, axis=1)
        return np.array([_quantile_of_sorted(ordered, share) for share in (tail, 1 - tail)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanquantile(drawn, (tail, 1 - tail), axis=1))


def _quantile_of_sorted(ordered: Floats, share: float) -> Floats:
    """Return `np.quantile` of each row. Sorting is several times as fast as the selection that it uses."""
    place = (ordered.shape[1] - 1) * share
    below = math.floor(place)
    return np.asarray(np.quantile(ordered[:, below : below + 2], place - below, axis=1))


def _criteria(
    tasks: Table | Sequence[Table | Sequence[Table]], weights: Sequence[float] | None
) -> list[_Criterion]:
    groups = [tasks] if isinstance(tasks, Table) else tasks
    numbered = [
        (table, number)
        for number, group in enumerate(groups)
        for table in ([group] if isinstance(group, Table) else group)
    ]
    if weights is None:
        weights = [1] * len(numbered)
    if len(weights) != len(numbered) or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"Give one positive weight for each of the {len(numbered)} tables.")
    return [_Criterion(table, weight, task) for (table, task), weight in zip(numbered, weights, strict=True)]


def _require_applicable(tables: Sequence[Table], scheme: Scheme, *, combine_per_case: bool) -> None:
    if scheme != schemes.DEFAULT and not all(
        table.has_case_values or np.isnan(table.means).all() for table in tables
    ):
        raise ValueError(
            f"The ranking scheme {scheme} needs a value for each case, but this metric has only one for the "
            "whole test set. Use mean-then-rank."
        )
    if combine_per_case and not scheme.startswith("rank"):
        raise ValueError(
            f"The ranking scheme {scheme} has no ranks within a case to combine. Use rank-then-mean or "
            "rank-then-median."
        )


def _combined_per_case(criteria: Sequence[_Criterion]) -> list[_Criterion]:
    """Replace each task's tables by one table of the teams' mean ranks within each case."""
    combined = []
    for task in dict.fromkeys(criterion.task for criterion in criteria):
        own = [criterion for criterion in criteria if criterion.task == task]
        weights = [criterion.weight for criterion in own]
        table = combining.ranks_combined_per_case([criterion.table for criterion in own], weights)
        combined.append(_Criterion(table, math.fsum(weights), task))
    return combined


@dataclass(frozen=True, eq=False)
class _Outcome:
    """The teams' scores and ranks on the real cases or in bootstrap samples, as teams × samples."""

    scores: Floats
    ranks: Ranks
    deciding: NDArray[np.intp]  # The index of the tie-break that decided each rank, or -1.
    scores_by_table: list[Floats]


@dataclass(frozen=True, eq=False)
class _Ranker:
    """Applies a whole ranking, with its weights and tie-breaks, to the real cases or to bootstrap samples."""

    criteria: Sequence[_Criterion]
    tie_breaks: Sequence[TieBreak]
    scheme: Scheme
    holm: bool
    by_mean_rank: bool

    def on_all_cases(self) -> _Outcome:
        per_table = [self._score_and_rank(criterion.table, None) for criterion in self.criteria]
        scores, ranks = self._combine(per_table, [criterion.weight for criterion in self.criteria])
        if self.by_mean_rank or isinstance(self.criteria[0].table, CaseRanks):
            # Tied teams must also show the same score, whatever rounding did to its last digit.
            _, first_of_tie, tie = np.unique(ranks[:, 0], return_index=True, return_inverse=True)
            scores = scores[first_of_tie[tie]]
        keys = [table.sign * table.means[:, None] for table, _ in self.tie_breaks]
        return _Outcome(scores, *combining.break_ties(ranks, keys, 0), [each for each, _ in per_table])

    def on_draws(self, draws: int) -> _Outcome | None:
        """Rank the teams in each bootstrap sample. Return None if too few samples define a pooled metric."""
        drawn = _draw_together(
            [*((each.table, each.task) for each in self.criteria), *self.tie_breaks], draws
        )
        draws = drawn[0][1].shape[1]
        if not draws:
            return None
        per_table, weights = [], []
        for criterion, (table, counts) in zip(self.criteria, drawn, strict=False):
            per_table.append(self._score_and_rank(table, counts))
            # A sample may miss a small subgroup altogether, which then has no say in it.
            weights.append(np.where(counts.any(axis=0), criterion.weight, 0.0))
        scores, ranks = self._combine(per_table, weights)
        keys = []
        for table, counts in drawn[len(self.criteria) :]:
            means = table.resampled_means(counts) if table.units else np.tile(table.means[:, None], draws)
            keys.append(table.sign * means)
        broken = combining.break_ties(ranks, keys, _TIE_TOLERANCE)
        return _Outcome(scores, *broken, [each for each, _ in per_table])

    def _combine(
        self, per_table: Sequence[tuple[Floats, Ranks]], weights: Sequence[float | Floats]
    ) -> tuple[Floats, Ranks]:
        if not self.by_mean_rank:
            return per_table[0]
        mean_ranks = combining.mean_ranks([places for _, places in per_table], weights)
        return mean_ranks, orders.ranks(mean_ranks, _TIE_TOLERANCE)

    def _score_and_rank(self, table: Table, counts: Floats | None) -> tuple[Floats, Ranks]:
        scored_teams: NDArray[np.intp] = np.flatnonzero(~np.isnan(table.means))
        if len(scored_teams) == len(table.means):
            scores = schemes.scores(table, self.scheme, counts, holm=self.holm)
        else:
            scores = np.full((len(table.means), 1 if counts is None else counts.shape[1]), np.nan)
            if len(scored_teams):
                scored = table.of_teams(scored_teams)
                scores[scored_teams] = schemes.scores(scored, self.scheme, counts, holm=self.holm)
        is_exact = counts is None and not isinstance(table, CaseRanks)
        places = orders.ranks(schemes.sign(table, self.scheme) * scores, 0 if is_exact else _TIE_TOLERANCE)
        places[np.isnan(table.means)] = len(table.means)
        return scores, places


def _draw_together(tables: Sequence[tuple[Table, int]], draws: int) -> list[tuple[Table, Floats]]:
    """Draw bootstrap samples of each task's cases, and return each table with its counts, as units × draws.

    Each of `tables` is paired with the index of its task. All of a case's metrics and parts are drawn
    together.
    """
    if any_pooled(table for table, _ in tables):
        return draw_together([table for table, _ in tables], draws)
    counts: dict[int, Floats] = {}
    for task in {task for _, task in tables}:
        indexes = [index for index, (_, its_task) in enumerate(tables) if its_task == task]
        names, positions = combining.align_units([tables[index][0] for index in indexes])
        drawn = draw(len(names), draws, task=task)
        for index, rows in zip(indexes, positions, strict=True):
            counts[index] = drawn if np.array_equal(rows, np.arange(len(names))) else drawn[rows]
    return [(table, counts[index]) for index, (table, _) in enumerate(tables)]
