"""Compute a leaderboard's ranks, intervals and chart data from the per-case scores of its submissions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from challenge.domain.analysis import ranking_tables
from challenge.domain.analysis.ranking_tables import RankingTables
from challenge.domain.leaderboards.leaderboard_entries import BestSoFar
from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from challenge.domain.leaderboards.statistics import COLUMNS, MIN_UNITS, ChartData, LeaderboardStatistics
from evaluation import ranking
from evaluation.contract import Metric, Values
from evaluation.ranking import Ranking, Scheme, Table, schemes, standings, verdicts
from evaluation.ranking.pooled.table import any_pooled
from evaluation.ranking.result_tables import PART, ResultTables

MAX_CHARTED = 30  # Charts show this many of the best submissions.
_MAX_HARDEST_CASES = 20
_MAX_DRAWS = 1_000
_MIN_DRAWS = 200
_MAX_WORK = 2 * 10**8  # The number of values that one bootstrap may process, which takes a few seconds.


@dataclass(frozen=True)
class CaseScores:
    """The submissions on one leaderboard, with their per-case scores and the scheme that ranks them."""

    submission_ids: list[UUID]  # In the same order as the rows of `sheet`.
    competes: list[bool]  # False for a baseline, which has scores but no rank.
    sheet: ResultTables
    scheme: RankingScheme

    def ranking(self, subgroup: str = "", *, scheme: Scheme | None = None, draws: bool = False) -> Ranking:
        """Rank a leaderboard's submissions on all test cases, or on one subgroup of them.

        With `draws`, also resample the cases (bootstrap) to estimate how certain the ranks are.
        """
        return self._rank(self._tables(subgroup), scheme or self._scheme_name, draws=draws)

    @property
    def problem(self) -> str:
        """Return why the ranking cannot be applied to these scores, or "" if it can."""
        return self._tables_of_all_cases.problem

    def standings(self, subgroup: str = "", metrics: Sequence[Metric] = ()) -> LeaderboardStatistics:
        """Compute each submission's rank, confidence intervals and difference from the first-ranked
        submission.

        With `subgroup`, only that subgroup's cases count. The result also holds each submission's mean of
        each of `metrics`, since subgroup means are stored nowhere else.
        """
        tables = self._tables(subgroup)
        ranked = self._rank(tables, self._scheme_name, draws=True) if subgroup else self._on_all_cases
        primary = replace(tables.overall[0], means=self.sheet.means(self.scheme.primary, subgroup))
        lows, highs = self._score_intervals(primary, tables, ranked)
        rows = [
            vars(standing) | {"low": low, "high": high} | judgement.as_columns()
            for standing, judgement, low, high in zip(
                ranked.standings, ranked.judgements, lows, highs, strict=True
            )
        ]
        for row, standing in zip(rows, ranked.standings, strict=True):
            if standing.tie_break is not None:
                row["tie_break"] = list(tables.tie_breaks)[standing.tie_break]
        if tables.scheme.is_plain:  # Baselines are listed among the teams, by their score.
            order = np.argsort(primary.sign * primary.means, kind="stable").tolist()
        else:  # Baselines have no rank, so they come last.
            order = list(dict.fromkeys([*ranked.order, *range(len(self.submission_ids))]))
        procedure = "bootstrap-t" if any_pooled(tables.ranked) else verdicts.procedure_of(self._scheme_name)
        was_compared = any(row["rank_low"] for row in rows)
        return LeaderboardStatistics(
            submission_ids=[self.submission_ids[index].hex for index in order],
            columns={name: [rows[index][name] for index in order] for name in COLUMNS},
            values={
                metric.name: nan_to_none(self.sheet.means(metric, subgroup)[order])
                for metric in dict.fromkeys(metrics)
            },
            units=primary.units,
            draws=ranked.drawn_ranks.shape[1],
            tau_median=None if subgroup else ranked.tau_median,
            procedure=procedure if was_compared else None,
            min_units=verdicts.min_cases_of(self._scheme_name),
            part_values={
                metric.name: {
                    part: nan_to_none(self.sheet.means(metric, f"{PART}:{part}")[order])
                    for part in ranking_tables.parts_of(self.sheet, metric)
                }
                for metric in tables.scheme.part_columns
            },
            left_out=tables.left_out,
            problem=tables.problem,
        )

    def means_like(
        self, others: LeaderboardStatistics, subgroup: str, metrics: Sequence[Metric]
    ) -> dict[str, Values]:
        """Compute the same means on a subgroup or on single parts as `others` holds for other submissions.

        Return them by each submission's hexadecimal id, under names such as `dice` and `dice:tumour`.
        """
        if not self.submission_ids:
            return {}
        named = {metric.name: metric for metric in metrics}
        columns = {name: self.sheet.means(named[name], subgroup) for name in others.values}
        for name, parts in others.part_values.items():
            columns |= {f"{name}:{part}": self.sheet.means(named[name], f"{PART}:{part}") for part in parts}
        values = {name: nan_to_none(column) for name, column in columns.items()}
        return {
            submission_id.hex: {name: column[index] for name, column in values.items()}
            for index, submission_id in enumerate(self.submission_ids)
        }

    def chart_data(self, subgroups: Sequence[str], best_over_time: Sequence[BestSoFar]) -> ChartData:
        """Compute the numbers behind the charts of the leaderboard's best submissions."""
        ranked = self._on_all_cases
        primary = self._tables_of_all_cases.overall[0]
        top = ranked.order[:MAX_CHARTED]
        # The last count is of all ranks below those that are charted.
        rank_counts = [
            np.bincount(np.minimum(ranks, len(top) + 1), minlength=len(top) + 2)
            for ranks in ranked.drawn_ranks[:MAX_CHARTED]
        ]
        ranks_by_scheme: dict[str, list[int]] = {}
        # The other schemes need per-case values.
        if all(table.has_case_values for table in ranked.tables) and self._can_afford_every_scheme:
            for scheme in ranking.SCHEMES:
                under_scheme = (
                    ranked if scheme == self._scheme_name else self.ranking(scheme=scheme)
                ).standings
                ranks_by_scheme[scheme] = [under_scheme[index].rank or 0 for index in top]
        beats = []
        case_values = []
        if primary.units:
            on_primary_metric = replace(ranked, tables=[primary])
            beats = [[other in on_primary_metric.beats[index] for other in top] for index in top]
        if primary.has_case_values:
            case_values = [row[~np.isnan(row)].tolist() for row in primary.by_unit[top]]
        return {
            "runs": [str(self.submission_ids[index]) for index in top],
            "rank_counts": [counts[1:].tolist() for counts in rank_counts if counts.any()],
            "beats": beats,
            "compared": [str(self.submission_ids[index]) for index in sorted(ranked.order)],
            "differences": [ranked.difference_rows_of(index) for index in top],
            "schemes": ranks_by_scheme,
            "cuts": {
                subgroup: nan_to_none(self.sheet.means(self.scheme.primary, subgroup)[top])
                for subgroup in subgroups
            },
            "cases": case_values,
            "hardest": _hardest(primary.of_teams(ranked.order)) if primary.has_case_values else [],
            "records": [
                (best.received_at.isoformat(), best.score, str(best.team_id)) for best in best_over_time
            ],
        }

    def _score_intervals(
        self, primary: Table, tables: RankingTables, ranked: Ranking
    ) -> list[list[float | None]]:
        """Return the lower and the upper ends of the intervals of each submission's primary metric."""
        if primary.units < MIN_UNITS:
            return [[None] * len(self.submission_ids)] * 2
        ranks_all = len(ranked.order) == len(self.submission_ids)
        if tables.scheme.is_plain and primary.has_case_values and ranks_all:
            # The ranking's bootstrap has already found these very intervals.
            return [
                [each.score_low for each in ranked.standings],
                [each.score_high for each in ranked.standings],
            ]
        return [nan_to_none(ends) for ends in standings.score_intervals(primary, _MAX_DRAWS)]

    @cached_property
    def _on_all_cases(self) -> Ranking:
        return self.ranking(draws=True)

    @property
    def _scheme_name(self) -> Scheme:
        return cast(Scheme, self.scheme.name)

    @cached_property
    def _tables_of_all_cases(self) -> RankingTables:
        return ranking_tables.build(self.sheet, self.scheme, self.competes)

    def _tables(self, subgroup: str) -> RankingTables:
        if subgroup:
            return ranking_tables.build(self.sheet, self.scheme.on_subgroup(), self.competes, subgroup)
        return self._tables_of_all_cases

    def _rank(self, tables: RankingTables, scheme: Scheme, *, draws: bool) -> Ranking:
        return ranking.rank(
            [tables.ranked],
            scheme,
            holm=self.scheme.holm,
            bootstrap=self._number_of_draws(tables) if draws else 0,
            weights=tables.weights,
            combine_per_case=self.scheme.combine_per_case and scheme.startswith("rank"),
            tie_breaks=list(tables.tie_breaks.values()),
        )

    @property
    def _can_afford_every_scheme(self) -> bool:
        """Return whether all pairs of teams can be tested quickly on each part or subgroup that ranks."""
        pairs = min(sum(self.competes), schemes.MAX_TESTED_TEAMS) ** 2 // 2
        units = sum(table.units for table in self._tables_of_all_cases.ranked)
        return not self.scheme.rank_within or pairs * units <= _MAX_WORK

    def _number_of_draws(self, tables: RankingTables) -> int:
        """Choose how many bootstrap samples to draw for a leaderboard's rank intervals: fewer if ranking is
        slow.

        If even the minimum would take too long, a subgroup gets none. With too few cases, return 0.
        """
        teams = sum(self.competes)
        units = [table.units for table in tables.ranked]
        if min(table.units for table in tables.overall) < MIN_UNITS:
            return 0
        if self._scheme_name in ("mean-then-rank", "rank-then-mean"):
            return _MAX_DRAWS
        rows = (
            min(teams, schemes.MAX_TESTED_TEAMS) ** 2 // 2 if self._scheme_name == "test-then-rank" else teams
        )
        pairs = teams**2 // 2 * len(units)
        affordable = min(_MAX_WORK // max(rows * sum(units) + pairs, 1), _MAX_DRAWS)
        if affordable >= _MIN_DRAWS:
            return affordable
        return 0 if tables.subgroup else _MIN_DRAWS


def _hardest(table: Table) -> list[tuple[str, float, float, float]]:
    """List the cases on which the teams did worst, each with its mean, lowest and highest value."""
    by_case = np.ascontiguousarray(table.by_unit.T)
    if not by_case.size:
        return []
    means = by_case.mean(axis=1)
    for case in np.flatnonzero(np.isnan(means) & ~np.isnan(by_case).all(axis=1)).tolist():
        means[case] = by_case[case][~np.isnan(by_case[case])].mean()
    hardest = np.argsort(-table.sign * means, kind="stable")[:_MAX_HARDEST_CASES].tolist()
    return [
        (
            table.names[case],
            float(means[case]),
            float(np.nanmin(by_case[case])),
            float(np.nanmax(by_case[case])),
        )
        for case in hardest
        if not math.isnan(means[case])
    ]


def nan_to_none(values: NDArray[np.float64]) -> list[float | None]:
    """Convert an array to a list for JSON, with None in place of NaN."""
    return [None if math.isnan(value) else value for value in values.tolist()]
