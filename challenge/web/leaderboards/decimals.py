"""Choose how many decimals a leaderboard shows, from the precision of its scores."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from evaluation import wording
from evaluation.wording import DEFAULT_DECIMALS

Column = Sequence[float | None]

_MAX_DECIMALS = 8
# Scores that are further apart than this always look different with the most decimals.
_SMALLEST_SHOWN_GAP = 2 * 10**-_MAX_DECIMALS
_MIN_DIGITS = 2  # The fewest significant digits of a column that has no intervals of its own.


def supported_by(lows: Column, highs: Column) -> int | None:
    """Return the decimals that give the width of the intervals two significant digits, but at least one.

    The lower quartile of the widths decides, so that a few poor or perfect submissions do not. Return None if
    there are no intervals.
    """
    bounds = zip(lows, highs, strict=True)
    widths = sorted(high - low for low, high in bounds if low is not None and high is not None)
    widths = widths[bisect_right(widths, _SMALLEST_SHOWN_GAP) :]
    return _within_limits(2 - _magnitude(widths[len(widths) // 4])) if widths else None


def like(values: Column, *, model: Column, model_decimals: int) -> int:
    """Return the decimals that give `values` as many significant digits as the column `model` shows."""
    digits = max(_largest_magnitude(model) + model_decimals, _MIN_DIGITS)
    return _within_limits(digits - _largest_magnitude(values))


def _largest_magnitude(values: Column) -> int:
    largest = max((abs(value) for value in values if value), default=1)
    # A share of exactly 1 should not cost the other shares of its column a decimal.
    return 0 if largest == 1 else _magnitude(largest)


def _magnitude(value: float) -> int:
    """Return the place of a positive number's first digit: 2 for 12, 0 for 0.12, and -1 for 0.012."""
    return math.floor(math.log10(value) + 1e-9) + 1


def _within_limits(decimals: int) -> int:
    return min(max(decimals, 1), _MAX_DECIMALS)


class RankingScores:
    """The scores that rank a leaderboard. Each is shown with enough decimals to differ from the nearest."""

    def __init__(self, scores: Column, ranks: Iterable[int | None], decimals: int = DEFAULT_DECIMALS) -> None:
        self.decimals = decimals
        pairs = zip(scores, ranks, strict=True)
        self._rank_of = {score: rank for score, rank in pairs if score is not None and rank}
        self._sorted = sorted(self._rank_of)

    def text(self, score: float | None) -> str:
        """Format a score, with further decimals if it would look equal to a higher or lower one."""
        if score is None:
            return wording.score(None)
        start, stop = self._bounds_of_equals(score)
        neighbours = self._sorted[max(start - 1, 0) : start] + self._sorted[stop : stop + 1]
        for decimals in range(self.decimals, _MAX_DECIMALS):
            if all(round(score, decimals) != round(other, decimals) for other in neighbours):
                return wording.score(score, decimals)
        return wording.score(score, _MAX_DECIMALS)

    def looks_tied(self, score: float | None, rank: int | None) -> bool:
        """Return whether a score with another rank is too close to this one for any decimals to show."""
        if score is None or rank is None:
            return False
        start, stop = self._bounds_of_equals(score)
        return stop - start > 1 and any(self._rank_of[other] != rank for other in self._sorted[start:stop])

    def _bounds_of_equals(self, score: float) -> tuple[int, int]:
        return (
            bisect_left(self._sorted, score - _SMALLEST_SHOWN_GAP),
            bisect_right(self._sorted, score + _SMALLEST_SHOWN_GAP),
        )
