"""Draw the charts of a leaderboard's scores: with intervals, by case, by subgroup, and over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

import numpy as np

from challenge.domain.analysis.comparisons import Comparison
from challenge.domain.common import phases
from challenge.domain.leaderboards.rows import Row
from challenge.web.common.canvas import ROW, Canvas, Figure, Layout, Scale
from challenge.web.common.chart_labels import distinct_labels
from challenge.web.leaderboards.tables import short_subgroup_label
from evaluation.contract import Metric
from evaluation.wording import score

_AXIS_HEIGHT = 44  # In pixels, for the tick labels and the title.
_Y_AXIS_WIDTH = 72
_MAX_DOTS = 150
_CELL_WIDTH = 38


def intervals(rows: Sequence[Row], metric: Metric, subgroup: str = "") -> Figure:
    """Draw each team's score in one metric, with its 95% interval where there is one."""
    label = f"{metric.label} ({subgroup})" if subgroup else metric.label
    bounds = [(row.standing.low, row.standing.high) if row.standing else (None, None) for row in rows]
    ranges = [(row.metrics.get(metric.name), *own) for row, own in zip(rows, bounds, strict=True)]
    names = [row.name for row in rows]
    title = "Scores"
    caption = f"Each team's {label}."
    if any(low is not None for _, low, _ in ranges):
        caption += " Each bar is the 95% confidence interval of the team's score."
    cells = [[name, *map(score, values)] for name, values in zip(names, ranges, strict=True)]
    draw = partial(_draw_ranges, names, ranges, label)
    return Figure.drawn("scores", title, caption, draw, ["Team", label, "From", "To"], cells)


def hardest(cases: Sequence[tuple[str, float, float, float]], metric: Metric) -> Figure:
    """Draw the cases on which teams scored worst. Each case is its name, mean, lowest and highest score."""
    title = "The hardest cases"
    names = [case[0] for case in cases]
    caption = (
        f"The cases with the worst mean {metric.label} over all teams. A bar runs from the lowest "
        "to the highest score that a team got on the case."
    )
    draw = partial(_draw_ranges, names, [case[1:] for case in cases], metric.label)
    cells = [[name, *map(score, values)] for name, *values in cases]
    return Figure.drawn("hardest", title, caption, draw, ["Case", "Mean", "Lowest", "Highest"], cells)


def _draw_ranges(
    names: Sequence[str], ranges: Sequence[Sequence[float | None]], label: str, layout: Layout
) -> Canvas:
    """Draw a labelled row for each (value, low, high), with a dot at the value and a bar from low to high."""
    bottom = layout.row_height * len(names)
    canvas = Canvas(bottom + _AXIS_HEIGHT, layout.width)
    scale = Scale.over((value for each in ranges for value in each), layout.left, layout.right)
    canvas.x_axis(scale, bottom, label)
    for y, (value, low, high) in zip(canvas.row_labels(names, layout), ranges, strict=True):
        if low is not None and high is not None:
            canvas.line([(scale(low), y), (scale(high), y)], "accent", 2)
        if value is not None:
            canvas.dot(scale(value), y, 4)
    return canvas


def by_case(names: Sequence[str], cases: Sequence[Sequence[float]], metric: Metric) -> Figure:
    """Draw each team's per-case scores as dots, with a box for their quartiles."""
    quartiles = [np.quantile(own or [0], (0, 0.25, 0.5, 0.75, 1)).tolist() for own in cases]

    def draw(layout: Layout) -> Canvas:
        bottom = layout.row_height * len(names)
        canvas = Canvas(bottom + _AXIS_HEIGHT, layout.width)
        scale = Scale.over((value for own in cases for value in own), layout.left, layout.right)
        canvas.x_axis(scale, bottom, metric.label)
        for y, own, own_quartiles in zip(canvas.row_labels(names, layout), cases, quartiles, strict=True):
            _, first, median, third, _ = map(scale, own_quartiles)
            canvas.box(first, y - 8, third - first, 16, "accent", 0.18)
            # Stepping by the golden ratio spreads the dots evenly, and in the same way each time.
            for at, value in enumerate(_evenly_chosen(own)):
                canvas.dot(scale(value), y - 6 + 12 * (at * 0.618 % 1), 1.8, opacity=0.6)
            canvas.line([(median, y - 9), (median, y + 9)], width=2)
        return canvas

    cells = [[name, *map(score, own)] for name, own in zip(names, quartiles, strict=True)]
    title = "Scores case by case"
    caption = (
        "A dot is a case. The box holds the middle half of the team's scores, and the line is the median."
    )
    if max(map(len, cases)) > _MAX_DOTS:
        caption += f" {_MAX_DOTS} cases are shown, chosen evenly from the lowest score to the highest."
    headings = ["Team", "Lowest", "First quartile", "Median", "Third quartile", "Highest"]
    return Figure.drawn("cases", title, caption, draw, headings, cells)


def _evenly_chosen(values: Sequence[float]) -> Sequence[float]:
    """Choose the scores that get a dot, evenly from the lowest to the highest."""
    if len(values) <= _MAX_DOTS:
        return values
    return [float(each) for each in np.quantile(values, np.linspace(0, 1, _MAX_DOTS), method="nearest")]


def heat_map(names: Sequence[str], subgroups: Mapping[str, Sequence[float | None]], metric: Metric) -> Figure:
    """Draw a heat map of each team's score by subgroup of the cases, and by part such as an organ."""
    labels = [short_subgroup_label(subgroup) for subgroup in subgroups]
    top = 130
    known = [value for column in subgroups.values() for value in column if value is not None]
    best, worst = sorted((min(known, default=0), max(known, default=0)), reverse=metric.higher_is_better)

    def draw(layout: Layout) -> Canvas:
        width = max(layout.width, layout.left + _CELL_WIDTH * len(subgroups) + 80)
        canvas = Canvas(top + layout.row_height * len(names) + 4, width)
        middles = canvas.row_labels(names, layout, top)
        for at, (label, column) in enumerate(
            zip(distinct_labels(labels, 150), subgroups.values(), strict=True)
        ):
            x = layout.left + _CELL_WIDTH * at
            canvas.text(x + _CELL_WIDTH / 2, top - 10, label, "start", turn=-50)
            for y, value in zip(middles, column, strict=True):
                if value is not None:
                    opacity = 0.05 + 0.85 * (value - best) / (worst - best or 1)
                    canvas.box(x + 1, y - ROW / 2 + 1, _CELL_WIDTH - 2, ROW - 2, "shade", opacity)
                    canvas.text(x + _CELL_WIDTH / 2, y, f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}")
        return canvas

    title = "Scores by group and part"
    caption = (
        f"Each team's {metric.label} in each subgroup of the cases, or each part of a case, such as an "
        "organ. Deeper orange is worse."
    )
    cells = [[name, *(score(column[at]) for column in subgroups.values())] for at, name in enumerate(names)]
    return Figure.drawn("parts", title, caption, draw, ["Team", *labels], cells)


def over_time(records: Sequence[tuple[datetime, float, str]], metric: Metric) -> Figure:
    """Draw how the best score improved over time, given the time, score and team of each new record."""
    first, last = records[0][0].timestamp(), records[-1][0].timestamp()
    span = max(last - first, 240)
    time_format = "%d %b %Y" if span > 4 * 86_400 else "%d %b, %H:%M"

    def draw(layout: Layout) -> Canvas:
        canvas = Canvas(270, layout.width)
        right = layout.width - 4
        y_scale = Scale.over((value for _, value, _ in records), 240, 14)
        gaps = layout.width // 170  # Between the dates on the axis.
        x_scale = Scale([first + span * n / gaps for n in range(gaps + 1)], _Y_AXIS_WIDTH, right - 44)
        canvas.y_axis(y_scale, _Y_AXIS_WIDTH, right, metric.label)
        for tick in x_scale.ticks:
            date = datetime.fromtimestamp(tick, UTC).strftime(time_format)
            canvas.text(x_scale(tick), 256, date, colour="quiet")
        points = [(x_scale(time.timestamp()), y_scale(value)) for time, value, _ in records]
        ends = [x for x, _ in points[1:]] + [right]
        steps = []
        for (x, y), end in zip(points, ends, strict=True):
            steps += [(x, y), (end, y)]
        canvas.line(steps, "accent", 2)
        for x, y in points:
            canvas.dot(x, y)
        return canvas

    title = "The best score over time"
    caption = "A dot is a submission that beat all earlier ones. Times are in UTC."
    cells = [[phases.format_time(time), team, score(value)] for time, value, team in records]
    return Figure.drawn("time", title, caption, draw, ["Received", "Team", metric.label], cells)


def comparison_chart(comparison: Comparison, names: Sequence[str], metric: Metric) -> Figure:
    """Draw a scatter plot of two submissions' scores, with a dot for each case."""
    table = comparison.table
    pairs = [
        (case, a, b)
        for case, (a, b) in zip(table.names, table.by_unit.T.tolist(), strict=True)
        if not np.isnan(a - b)
    ]
    values = [value for _, *both in pairs for value in both]

    def draw(layout: Layout) -> Canvas:
        side = min(layout.width - _Y_AXIS_WIDTH - 14, 400)
        left, right, top, bottom = _Y_AXIS_WIDTH, _Y_AXIS_WIDTH + side, 10, 10 + side
        canvas = Canvas(bottom + _AXIS_HEIGHT, right + 14)
        x_scale = Scale.over(values, left, right)
        y_scale = Scale.over(values, bottom, top)
        y_title, x_title = distinct_labels(names, side)
        canvas.x_axis(x_scale, bottom, x_title)
        canvas.y_axis(y_scale, left, right, y_title)
        canvas.line([(left, bottom), (right, top)], "quiet")
        for _, first, second in pairs:
            canvas.dot(x_scale(second), y_scale(first), opacity=0.6)
        return canvas

    title = f"{metric.label}, case by case"
    side = "Above" if metric.higher_is_better else "Below"
    caption = f"A dot is a case. {side} the diagonal, {names[0]} is better."
    cells = [
        [case, score(a), score(b), score(a - b)] for case, a, b in sorted(pairs, key=lambda p: p[2] - p[1])
    ]
    return Figure.drawn("pair", title, caption, draw, ["Case", *names, "Difference"], cells)
