"""The numbered bootstrap draws that all submissions to a phase share.

Stored values of different submissions are paired by the number of their draw, so the draws must never change.
"""

from collections.abc import Iterator

import numpy as np

from evaluation.ranking.table import Floats

_VALUES_AT_ONCE = 1 << 19  # This bounds the memory. Larger arrays are also slower, as they leave the cache.
_MIN_DRAWS_AT_ONCE = 4


def counts_in_blocks(layout: str, units: int, start: int, stop: int, *, rows: int = 0) -> Iterator[Floats]:
    """Yield how often each unit (a case or patient) is in the draws from `start` up to `stop`.

    `layout` is a hash of the cases in hexadecimal. It is the seed, so subgroups are drawn independently.
    Each block is units × some draws. It has few draws if there are many units, or many `rows` of records.
    """
    # NumPy promises the same raw bits in every version, but not the same results of `Generator.integers`.
    bits = np.random.PCG64(int(layout, 16))
    bits.advance(start * units)
    step = max(_VALUES_AT_ONCE // max(units, rows), _MIN_DRAWS_AT_ONCE)
    for first in range(start, stop, step):
        draws = min(step, stop - first)
        picks = (bits.random_raw((draws, units)) % np.uint64(units)).astype(np.intp)
        counts = np.bincount((picks * draws + np.arange(draws)[:, None]).ravel(), minlength=units * draws)
        yield counts.reshape(units, draws).astype(np.float64)
