"""Draw the intervals in a table's column as bars on one scale."""

from collections.abc import Iterable

from django.utils.safestring import SafeString, mark_safe

from challenge.web.common.canvas import Scale

Interval = tuple[float | None, float | None, float | None]  # A value, and its lower and upper bound.


class IntervalBars:
    """A scale that covers some intervals, on which each of them can be drawn.

    Screen readers skip the bars, because the table has the same numbers beside them.
    """

    def __init__(self, intervals: Iterable[Interval]) -> None:
        bounded = [interval for interval in intervals if None not in interval]
        self._exists = bool(bounded)
        self._scale = Scale.over((value for interval in bounded for value in interval), 0, 100)

    def __bool__(self) -> bool:
        return self._exists

    @property
    def ends(self) -> tuple[str, str]:
        """Return the labels of the scale's left and right end."""
        return f"{self._scale.ticks[0]:.8g}", f"{self._scale.ticks[-1]:.8g}"

    def draw(self, value: float | None, low: float | None, high: float | None) -> SafeString:
        """Draw one interval, with a dot at its value. Return "" if it has no bounds."""
        if value is None or low is None or high is None:
            return SafeString()
        percent = self._scale
        return mark_safe(
            '<svg class="bar" aria-hidden="true">'
            f'<line x1="{percent(low):.1f}%" x2="{percent(high):.1f}%" y1="50%" y2="50%"/>'
            f'<circle cx="{percent(value):.1f}%" cy="50%" r="3.5"/></svg>'
        )
