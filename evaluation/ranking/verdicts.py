"""Decide for each team whether it differs significantly from the leader, and which ranks it could have.

Verdicts, rank intervals and gaps to the leader all come from one set of simultaneous confidence intervals on
the ranking statistic, so they cannot disagree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from evaluation.ranking import differences, schemes
from evaluation.ranking.differences import Leads, Mask, Teams
from evaluation.ranking.orders import Ranks
from evaluation.ranking.schemes import Scheme
from evaluation.ranking.table import Floats, Table

Verdict = Literal["", "leads", "level", "behind", "too-few"]
VERDICT_WORDS: dict[str, str] = {
    "level": "Not significantly different from the leader",
    "behind": "Significantly worse than the leader",
    "too-few": "Too few cases to compare",
}
_ROUNDING = 1e-13  # The largest relative error that rounding leaves in a weighted mean rank.


def procedure_of(scheme: Scheme) -> Literal["paired-t", "bootstrap-max-t"]:
    """Return the name of the statistical procedure that compares teams under a ranking scheme."""
    return "paired-t" if "mean" in scheme else "bootstrap-max-t"


def min_cases_of(scheme: Scheme) -> int:
    """Return how many independent cases are needed to compare teams under a ranking scheme."""
    if procedure_of(scheme) == "paired-t":
        return differences.MIN_CASES_FOR_T
    return differences.MIN_CASES_FOR_BOOTSTRAP


@dataclass(frozen=True)
class Difference:
    """One team's score minus another's, with its confidence interval.

    The bounds are None with too few cases.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def is_significant(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    def __neg__(self) -> "Difference":
        return Difference(*(None if each is None else -each for each in (self.value, self.high, self.low)))


@dataclass(frozen=True)
class Judgement:
    """Whether a team differs significantly from the top-ranked team, by how much, and which ranks it could
    have.

    `verdict` is empty for a team without a rank, and for a metric without per-case values.
    """

    verdict: Verdict = ""
    rank_low: int | None = None
    rank_high: int | None = None
    to_leader: Difference = Difference()

    def as_columns(self) -> dict[str, str | float | None]:
        """Return the leaderboard export's columns on how a team compares with the leader.

        They say whether it differs significantly, which ranks it could have, and how large the difference is.
        """
        return {
            "rank_low": self.rank_low,
            "rank_high": self.rank_high,
            "verdict": self.verdict,
            "difference": self.to_leader.value,
            "difference_low": self.to_leader.low,
            "difference_high": self.to_leader.high,
        }


@dataclass(frozen=True, eq=False)
class TableScores:
    """The scores by which teams are ranked on one metric of one task: on the real data and in each bootstrap
    sample.
    """

    table: Table
    observed: Floats
    drawn: Floats
    weight: float = 1  # The weight of this table's rank in a mean rank.


@dataclass(frozen=True, eq=False)
class Comparison:
    """The statistical comparison of all pairs of ranked teams.

    A team is identified by its index in `scores`.
    """

    parts: Sequence[TableScores]
    scheme: Scheme
    scores: Floats  # The statistic that ranks.
    ranks: Ranks  # After any tie-breaks.
    by_mean_rank: bool  # Whether the statistic is the mean rank over `parts`, or else the only part's score.

    @property
    def sign(self) -> int:
        """Return -1 if a higher ranking score is better, and 1 if a lower one is."""
        return 1 if self.by_mean_rank else schemes.sign(self.parts[0].table, self.scheme)

    def differences_of(self, team: int) -> list[Difference]:
        """Return one team's score minus that of each team, with simultaneous confidence intervals."""
        return [Difference(*row) for row in self.difference_rows_of(team)]

    def difference_rows_of(self, team: int) -> list[list[float | None]]:
        """Return the numbers of `differences_of`, as a value and its two bounds for each team."""
        least, greatest = self._leads.bounds(np.array([team]))
        return _rows_in_score_units(self.scores[team] - self.scores, least[0], greatest[0], self.sign)

    @cached_property
    def judgements(self) -> list[Judgement]:
        if not self._is_testable:
            return [Judgement()] * len(self.scores)
        return _judge(self._leads, self.scores, self.sign, np.flatnonzero(self.ranks == 1))

    @property
    def _is_testable(self) -> bool:
        """Return whether teams can be tested for significant differences.

        That needs per-case values and, for some ranking schemes, bootstrap draws.
        """
        with_cases = [part for part in self.parts if part.table.units]
        return bool(with_cases) and all(
            procedure_of(self.scheme) == "paired-t"
            or part.table.units < min_cases_of(self.scheme)
            or part.drawn.shape[1] >= differences.MIN_DRAWS
            for part in with_cases
        )

    @cached_property
    def _leads(self) -> Leads:
        # The intervals of all tables must hold together, so the tables share the chance of an error.
        alpha = differences.ALPHA / max(sum(bool(part.table.units) for part in self.parts), 1)
        parts = [_leads_in(part, self.scheme, alpha) for part in self.parts]
        if not self.by_mean_rank:
            return parts[0]
        comparable = np.logical_or.reduce([part.comparable for part in parts])
        each_alone = [differences.MeanRankLeads(-self.scores, comparable, [part]) for part in parts]
        return _WeightedLeads(-self.scores, comparable, each_alone, [part.weight for part in self.parts])


@dataclass(frozen=True, eq=False)
class _WeightedLeads(Leads):
    """Confidence intervals for differences in a weighted mean rank, from those for each of its ranks."""

    merit: Floats
    comparable: Mask
    parts: Sequence[Leads]
    weights: Sequence[float]

    def bounds(self, teams: Teams) -> tuple[Floats, Floats]:
        sums = np.zeros((2, len(teams), len(self.merit)))
        for part, weight in zip(self.parts, self.weights, strict=True):
            sums += weight * np.array(part.bounds(teams))
        means = sums / math.fsum(self.weights)
        # 0.1 + 0.2 - 0.3 is not quite 0, and must not make a difference significant.
        least, greatest = np.where(np.abs(means) < _ROUNDING * len(self.merit), 0, means)
        return least, greatest


def difference_of_means(table: Table, *, teams_in_all: int = 2) -> Difference:
    """Return the mean score of a table's first team minus that of its second, with a confidence interval.

    The interval is corrected for multiple comparisons among `teams_in_all` teams.
    """
    least, greatest = differences.paired_t(table, teams_in_all=teams_in_all).bounds(np.array([0]))
    return _in_score_units(table.means[0] - table.means, least[0], greatest[0], table.sign)[1]


def judge_mean_ranks(mean_ranks: Sequence[float], tasks: Sequence[Leads]) -> list[Judgement]:
    """Decide whether each team differs significantly from the leader, when ranking by mean rank over tasks.

    The decision is built from the comparisons within each task.
    """
    scores = np.array(mean_ranks)
    leads = differences.MeanRankLeads(-scores, np.ones(len(scores), bool), tasks)
    return _judge(leads, scores, 1, np.flatnonzero(scores == scores.min()))


def _judge(leads: Leads, scores: Floats, sign: int, leaders: Teams) -> list[Judgement]:
    best, worst = leads.rank_bounds
    # Where first place is shared, a team is compared with the leader from which it is least distinct.
    least, greatest = np.full((2, len(scores)), np.inf)
    for leader in leaders:
        own_least, own_greatest = (bound[0] for bound in leads.bounds(np.array([leader])))
        weaker = own_least < least
        least[weaker], greatest[weaker] = own_least[weaker], own_greatest[weaker]
    to_leader = _in_score_units(scores - scores[leaders[0]], -greatest, -least, sign)
    judgements = []
    lows, highs, comparable, leading = (
        best.tolist(),
        worst.tolist(),
        leads.comparable.tolist(),
        set(leaders.tolist()),
    )
    for team, difference in enumerate(to_leader):
        low, high = (lows[team], highs[team]) if comparable[team] else (None, None)
        if team in leading:
            judgements.append(Judgement("leads", low, high))
        elif difference.low is None:
            judgements.append(Judgement("too-few", low, high, difference))
        else:
            verdict: Verdict = "behind" if difference.is_significant else "level"
            judgements.append(Judgement(verdict, low, high, difference))
    return judgements


def _in_score_units(
    values: Floats, least_leads: Floats, greatest_leads: Floats, sign: int
) -> list[Difference]:
    return [Difference(*row) for row in _rows_in_score_units(values, least_leads, greatest_leads, sign)]


def _rows_in_score_units(
    values: Floats, least_leads: Floats, greatest_leads: Floats, sign: int
) -> list[list[float | None]]:
    lows, highs = (least_leads, greatest_leads) if sign < 0 else (-greatest_leads, -least_leads)
    numbers = np.column_stack([values, lows, highs])
    rows: list[list[float | None]] = numbers.tolist()
    for row, column in np.argwhere(~np.isfinite(numbers)).tolist():
        rows[row][column] = None
    return rows


def _leads_in(part: TableScores, scheme: Scheme, alpha: float) -> Leads:
    table, sign = part.table, schemes.sign(part.table, scheme)
    scored_teams = np.flatnonzero(~np.isnan(table.means))
    if not table.units or not len(scored_teams):
        return differences.unknown(-sign * part.observed)
    if scheme.startswith("rank"):
        case_ranks = np.full((len(table.means), table.units), np.nan)
        case_ranks[scored_teams] = schemes.ranked_by_case(table.of_teams(scored_teams)).by_unit
        table = Table.of_values(case_ranks, higher_is_better=False)
    if scheme == "rank-then-mean":
        return differences.paired_t_of_ranks(table, alpha=alpha)
    if scheme == "mean-then-rank":
        return differences.paired_t(table, alpha=alpha)
    # Teams past the best 200 have no score under test-then-rank, but do have a rank: after all the others.
    untested = np.isnan(part.observed) & ~np.isnan(table.means)
    merit = np.where(untested, -1, -sign * part.observed)
    cases = np.where(untested, 0, table.cases_by_team)
    return differences.bootstrap_max_t(merit, -sign * part.drawn, cases, alpha=alpha)
