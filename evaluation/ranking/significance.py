"""The paired, one-sided Wilcoxon signed-rank test as challengeR makes it, for all pairs of teams at once.

It uses the normal approximation with a continuity correction, and drops differences of zero.
"""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.table import Floats, Table

ALPHA = 0.05
_BLOCK_SIZE = 200_000  # This many numbers are worked on at once, so that they stay in the processor's cache.
_MAX_Z_SCORES = 4_000_000


def z_scores(gains: Floats, counts: Floats) -> Floats:
    """Compute Wilcoxon signed-rank z scores for pairs of teams, as 2 directions × pairs × bootstrap samples.

    The first direction tests that the first team of a pair is better. `gains` has each pair's score
    difference on each case or scan, and `counts` says how often each case or scan is in each sample.
    """
    pairs, units = gains.shape
    sizes = np.nan_to_num(np.abs(gains))
    order = np.argsort(sizes, axis=1)
    sizes, signs = (
        np.take_along_axis(each, order, axis=1) for each in (sizes, np.nan_to_num(np.sign(gains)))
    )
    # For each difference, the first place of its ties and the place after their last.
    edges = np.diff(sizes, axis=1, prepend=-1, append=np.inf) != 0
    places = np.arange(units + 1) + (units + 1) * np.arange(pairs)[:, None]
    first = np.maximum.accumulate(np.where(edges, places, 0), axis=1)[:, :-1]
    after = np.minimum.accumulate(np.where(edges, places, places.size)[:, ::-1], axis=1)[:, -2::-1]

    drawn = counts[order] * np.abs(signs)[..., None]
    before = np.zeros((pairs, units + 1, counts.shape[1]))
    np.cumsum(drawn, axis=1, out=before[:, 1:])
    flat = before.reshape(-1, counts.shape[1])
    doubled = flat[first] + flat[after] + 1  # Twice the mean rank of its ties.
    drawn *= doubled
    lead = (signs[:, None] @ drawn)[:, 0]
    spread = np.sqrt(np.einsum("pud,pud->pd", drawn, doubled))
    with np.errstate(divide="ignore"):
        return np.asarray(np.stack([lead - 2, -lead - 2]) / spread)


def p_value(z: float) -> float:
    """Convert a z score to its one-sided p value."""
    return NormalDist().cdf(-z)


def wins(table: Table, counts: Floats, *, holm: bool) -> Floats:
    """Count how many other teams each team beats significantly, as teams × bootstrap draws."""
    step = max(1, _MAX_Z_SCORES // len(table.means) ** 2)
    blocks = (counts[:, start : start + step] for start in range(0, counts.shape[1], step))
    return np.hstack([_beats(table, block, holm=holm).sum(axis=1) for block in blocks]).astype(np.float64)


def beats(table: Table, *, holm: bool = True) -> NDArray[np.bool_]:
    """Return a teams × teams matrix of whether the row's team is significantly better than the column's."""
    return _beats(table, np.ones((table.units, 1)), holm=holm)[..., 0]


def _beats(table: Table, counts: Floats, *, holm: bool) -> NDArray[np.bool_]:
    teams, draws = len(table.means), counts.shape[1]
    is_better = np.zeros((teams, teams, draws), bool)
    if teams > 1 and table.units:
        one, other = np.triu_indices(teams, 1)
        z = np.concatenate(list(_in_blocks(table, one, other, counts)), axis=1)
        threshold = _holm_threshold(z) if holm else NormalDist().inv_cdf(1 - ALPHA)
        is_better[one, other], is_better[other, one] = z >= threshold
    return is_better


def _in_blocks(
    table: Table, one: NDArray[np.intp], other: NDArray[np.intp], counts: Floats
) -> Iterator[Floats]:
    merit = -table.sign * table.by_unit
    step = max(1, _BLOCK_SIZE // counts.size)
    for start in range(0, len(one), step):
        yield z_scores(merit[one[start : start + step]] - merit[other[start : start + step]], counts)


def _holm_threshold(z: Floats) -> Floats:
    """Return, for each bootstrap draw, the smallest z score that is significant after Holm's correction."""
    strongest = -np.sort(-z.reshape(-1, z.shape[-1]), axis=0)
    thresholds = np.array([-NormalDist().inv_cdf(ALPHA / left) for left in range(len(strongest), 0, -1)])
    accepted = np.logical_and.accumulate(strongest >= thresholds[:, None], axis=0)
    return np.asarray(np.where(accepted, strongest, np.inf).min(axis=0))
