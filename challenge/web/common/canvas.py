"""Draw the lines, dots, labels and axes of an SVG chart.

Each shape has its colour for a light page as an attribute, so that a saved chart needs no style sheet. It
also has a CSS class, by which a dark page recolours it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from evaluation.intake.errors import printable

# In pixels: a chart's width, a row's height, and the left and right ends of the plotting area.
WIDTH = 680
ROW = 22
LEFT = 190
RIGHT = 660
_COLOURS = {
    "ink": "#1b2224",
    "quiet": "#566266",
    "rule": "#d9dfe0",
    "accent": "#0b6a70",
    "shade": "#e58a3a",
    "violet": "#8250c4",
}


@dataclass(frozen=True)
class Figure:
    """A finished chart, with its caption and a table of the same numbers for readers who cannot see it."""

    key: str
    title: str
    caption: str
    svg: SafeString
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  # The first cell of each row is the row's name.


@dataclass(frozen=True)
class Scale:
    """An axis that maps values, from its first tick to its last, onto the pixels from `start` to `end`."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Iterable[float | None], start: float = LEFT, end: float = RIGHT) -> "Scale":
        """Return an axis with round tick values that covers all the given values. None is ignored."""
        known = [value for value in values if value is not None] or [0]
        low, high = min(known), max(known)
        # Values that are all equal still need an axis of some length.
        reach = max(high - low, 1e-6 * abs(high)) if high > low else (abs(high) / 10 or 1)
        power = 10.0 ** math.floor(math.log10(reach / 5))
        step = next(power * times for times in (1, 2, 5, 10) if power * times * 7 >= reach)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if first == last:
            first -= 1
        return cls([n * step for n in range(first, last + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start + share * (self.end - self.start)


class Canvas:
    """An SVG drawing to which shapes and text are added. Positions are in pixels from the top left."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.width = width
        self.height = height
        self._marks: list[SafeString] = []

    def line(
        self, points: Iterable[tuple[float, float]], colour: str = "ink", width: float = 1, dashes: str = ""
    ) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        dashed = {"stroke-dasharray": dashes} if dashes else {}
        self._add(
            "polyline", "stroke", colour, {"points": path, "fill": "none", "stroke-width": width, **dashed}
        )

    def dot(
        self, x: float, y: float, radius: float = 3.5, colour: str = "accent", opacity: float = 1
    ) -> None:
        self._add("circle", "fill", colour, {"cx": x, "cy": y, "r": radius, "fill-opacity": opacity})

    def box(self, x: float, y: float, width: float, height: float, colour: str, opacity: float = 1) -> None:
        self._add(
            "rect",
            "fill",
            colour,
            {"x": x, "y": y, "width": width, "height": height, "fill-opacity": opacity},
        )

    def text(
        self, x: float, y: float, words: str, anchor: str = "middle", colour: str = "ink", turn: int = 0
    ) -> None:
        """Draw a line of text, centred vertically on `y` and rotated by `turn` degrees."""
        turned = {"transform": f"rotate({turn} {x:.1f} {y:.1f})"} if turn else {}
        self._add("text", "fill", colour, {"x": x, "y": y + 4, "text-anchor": anchor, **turned}, words)

    def row_labels(self, names: Sequence[str], top: float = 0, x: float = LEFT - 12) -> list[float]:
        """Draw each name at the left of its own row, and return the vertical middle of each row."""
        middles = [top + ROW * (at + 0.5) for at in range(len(names))]
        for name, y in zip(names, middles, strict=True):
            self.text(x, y, shortened(name), "end")
        return middles

    def x_axis(
        self, scale: Scale, bottom: float, title: str, label: Callable[[float], str] = "{:.8g}".format
    ) -> None:
        """Draw a horizontal axis with its title, tick labels and grid lines."""
        for tick in scale.ticks:
            self.line([(scale(tick), 4), (scale(tick), bottom)], "rule")
            self.text(scale(tick), bottom + 12, label(tick), colour="quiet")
        self.text((scale.start + scale.end) / 2, bottom + 32, title, colour="quiet")

    def y_axis(self, scale: Scale, left: float, right: float, title: str) -> None:
        """Draw a vertical axis with its title, tick labels and grid lines."""
        for tick in scale.ticks:
            self.line([(left, scale(tick)), (right, scale(tick))], "rule")
            self.text(left - 8, scale(tick), f"{tick:.8g}", "end", "quiet")
        self.text(left - 56, (scale.start + scale.end) / 2, title, colour="quiet", turn=-90)

    def svg(self, title: str) -> SafeString:
        return format_html(
            '<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" viewBox="0 0 {0} {1}" '
            'width="{0}" height="{1}" font-family="sans-serif" font-size="12"><title>{2}</title>{3}</svg>',
            math.ceil(self.width),
            math.ceil(self.height),
            printable(title),
            format_html_join("", "{}", ((mark,) for mark in self._marks)),
        )

    def _add(
        self, tag: str, paint: str, colour: str, attributes: dict[str, float | str], words: str = ""
    ) -> None:
        all_attributes = {"class": f"{paint}-{colour}", paint: _COLOURS[colour], **attributes}
        pairs = (
            (key, round(value, 2) if isinstance(value, float) else value)
            for key, value in all_attributes.items()
        )
        listed = format_html_join(" ", '{}="{}"', pairs)
        self._marks.append(format_html("<{0} {1}>{2}</{0}>", tag, listed, printable(words)))


def shortened(name: str, max_length: int = 28) -> str:
    """Shorten a label to at most `max_length` characters, ending it with an ellipsis if it was longer."""
    return name if len(name) <= max_length else f"{name[: max_length - 1]}…"
