"""The five ways from a table to one score for each team."""

from typing import Literal, get_args

import numpy as np

from evaluation.ranking import orders, significance
from evaluation.ranking.table import Floats, Table

Scheme = Literal["mean-then-rank", "median-then-rank", "rank-then-mean", "rank-then-median", "test-then-rank"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)
DEFAULT: Scheme = "mean-then-rank"
MOST_TESTED = 200  # The pairs grow with the square of the teams.


def sign(table: Table, scheme: Scheme) -> int:
    """Times a score, it gives one of which less is better."""
    return -1 if scheme == "test-then-rank" else 1 if scheme.startswith("rank") else table.sign


def scores(table: Table, scheme: Scheme, counts: Floats | None = None, *, holm: bool = False) -> Floats:
    """Teams × draws, for units × draws of how often each was drawn. Without those, of the table as it is."""
    if scheme.startswith("rank"):
        table = ranked_by_case(table)
    if "mean" in scheme:
        return table.means[:, None] if counts is None else table.resampled_means(counts)
    counts = np.ones((table.units, 1)) if counts is None else counts
    if "median" in scheme:
        return np.array([_medians(values, counts) for values in table.by_unit])
    return _shares_beaten(table, counts, holm=holm)


def ranked_by_case(table: Table) -> Table:
    """A missing case comes just after the last of those that were delivered.

    One that does not apply to every team is left out: whoever alone invents an organ would be first in it.
    """
    absent = np.isnan(table.by_unit)
    if not (partly := absent.any(axis=0)).all():
        absent = absent | partly
    missing = np.zeros_like(absent) if table.missing is None else table.missing
    places = orders.ranks(np.where(missing, np.nan, table.sign * table.by_unit)).astype(np.float64)
    last = np.where(missing | absent, 0, places).max(axis=0)
    return Table.of_values(np.where(absent, np.nan, np.where(missing, last + 1, places)))


def _medians(values: Floats, counts: Floats) -> Floats:
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    reached = np.cumsum(counts[order], axis=0)
    half = reached[-1] / 2
    lower, upper = (reached >= half).argmax(axis=0), (reached > half).argmax(axis=0)
    return np.where(half > 0, (values[order[lower]] + values[order[upper]]) / 2, np.nan)


def _shares_beaten(table: Table, counts: Floats, *, holm: bool) -> Floats:
    """Teams past the best by mean are not tested, have no such score, and share the last rank."""
    tested = np.argsort(table.sign * table.means, kind="stable")[:MOST_TESTED]
    shares = np.full((len(table.means), counts.shape[1]), np.nan)
    shares[tested] = significance.wins(table.of_teams(tested), counts, holm=holm) / max(len(tested) - 1, 1)
    return shares
