"""Draw a challenge's submissions a day, for the organizers' overview."""

from collections.abc import Sequence

from challenge.domain.challenges.activity import Day
from challenge.web.common.canvas import Canvas, Figure, Layout, Scale

_LEFT = 56  # In pixels, the room for the vertical axis.
_BOTTOM = 160
_MIN_TOP_TICK = 5  # A shorter axis would have ticks between the whole numbers.


def figure(days: Sequence[Day]) -> Figure:
    """Draw a bar for each day, with its invalid submissions on top of the others."""

    def draw(layout: Layout) -> Canvas:
        canvas = Canvas(_BOTTOM + 28, layout.width)
        right = layout.width - 4
        y_scale = Scale.over([0, _MIN_TOP_TICK, *(day.total for day in days)], _BOTTOM, 10)
        canvas.y_axis(y_scale, _LEFT, right, "Submissions")
        slot = (right - _LEFT) / len(days)
        days_between_labels = 14 if layout.names_above else 7
        for at, day in enumerate(days):
            x = _LEFT + at * slot
            for low, high, colour in ((0, day.others, "accent"), (day.others, day.total, "shade")):
                if high > low:
                    canvas.box(
                        x + 0.15 * slot, y_scale(high), 0.7 * slot, y_scale(low) - y_scale(high), colour
                    )
            if (len(days) - 1 - at) % days_between_labels == 0:
                canvas.text(min(x + slot / 2, right - 20), _BOTTOM + 16, _label(day), colour="quiet")
        return canvas

    caption = f"The {len(days)} days up to {_label(days[-1])} {days[-1].date.year}. Invalid files are orange."
    rows = [[_label(day), f"{day.total:,}", f"{day.invalid:,}"] for day in reversed(days) if day.total]
    return Figure.drawn("days", "Submissions a day", caption, draw, ["Day", "Submissions", "Invalid"], rows)


def _label(day: Day) -> str:
    return f"{day.date.day} {day.date:%b}"
