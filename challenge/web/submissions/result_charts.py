"""Draw the curves and confusion matrices of a submission's Result, for any kind of task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, product

from challenge.web.common.canvas import PHONE, ROW, Canvas, Figure, Scale
from challenge.web.common.chart_labels import distinct_labels
from evaluation import wording
from evaluation.contract import ConfusionMatrix, LineChart, Result

# In pixels: the left and top edges, and the side, of the square plotting area. It fits on a phone.
_LEFT, _TOP, _SIDE = 56, 12, 250
# Lines differ in their dashes too, so that they can be told apart without colour.
_STYLES = [
    (colour, dashes)
    for dashes, colour in product(("", "7 4", "2 3", "9 3 2 3", "14 5"), ("accent", "shade", "ink", "violet"))
]
_MAX_TABLE_POINTS = 21
_SHADES = 6  # results.css has a class for each.


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix, with each true class's row of counts and their shades."""

    chart: ConfusionMatrix
    rows: list[tuple[str, list[tuple[str, int]]]]


def figures(result: Result) -> list[Figure]:
    """Draw each of a Result's line charts."""
    charts = [chart for chart in result.charts if isinstance(chart, LineChart)]
    return [_draw(chart, f"chart-{number}") for number, chart in enumerate(charts, 1)]


def matrices(result: Result) -> list[Matrix]:
    """Lay out each of a Result's confusion matrices. A cell is shaded by its share of its true class."""

    def cells(counts: Sequence[float]) -> list[tuple[str, int]]:
        total = sum(counts) or 1
        return [(f"{count:,.10g}", math.ceil(count / total * (_SHADES - 1))) for count in counts]

    return [
        Matrix(chart, list(zip(chart.true_classes, map(cells, chart.counts), strict=True)))
        for chart in result.charts
        if isinstance(chart, ConfusionMatrix)
    ]


def _draw(chart: LineChart, key: str) -> Figure:
    def along_x(value: float) -> float:
        return math.log2(value) if chart.log_x else value

    points = [point for line in chart.lines.values() for point in line]
    x = _scale([along_x(value) for value, _ in points], _LEFT, _LEFT + _SIDE, is_share=not chart.log_x)
    y = _scale([value for _, value in points], _TOP + _SIDE, _TOP, is_share=True)
    legend_top = _TOP + _SIDE + 48
    legend = distinct_labels(list(chart.lines), _SIDE - 30) if len(chart.lines) > 1 else []
    canvas = Canvas(legend_top + ROW * len(legend), PHONE.width)
    canvas.x_axis(x, _TOP + _SIDE, chart.x_label, lambda tick: f"{2**tick if chart.log_x else tick:.4g}")
    canvas.y_axis(y, _LEFT, _LEFT + _SIDE, chart.y_label)
    if chart.diagonal:
        ends = max(x.ticks[0], y.ticks[0]), min(x.ticks[-1], y.ticks[-1])
        canvas.line([(x(end), y(end)) for end in ends], "quiet", dashes="1 4")
    for number, (line, (colour, dashes)) in enumerate(zip(chart.lines.values(), cycle(_STYLES))):
        places = [(x(along_x(across)), y(up)) for across, up in line]
        canvas.line(places, colour, 2, dashes)
        if len(places) == 1:
            canvas.dot(*places[0], colour=colour)
        if legend:
            middle = legend_top + ROW * (number + 0.5)
            canvas.line([(_LEFT, middle), (_LEFT + 34, middle)], colour, 2, dashes)
            canvas.text(_LEFT + 42, middle, legend[number], "start")
    rows = [
        [name, wording.score(across), wording.score(up)]
        for name, line in chart.lines.items()
        for across, up in _evenly_chosen(line)
    ]
    return Figure(
        key,
        chart.title,
        chart.caption,
        canvas.svg(chart.title),
        ["Curve", chart.x_label, chart.y_label],
        rows,
    )


def _scale(values: Sequence[float], start: float, end: float, *, is_share: bool) -> Scale:
    """Return an axis for some values. If they may be shares and all lie from 0 to 1, it shows that whole
    range.
    """
    is_whole_range = is_share and min(values) >= 0 and max(values) <= 1
    return Scale.over([0, 1] if is_whole_range else values, start, end)


def _evenly_chosen(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Choose a few of a curve's points for its table, with both ends."""
    count = min(len(points), _MAX_TABLE_POINTS)
    return [points[number * (len(points) - 1) // max(count - 1, 1)] for number in range(count)]
