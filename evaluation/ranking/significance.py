"""The paired, one-sided Wilcoxon signed-rank test as challengeR makes it, for all pairs of teams at once.

It uses the normal approximation with a continuity correction, and drops differences of zero.
"""

from collections.abc import Iterator
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from evaluation.ranking.table import Floats, Table

ALPHA = 0.05
_BLOCK_SIZE = 200_000  # This many numbers are worked on at once, so that they stay in the processor's cache.
_OBSERVED_ARRAYS = 4  # `observed_z_scores` works on this many arrays of the size of its input.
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


def observed_z_scores(gains: Floats) -> Floats:
    """Compute `z_scores` for the real data, in which each case occurs once, as 2 directions × pairs.

    The sums are whole numbers, so they are exactly the same, but they need only one plain sort.
    """
    pairs, units = gains.shape
    if np.isnan(gains).any():
        gains = np.where(np.isnan(gains), 0.0, gains)
    # The bits of positive floats sort as the floats do. So the sign can move from the first bit to the last.
    keys = gains.view(np.uint64) << np.uint64(1)
    keys |= gains > 0
    keys.sort(axis=1)
    is_gain = (keys.astype(np.uint8) & 1).astype(np.float64)
    keys >>= np.uint64(1)
    starts_tie = np.ones((pairs, units), bool)
    np.not_equal(keys[:, 1:], keys[:, :-1], out=starts_tie[:, 1:])

    doubled = 2.0 * np.arange(1, units + 1)  # Twice each rank, if there is no tie and no zero.
    lead = 2 * (is_gain @ doubled) - doubled.sum()
    squares = np.full(pairs, doubled @ doubled)
    irregular = np.flatnonzero(~starts_tie.all(axis=1) | (keys[:, 0] == 0))
    if len(irregular):
        starts = np.flatnonzero(starts_tie[irregular])
        pair, first = np.divmod(starts, units)
        sizes = np.diff(starts, append=len(irregular) * units)
        is_zero = keys[irregular[pair], first] == 0
        zeros = np.bincount(pair, sizes * is_zero)
        doubled = np.where(is_zero, 0, 2 * (first - zeros[pair]) + sizes + 1)
        net_gains = 2 * np.add.reduceat(is_gain[irregular].ravel(), starts) - sizes
        lead[irregular] = np.bincount(pair, net_gains * doubled)
        squares[irregular] = np.bincount(pair, sizes * doubled**2)
    with np.errstate(divide="ignore"):
        return np.asarray(np.stack([lead - 2, -lead - 2]) / np.sqrt(squares))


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
        merit = -table.sign * table.by_unit
        if draws == 1 and (counts == 1).all():
            z = _observed_for_all_pairs(merit.tobytes(), teams)[..., None]
        else:
            blocks = _gains_in_blocks(merit, counts.size)
            z = np.concatenate([z_scores(gains, counts) for gains in blocks], axis=1)
        threshold = _holm_threshold(z) if holm else NormalDist().inv_cdf(1 - ALPHA)
        is_better[one, other], is_better[other, one] = z >= threshold
    return is_better


# A leaderboard's charts test the same teams twice: for the significance map, and for test-then-rank.
@lru_cache(maxsize=1)
def _observed_for_all_pairs(merit: bytes, teams: int) -> Floats:
    values = np.frombuffer(merit).reshape(teams, -1)
    blocks = _gains_in_blocks(values, values.shape[1] * _OBSERVED_ARRAYS)
    return np.concatenate([observed_z_scores(gains) for gains in blocks], axis=1)


def _gains_in_blocks(merit: Floats, numbers_per_pair: int) -> Iterator[Floats]:
    """Yield the differences between each team and each later one, as pairs × units, a few pairs at a time."""
    one, other = np.triu_indices(len(merit), 1)
    step = max(1, _BLOCK_SIZE // numbers_per_pair)
    for start in range(0, len(one), step):
        gains = merit.take(one[start : start + step], axis=0)
        gains -= merit.take(other[start : start + step], axis=0)
        yield gains


def _holm_threshold(z: Floats) -> Floats:
    """Return, for each bootstrap draw, the smallest z score that is significant after Holm's correction."""
    strongest = -np.sort(-z.reshape(-1, z.shape[-1]), axis=0)
    accepted = np.logical_and.accumulate(strongest >= _holm_steps(len(strongest))[:, None], axis=0)
    return np.asarray(np.where(accepted, strongest, np.inf).min(axis=0))


@lru_cache(maxsize=4)
def _holm_steps(tests: int) -> Floats:
    """Return the z score that Holm's method asks of each of some tests, from the strongest to the weakest."""
    normal = NormalDist()
    return np.array([-normal.inv_cdf(ALPHA / left) for left in range(tests, 0, -1)])
