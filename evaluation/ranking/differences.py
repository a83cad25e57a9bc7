"""Simultaneous confidence intervals for the differences between all pairs of teams.

"Simultaneous" means that all the intervals of one leaderboard hold together with the stated confidence. So
does every statement that follows from them, such as a verdict or a range of ranks.

Every class here works on the *lead* of one team over another: the difference of their scores, with the sign
turned where lower is better, so that a positive lead always means "better".
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.pooled.table import PooledTable
from evaluation.ranking.table import Floats, Table

ALPHA = 0.05
# Below these numbers of independent cases, the simulations in `benchmarks/ranking.py` do not vouch for
# the error rate, and no two teams are compared.
MIN_CASES_FOR_T = 10
MIN_CASES_FOR_BOOTSTRAP = 12
MIN_DRAWS = 200

Teams = NDArray[np.intp]
Mask = NDArray[np.bool_]

_BOOTSTRAP_CAUTION = 5
_PAIRS_AT_ONCE = 1_000_000
_ROUNDING = 1e-12  # Relative differences this small may come from the order in which numbers were added.


class Leads(ABC):
    """Confidence intervals for how far each team's score is ahead of each other team's."""

    # Each team's score, with its sign set so that higher is better. NaN for a team without a score.
    merit: Floats
    comparable: Mask  # The teams that have enough cases to be compared.

    @abstractmethod
    def bounds(self, teams: Teams) -> tuple[Floats, Floats]:
        """Return lower and upper confidence bounds on how far each of `teams` scores ahead of every team.

        Both arrays are `teams` × all teams. The bounds are infinite for a pair that cannot be compared.
        """

    @cached_property
    def rank_bounds(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return each team's best and worst possible rank.

        A team cannot rank above those that are significantly better, nor below those that are significantly
        worse. A team without a score is last.
        """
        count, scored = len(self.merit), ~np.isnan(self.merit)
        best, worst = np.full(count, count), np.full(count, count)
        for teams in _in_blocks(np.flatnonzero(scored), count):
            least, greatest = self.bounds(teams)
            best[teams] = 1 + (greatest < 0).sum(axis=1)
            worst[teams] = scored.sum() - (least > 0).sum(axis=1)
        return best, worst


@dataclass(frozen=True, eq=False)
class ScoreLeads(Leads):
    """Confidence intervals for teams' score differences: the difference ± `critical_value` × its standard
    error.

    `deviations` has a vector for each team, and the distance between two vectors is that standard error.
    Distances obey the triangle inequality, so if A beats B and B beats C significantly, so does A beat C.
    """

    merit: Floats
    comparable: Mask
    deviations: Floats
    critical_value: float
    added_variance: float = 0
    added_margin: float = 0

    def standard_errors(self, teams: Teams) -> Floats:
        """Return the standard error of the score difference between each of these teams and every team."""
        variance_sums = self._variances[teams, None] + self._variances
        variances = np.maximum(variance_sums - 2 * self.deviations[teams] @ self.deviations.T, 0)
        # For two nearly equal teams, rounding can cancel the whole variance and yet leave a lead.
        return np.asarray(np.sqrt(variances + _ROUNDING * variance_sums + self.added_variance))

    def bounds(self, teams: Teams) -> tuple[Floats, Floats]:
        merit = np.nan_to_num(self.merit)
        rounding = _ROUNDING * (np.abs(merit[teams, None]) + np.abs(merit))
        margins = self.critical_value * self.standard_errors(teams) + self.added_margin + rounding
        margins[~(self.comparable[teams, None] & self.comparable)] = np.inf
        leads = merit[teams, None] - merit
        return leads - margins, leads + margins

    @cached_property
    def _variances(self) -> Floats:
        return np.asarray(np.einsum("tu,tu->t", self.deviations, self.deviations))


@dataclass(frozen=True, eq=False)
class MeanRankLeads(Leads):
    """Confidence intervals for differences in mean rank over several metrics or tasks."""

    merit: Floats
    comparable: Mask
    parts: Sequence[Leads]

    def bounds(self, teams: Teams) -> tuple[Floats, Floats]:
        least, greatest = np.zeros((2, len(teams), len(self.merit)))
        for part in self.parts:
            best, worst = part.rank_bounds
            least_lead, greatest_lead = part.bounds(teams)
            min_places, max_places = best - worst[teams, None], worst - best[teams, None]
            # A team that is significantly better is at least one place ahead, however wide both ranges are.
            least += np.where(least_lead > 0, np.maximum(min_places, 1), min_places)
            greatest += np.where(greatest_lead < 0, np.minimum(max_places, -1), max_places)
        known = self.comparable[teams, None] & self.comparable
        count = len(self.parts)
        return np.where(known, least / count, -np.inf), np.where(known, greatest / count, np.inf)


@dataclass(frozen=True, eq=False)
class ReportedLeads(Leads):
    """The significance results that an already computed leaderboard shows.

    These are each team's range of possible ranks, and which teams are significantly behind the top-ranked
    ones.
    """

    best_ranks: NDArray[np.intp]
    worst_ranks: NDArray[np.intp]
    leads: Mask
    behind: Mask

    def bounds(self, teams: Teams) -> tuple[Floats, Floats]:
        """Return stand-in confidence bounds on teams' score differences, of which only the sign has a
        meaning.

        The lower bound is just above zero for a top-ranked team against one that is significantly worse.
        """
        tiny = np.finfo(np.float64).tiny
        least = np.where(self.leads[teams, None] & self.behind, tiny, -np.inf)
        return least, np.where(self.behind[teams, None] & self.leads, -tiny, np.inf)

    @cached_property
    def rank_bounds(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self.best_ranks, self.worst_ranks


def paired_t(table: Table, *, alpha: float = ALPHA, teams_in_all: int = 0) -> ScoreLeads:
    """Compare all teams' mean scores by paired t intervals, with Bonferroni's correction over all pairs.

    The standard error is the jackknife's, which for a plain mean is exactly that of the paired t test, and
    which also covers weights and means of subgroup means. `teams_in_all` corrects for more teams than the
    table holds. A pooled metric has no per-case values, and takes its standard error from the bootstrap.
    """
    if isinstance(table, PooledTable):
        return _paired_t_of_draws(table, alpha=alpha, teams_in_all=teams_in_all)
    cases = table.cases_by_team
    comparable = ~np.isnan(table.means) & (cases >= MIN_CASES_FOR_T)
    if not comparable.any():
        return unknown(-table.sign * table.means)
    # Unequal weights leave fewer effective cases. One critical value for all keeps the verdicts transitive.
    freedom = max(float(table.effective_cases[comparable].min()) - 1, 1)
    critical_value = _bonferroni_t(freedom, alpha, max(int(comparable.sum()), teams_in_all))
    deviations = np.hstack([table.jackknife_deviations(), table.pooled_deviations()])
    return ScoreLeads(-table.sign * table.means, comparable, deviations, critical_value)


def _paired_t_of_draws(table: PooledTable, *, alpha: float, teams_in_all: int) -> ScoreLeads:
    """Compare all teams' pooled scores by t intervals, with Bonferroni's correction over all pairs.

    The standard error of a pair is the standard deviation of its differences in the bootstrap draws.
    """
    merit, drawn = -table.sign * table.means, table.in_usable_draws
    comparable = ~np.isnan(merit) & (table.cases_by_team >= MIN_CASES_FOR_T) & (table.freedom > 0)
    draws = drawn.shape[1]
    if not comparable.any() or draws < MIN_DRAWS:
        return unknown(merit)
    freedom = float(table.freedom[comparable].min())
    errors = np.where(comparable[:, None], drawn - drawn.mean(axis=1, keepdims=True), 0)
    # The bootstrap's variance divides by n where an unbiased one divides by n - 1.
    deviations = errors * np.sqrt((freedom + 1) / freedom / (draws - 1))
    critical_value = _bonferroni_t(freedom, alpha, max(int(comparable.sum()), teams_in_all))
    return ScoreLeads(merit, comparable, deviations, critical_value)


def _bonferroni_t(freedom: float, alpha: float, teams: int) -> float:
    """Return the critical value of two-sided t intervals that hold together for all pairs of teams."""
    from scipy.special import stdtrit

    teams = max(teams, 2)
    return -float(stdtrit(freedom, alpha / (teams * (teams - 1))))


def paired_t_of_ranks(case_ranks: Table, *, alpha: float = ALPHA) -> ScoreLeads:
    """Compare teams' mean per-case ranks by paired t intervals, with a continuity correction.

    Each interval is widened by 1 / the number of cases, because ranks move in whole steps. Without that, 9%
    of pairs of equal teams would be called significantly different on 13 cases.
    """
    leads = paired_t(case_ranks, alpha=alpha)
    return replace(leads, added_margin=1 / max(int(case_ranks.cases_by_team.max()), 1))


def bootstrap_max_t(
    merit: Floats, drawn: Floats, cases: NDArray[np.intp], *, alpha: float = ALPHA
) -> ScoreLeads:
    """Compare all teams by max-t intervals, from each team's score in each bootstrap draw (teams × draws).

    The critical value is a quantile of the largest standardized error over all pairs. The mean variance of
    the pairs is added to each pair's own. Without that, a pair whose variance happens to look small would be
    called different too often, and one whose scores seldom move would make all intervals needlessly wide.
    """
    comparable = ~np.isnan(merit) & (cases >= MIN_CASES_FOR_BOOTSTRAP)
    draws = drawn.shape[1]
    if not comparable.any() or draws < MIN_DRAWS:
        return unknown(merit)
    errors = np.where(comparable[:, None], np.nan_to_num(drawn - merit[:, None]), 0)
    teams = np.flatnonzero(comparable)
    mean_variance = 2 * float(errors[teams].var(axis=0, ddof=1).mean()) if len(teams) > 1 else 0
    unit_leads = ScoreLeads(merit, comparable, errors / np.sqrt(draws), 1, mean_variance)
    largest = np.zeros(draws)
    if mean_variance:
        for place, team in enumerate(teams[:-1]):
            others = teams[place + 1 :]
            scale = unit_leads.standard_errors(teams[place : place + 1])[0, others]
            largest = np.maximum(
                largest, (np.abs(errors[others] - errors[team]) / scale[:, None]).max(axis=0)
            )
    # A score with few possible values, such as a median rank, errs in one direction and in whole steps. At
    # the plain quantile, two equal teams differed significantly by median rank twice as often as `alpha`
    # allows.
    critical_value = float(np.quantile(largest, 1 - alpha / _BOOTSTRAP_CAUTION, method="higher"))
    return ScoreLeads(merit, comparable, unit_leads.deviations, critical_value, mean_variance)


def unknown(merit: Floats) -> ScoreLeads:
    """Return infinitely wide confidence intervals, for scores that have too few cases to be compared."""
    return ScoreLeads(merit, np.zeros(len(merit), bool), np.zeros((len(merit), 0)), 0)


def _in_blocks(teams: Teams, rivals: int) -> Iterator[Teams]:
    """Yield teams in batches, so that comparing all pairs on a very large leaderboard needs little memory."""
    step = max(1, _PAIRS_AT_ONCE // max(rivals, 1))
    return (teams[start : start + step] for start in range(0, len(teams), step))
