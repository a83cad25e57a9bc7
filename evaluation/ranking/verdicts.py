"""What the cases say about each team's place: its verdict, its possible ranks, and its gap to the leader.

All three come from one set of simultaneous intervals on the statistic that ranks, so they cannot disagree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from evaluation.ranking import differences, schemes
from evaluation.ranking.differences import Leads
from evaluation.ranking.schemes import Scheme
from evaluation.ranking.table import Floats, Table

Verdict = Literal["", "leads", "level", "behind", "too-few"]
VERDICT_WORDS: dict[str, str] = {
    "level": "Not significantly different from the leader",
    "behind": "Significantly worse than the leader",
    "too-few": "Too few cases to compare",
}


@dataclass(frozen=True)
class Difference:
    """One team's score minus another's, with its interval. That is None if the cases are too few."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def is_significant(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


@dataclass(frozen=True)
class Judgement:
    """One team's place. The verdict is empty for a team without a rank, and for a score without cases."""

    verdict: Verdict = ""
    rank_low: int | None = None
    rank_high: int | None = None
    to_leader: Difference = Difference()


@dataclass(frozen=True, eq=False)
class TableScores:
    """One table's scores under a ranking scheme: by team, and by team and bootstrap draw."""

    table: Table
    observed: Floats
    drawn: Floats


@dataclass(frozen=True, eq=False)
class Comparison:
    """All pairs of a ranking's teams. A team is a row of the tables, and all of them must have a rank."""

    parts: Sequence[TableScores]  # Several are combined by mean rank.
    scheme: Scheme
    scores: Floats  # The statistic that ranks.
    ranks: Sequence[int]

    @property
    def procedure(self) -> Literal["paired-t", "bootstrap-max-t"]:
        return "paired-t" if "mean" in self.scheme else "bootstrap-max-t"

    @property
    def min_cases(self) -> int:
        if self.procedure == "paired-t":
            return differences.MIN_CASES_FOR_T
        return differences.MIN_CASES_FOR_BOOTSTRAP

    @property
    def sign(self) -> int:
        """Times a score, it gives one of which less is better."""
        return 1 if len(self.parts) > 1 else schemes.sign(self.parts[0].table, self.scheme)

    def differences_of(self, team: int) -> list[Difference]:
        """Return this team's score minus that of each team."""
        least, greatest = self._leads.bounds(np.array([team]))
        return self._in_score_units(self.scores[team] - self.scores, least[0], greatest[0])

    @cached_property
    def judgements(self) -> list[Judgement]:
        if not self._is_testable:
            return [Judgement()] * len(self.ranks)
        best, worst = self._leads.rank_bounds
        to_leader = self._differences_to_leader()
        judgements = []
        for team, rank in enumerate(self.ranks):
            ranks = (int(best[team]), int(worst[team])) if self._leads.comparable[team] else (None, None)
            if rank == 1:
                judgements.append(Judgement("leads", *ranks))
            elif to_leader[team].low is None:
                judgements.append(Judgement("too-few", *ranks, to_leader[team]))
            else:
                verdict: Verdict = "behind" if to_leader[team].is_significant else "level"
                judgements.append(Judgement(verdict, *ranks, to_leader[team]))
        return judgements

    @property
    def _is_testable(self) -> bool:
        """Whether there are cases and, where the procedure needs them, draws. Few cases need no draws."""
        with_cases = [part for part in self.parts if part.table.units]
        return bool(with_cases) and all(
            self.procedure == "paired-t"
            or part.table.units < self.min_cases
            or part.drawn.shape[1] >= differences.MIN_DRAWS
            for part in with_cases
        )

    def _differences_to_leader(self) -> list[Difference]:
        """Where first place is shared, compare each team with the leader from which it is least distinct."""
        leaders = np.flatnonzero(np.asarray(self.ranks) == 1)
        least, greatest = np.full((2, len(self.ranks)), np.inf)
        for leader in leaders:
            own_least, own_greatest = (bound[0] for bound in self._leads.bounds(np.array([leader])))
            weaker = own_least < least
            least[weaker], greatest[weaker] = own_least[weaker], own_greatest[weaker]
        return self._in_score_units(self.scores - self.scores[leaders[0]], -greatest, -least)

    def _in_score_units(self, values: Floats, least_leads: Floats, greatest_leads: Floats) -> list[Difference]:
        lows, highs = (least_leads, greatest_leads) if self.sign < 0 else (-greatest_leads, -least_leads)
        rows = np.column_stack([values, lows, highs]).tolist()
        return [Difference(*map(_finite, row)) for row in rows]

    @cached_property
    def _leads(self) -> Leads:
        # The intervals of all tables must hold together, so the tables share the chance of an error.
        alpha = differences.ALPHA / max(sum(bool(part.table.units) for part in self.parts), 1)
        parts = [_leads_in(part, self.scheme, alpha) for part in self.parts]
        if len(parts) == 1:
            return parts[0]
        comparable = np.logical_or.reduce([part.comparable for part in parts])
        return differences.MeanRankLeads(-self.scores, comparable, parts)


def _leads_in(part: TableScores, scheme: Scheme, alpha: float) -> Leads:
    table, sign = part.table, schemes.sign(part.table, scheme)
    entered = np.flatnonzero(~np.isnan(table.means))
    if not table.units or not len(entered):
        return differences.unknown(-sign * part.observed)
    if scheme.startswith("rank"):
        case_ranks = np.full((len(table.means), table.units), np.nan)
        case_ranks[entered] = schemes.ranked_by_case(table.of_teams(entered)).by_unit
        table = Table.of_values(case_ranks, higher_is_better=False)
    if "mean" in scheme:
        return differences.paired_t(table, alpha=alpha)
    # Teams past the best 200 have no score under test-then-rank, but do have a rank: after all the others.
    untested = np.isnan(part.observed) & ~np.isnan(table.means)
    merit = np.where(untested, -1, -sign * part.observed)
    cases = np.where(untested, 0, table.cases_by_team)
    return differences.bootstrap_max_t(merit, -sign * part.drawn, cases, alpha=alpha)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
