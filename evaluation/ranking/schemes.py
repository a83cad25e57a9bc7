"""The five ranking schemes, each of which turns a table of per-case values into one score for each team."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, get_args

import numpy as np

from evaluation.contract.presets import Scheme as Scheme
from evaluation.ranking import orders, significance
from evaluation.ranking.table import Floats, Table

SCHEMES: tuple[Scheme, ...] = get_args(Scheme)
DEFAULT: Scheme = "mean-then-rank"
MAX_TESTED_TEAMS = 200  # The number of pairwise tests grows with the square of the number of teams.


class CaseRanks(Table):
    """A table whose values are already ranks within each case, so that no scheme ranks them again."""

    @classmethod
    def of_units(cls, places: Floats, names: Sequence[str]) -> Self:
        """Build the table from teams × units, without the units in which no team has a rank."""
        used = ~np.isnan(places).all(axis=0)
        kept = [names[unit] for unit in np.flatnonzero(used).tolist()]
        return replace(cls.of_values(places[:, used], higher_is_better=False), names=kept)


def sign(table: Table, scheme: Scheme) -> int:
    """Return -1 if a higher score is better under this ranking scheme, and 1 if a lower one is."""
    if scheme == "test-then-rank":
        return -1
    return 1 if scheme.startswith("rank") else table.sign


def scores(table: Table, scheme: Scheme, counts: Floats | None = None, *, holm: bool = False) -> Floats:
    """Compute each team's score under a ranking scheme, such as mean-then-rank, as teams × bootstrap samples.

    `counts` says how often each case or scan is in each sample. Without it, return one column, for the real
    data.
    """
    if scheme.startswith("rank"):
        table = ranked_by_case(table)
    if "mean" in scheme:
        return table.means[:, None] if counts is None else table.resampled_means(counts)
    if "median" not in scheme:
        return _shares_beaten(table, np.ones((table.units, 1)) if counts is None else counts, holm=holm)
    if counts is None:
        return _observed_medians(table.by_unit)
    return np.array([_medians(values, counts) for values in table.by_unit])


def ranked_by_case(table: Table) -> Table:
    """Turn a table of teams' per-case scores into the teams' ranks within each case.

    A team that left a case out ranks just after all teams that submitted it. A case whose score does not
    apply to every team is dropped. Otherwise a team that alone predicts an absent organ would be first in it.
    """
    if isinstance(table, CaseRanks):
        return table
    absent = np.isnan(table.by_unit)
    absent_for_some = absent.any(axis=0)
    if not absent_for_some.all():
        absent = absent | absent_for_some
    missing = np.zeros_like(absent) if table.missing is None else table.missing
    places = orders.ranks(np.where(missing, np.nan, table.sign * table.by_unit)).astype(np.float64)
    last = np.where(missing | absent, 0, places).max(axis=0)
    return Table.of_values(np.where(absent, np.nan, np.where(missing, last + 1, places)))


def _observed_medians(values: Floats) -> Floats:
    """Compute each team's median over the units in which it has a value, as one column."""
    ordered, known = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, place, axis=1) for place in ((known - 1) // 2, known // 2))
    return (lower + upper) / 2


def _medians(values: Floats, counts: Floats) -> Floats:
    """Compute one team's median score in each bootstrap sample, given how often each case
    or scan was drawn.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    reached = np.cumsum(counts[order], axis=0)
    half = reached[-1] / 2
    lower, upper = (reached >= half).argmax(axis=0), (reached > half).argmax(axis=0)
    return np.where(half > 0, (values[order[lower]] + values[order[upper]]) / 2, np.nan)


def _shares_beaten(table: Table, counts: Floats, *, holm: bool) -> Floats:
    """Compute the share of other teams that each team beats significantly, as teams × draws.

    Only the best 200 teams by mean are tested. The others get NaN, and share the last rank.
    """
    tested = np.argsort(table.sign * table.means, kind="stable")[:MAX_TESTED_TEAMS]
    shares = np.full((len(table.means), counts.shape[1]), np.nan)
    shares[tested] = significance.wins(table.of_teams(tested), counts, holm=holm) / max(len(tested) - 1, 1)
    return shares
