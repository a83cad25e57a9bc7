"""Draw the lines, dots, labels and axes of an SVG chart.

Each shape has its colour for a light page as an attribute, so that a saved chart needs no style sheet. It
also has a CSS class, by which a dark page recolours it.

A page never shrinks a chart to fit, because its text would become too small to read. Instead, a chart is
drawn in two layouts, and the style sheet shows the one that fits.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from challenge.web.common.chart_labels import distinct_labels, shortened, text_width
from evaluation.intake.errors import printable

ROW = 22  # In pixels, the height of a line of text or of a row's marks.
_COLOURS = {
    "ink": "#1b2224",
    "quiet": "#566266",
    "rule": "#d9dfe0",
    "accent": "#0b6a70",
    "shade": "#e58a3a",
    "violet": "#8250c4",
}


@dataclass(frozen=True)
class Layout:
    """The size of a chart in pixels, for one width of screen."""

    width: int
    # The ends of the plotting area of a chart that has a named row for each team or case.
    left: int
    right: int
    names_above: bool  # Whether a row's name stands above its marks, and not at their left.

    @property
    def row_height(self) -> int:
        return ROW + 22 if self.names_above else ROW


WIDE = Layout(width=760, left=270, right=736, names_above=False)
PHONE = Layout(width=320, left=18, right=298, names_above=True)


@dataclass(frozen=True)
class Figure:
    """A finished chart, with its caption and a table of the same numbers for readers who cannot see it."""

    key: str
    title: str
    caption: str
    svg: SafeString
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  # The first cell of each row is the row's name.
    # This draws the chart for a narrow screen. Only a page calls it, since files hold the wide chart.
    phone_svg: Callable[[], SafeString] | None = None

    @classmethod
    def drawn(
        cls,
        key: str,
        title: str,
        caption: str,
        draw: Callable[[Layout], "Canvas"],
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
    ) -> "Figure":
        """Return the figure of a chart that `draw` can draw in any layout."""
        return cls(key, title, caption, draw(WIDE).svg(title), headings, rows, lambda: draw(PHONE).svg(title))


@dataclass(frozen=True)
class Scale:
    """An axis that maps values, from its first tick to its last, onto the pixels from `start` to `end`."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Iterable[float | None], start: float, end: float) -> "Scale":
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

    def __init__(self, height: float, width: float) -> None:
        self.width = width
        self.height = height
        self._marks: list[str] = []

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

    def row_labels(self, names: Sequence[str], layout: Layout, top: float = 0) -> list[float]:
        """Draw the name of each row, and return the vertical middle of each row's marks."""
        middles = [top + layout.row_height * (at + 1) - ROW / 2 for at in range(len(names))]
        room = layout.width - layout.left if layout.names_above else layout.left - 12
        for label, y in zip(distinct_labels(names, room), middles, strict=True):
            if layout.names_above:
                self.text(layout.left, y - 18, label, "start")
            else:
                self.text(layout.left - 12, y, label, "end")
        return middles

    def x_axis(
        self, scale: Scale, bottom: float, title: str, label: Callable[[float], str] = "{:.8g}".format
    ) -> None:
        """Draw a horizontal axis with its title, its grid lines, and as many tick labels as fit."""
        labels = [label(tick) for tick in scale.ticks]
        spacing = (scale.end - scale.start) / (len(labels) - 1)
        every = math.ceil((max(map(text_width, labels)) + 6) / spacing)
        for at, (tick, words) in enumerate(zip(scale.ticks, labels, strict=True)):
            self.line([(scale(tick), 4), (scale(tick), bottom)], "rule")
            if at % every == 0:
                margin = text_width(words) / 2  # The first and last labels must stay inside the chart.
                x = min(max(scale(tick), margin), self.width - margin)
                self.text(x, bottom + 12, words, colour="quiet")
        fitting_title = shortened(title, scale.end - scale.start + 20)
        self.text((scale.start + scale.end) / 2, bottom + 32, fitting_title, colour="quiet")

    def y_axis(self, scale: Scale, left: float, right: float, title: str) -> None:
        """Draw a vertical axis with its title, tick labels and grid lines."""
        for tick in scale.ticks:
            self.line([(left, scale(tick)), (right, scale(tick))], "rule")
            self.text(left - 6, scale(tick), f"{tick:.8g}", "end", "quiet")
        fitting_title = shortened(title, scale.start - scale.end + 20)
        self.text(max(left - 62, 8), (scale.start + scale.end) / 2, fitting_title, colour="quiet", turn=-90)

    def svg(self, title: str) -> SafeString:
        return format_html(
            '<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" viewBox="0 0 {0} {1}" '
            'width="{0}" height="{1}" font-family="sans-serif" font-size="12"><title>{2}</title>{3}</svg>',
            math.ceil(self.width),
            math.ceil(self.height),
            printable(title),
            mark_safe("".join(self._marks)),
        )

    def _add(
        self, tag: str, paint: str, colour: str, attributes: dict[str, float | str], words: str = ""
    ) -> None:
        all_attributes = {"class": f"{paint}-{colour}", paint: _COLOURS[colour], **attributes}
        listed = " ".join(
            f'{key}="{escape(value) if isinstance(value, str) else round(value, 2)}"'
            for key, value in all_attributes.items()
        )
        self._marks.append(f"<{tag} {listed}>{escape(printable(words))}</{tag}>")
