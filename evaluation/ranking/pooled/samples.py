"""The numbered bootstrap draws that all submissions to a phase share.

Stored values of different submissions are paired by the number of their draw, so the draws must never change.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.uint8]

_VALUES_AT_ONCE = 1 << 18  # This bounds the memory. Larger arrays are also slower, as they leave the cache.
_MIN_DRAWS_AT_ONCE = 4
_CACHED_BLOCKS = 128  # Every submission needs the same draws. A block has a byte for each value.
_MAX_CACHED_UNITS = 250_000  # With the least number of draws in each block, the cache then has 128 MB.


def counts_in_blocks(layout: str, units: int, start: int, stop: int, *, rows: int = 0) -> Iterator[Counts]:
    """Yield how often each unit (a case or patient) is in the draws from `start` up to `stop`.

    `layout` is a hash of the cases in hexadecimal. It is the seed, so subgroups are drawn independently.
    Each block is units × some draws. It has few draws if there are many units, or many `rows` of records.
    """
    step = max(_VALUES_AT_ONCE // max(units, rows), _MIN_DRAWS_AT_ONCE)
    make = _counts if units <= _MAX_CACHED_UNITS else _counts.__wrapped__
    for first in range(start, stop, step):
        yield make(layout, units, first, min(step, stop - first))


@lru_cache(maxsize=_CACHED_BLOCKS)
def _counts(layout: str, units: int, first: int, draws: int) -> Counts:
    # NumPy promises the same raw bits in every version, but not the same results of `Generator.integers`.
    bits = np.random.PCG64(int(layout, 16))
    bits.advance(first * units)
    picks = (bits.random_raw((draws, units)) % np.uint64(units)).astype(np.intp)
    counts = np.bincount((picks * draws + np.arange(draws)[:, None]).ravel(), minlength=units * draws)
    # A unit is drawn once on average, and the chance of 256 times is below 1e-500.
    block = counts.reshape(units, draws).astype(np.uint8)
    block.flags.writeable = False
    return block
