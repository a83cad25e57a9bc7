"""Draw the charts of a leaderboard's scores: with intervals, by case, by subgroup, and over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from challenge.domain.analysis.comparisons import Comparison
from challenge.domain.common import phases
from challenge.domain.leaderboards.rows import Row
from challenge.web.common.canvas import LEFT, ROW, WIDTH, Canvas, Figure, Scale, shortened
from challenge.web.leaderboards.tables import short_subgroup_label
from evaluation.contract import Metric
from evaluation.wording import score

_AXIS_HEIGHT = 44  # In pixels, for the tick labels and the title.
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
    svg = _draw_ranges(names, ranges, label).svg(title)
    return Figure("scores", title, caption, svg, ["Team", label, "From", "To"], cells)


def hardest(cases: Sequence[tuple[str, float, float, float]], metric: Metric) -> Figure:
    """Draw the cases on which teams scored worst. Each case is its name, mean, lowest and highest score."""
    title = "The hardest cases"
    names = [case[0] for case in cases]
    caption = (
        f"The cases with the worst mean {metric.label} over all teams. A bar runs from the lowest "
        "to the highest score that a team got on the case."
    )
    svg = _draw_ranges(names, [case[1:] for case in cases], metric.label).svg(title)
    cells = [[name, *map(score, values)] for name, *values in cases]
    return Figure("hardest", title, caption, svg, ["Case", "Mean", "Lowest", "Highest"], cells)


def _draw_ranges(names: Sequence[str], ranges: Sequence[Sequence[float | None]], label: str) -> Canvas:
    """Draw a labelled row for each (value, low, high), with a dot at the value and a bar from low to high."""
    canvas = Canvas(ROW * len(names) + _AXIS_HEIGHT)
    scale = Scale.over(value for each in ranges for value in each)
    canvas.x_axis(scale, ROW * len(names), label)
    for y, (value, low, high) in zip(canvas.row_labels(names), ranges, strict=True):
        if low is not None and high is not None:
            canvas.line([(scale(low), y), (scale(high), y)], "accent", 2)
        if value is not None:
            canvas.dot(scale(value), y, 4)
    return canvas


def by_case(names: Sequence[str], cases: Sequence[Sequence[float]], metric: Metric) -> Figure:
    """Draw each team's per-case scores as dots, with a box for their quartiles."""
    canvas = Canvas(ROW * len(names) + _AXIS_HEIGHT)
    scale = Scale.over(value for own in cases for value in own)
    canvas.x_axis(scale, ROW * len(names), metric.label)
    cells = []
    for name, y, own in zip(names, canvas.row_labels(names), cases, strict=True):
        quartiles = np.quantile(own or [0], (0, 0.25, 0.5, 0.75, 1)).tolist()
        _, first, median, third, _ = map(scale, quartiles)
        canvas.box(first, y - 8, third - first, 16, "accent", 0.18)
        shown = (
            np.quantile(own, np.linspace(0, 1, _MAX_DOTS), method="nearest") if len(own) > _MAX_DOTS else own
        )
        # Stepping by the golden ratio spreads the dots evenly, and in the same way each time.
        for at, value in enumerate(shown):
            canvas.dot(scale(float(value)), y - 6 + 12 * (at * 0.618 % 1), 1.8, opacity=0.6)
        canvas.line([(median, y - 9), (median, y + 9)], width=2)
        cells.append([name, *map(score, quartiles)])
    title = "Scores case by case"
    caption = (
        "A dot is a case. The box holds the middle half of the team's scores, and the line is the median."
    )
    if max(map(len, cases)) > _MAX_DOTS:
        caption += f" {_MAX_DOTS} cases are shown, chosen evenly from the lowest score to the highest."
    headings = ["Team", "Lowest", "First quartile", "Median", "Third quartile", "Highest"]
    return Figure("cases", title, caption, canvas.svg(title), headings, cells)


def heat_map(names: Sequence[str], subgroups: Mapping[str, Sequence[float | None]], metric: Metric) -> Figure:
    """Draw a heat map of each team's score by subgroup of the cases, and by part such as an organ."""
    labels = [short_subgroup_label(subgroup) for subgroup in subgroups]
    top = 110
    canvas = Canvas(top + ROW * len(names) + 4, max(WIDTH, LEFT + _CELL_WIDTH * len(subgroups) + 70))
    known = [value for column in subgroups.values() for value in column if value is not None]
    best, worst = sorted((min(known, default=0), max(known, default=0)), reverse=metric.higher_is_better)
    middles = canvas.row_labels(names, top)
    for at, (label, column) in enumerate(zip(labels, subgroups.values(), strict=True)):
        x = LEFT + _CELL_WIDTH * at
        canvas.text(x + _CELL_WIDTH / 2, top - 8, shortened(label, 20), "start", turn=-50)
        for y, value in zip(middles, column, strict=True):
            if value is not None:
                darkness = (value - best) / (worst - best or 1)
                canvas.box(x + 1, y - ROW / 2 + 1, _CELL_WIDTH - 2, ROW - 2, "shade", 0.05 + 0.85 * darkness)
                canvas.text(x + _CELL_WIDTH / 2, y, f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}")
    title = "Scores by group and part"
    caption = (
        f"Each team's {metric.label} in each subgroup of the cases, or each part of a case, such as an "
        "organ. Deeper orange is worse."
    )
    cells = [[name, *(score(column[at]) for column in subgroups.values())] for at, name in enumerate(names)]
    return Figure("parts", title, caption, canvas.svg(title), ["Team", *labels], cells)


def over_time(records: Sequence[tuple[datetime, float, str]], metric: Metric) -> Figure:
    """Draw how the best score improved over time, given the time, score and team of each new record."""
    canvas = Canvas(270)
    y_scale = Scale.over((value for _, value, _ in records), 240, 14)
    first, last = records[0][0].timestamp(), records[-1][0].timestamp()
    span = max(last - first, 240)
    x_scale = Scale([first + span * n / 4 for n in range(5)], 80, 620)
    time_format = "%d %b %Y" if span > 4 * 86_400 else "%d %b, %H:%M"
    canvas.y_axis(y_scale, 80, 650, metric.label)
    for tick in x_scale.ticks:
        canvas.text(
            x_scale(tick), 256, datetime.fromtimestamp(tick, UTC).strftime(time_format), colour="quiet"
        )
    points = [(x_scale(time.timestamp()), y_scale(value)) for time, value, _ in records]
    ends = [x for x, _ in points[1:]] + [650]
    steps = []
    for (x, y), end in zip(points, ends, strict=True):
        steps += [(x, y), (end, y)]
    canvas.line(steps, "accent", 2)
    for x, y in points:
        canvas.dot(x, y)
    title = "The best score over time"
    caption = "A dot is a submission that beat all earlier ones. Times are in UTC."
    cells = [[phases.format_time(time), team, score(value)] for time, value, team in records]
    return Figure("time", title, caption, canvas.svg(title), ["Received", "Team", metric.label], cells)


def comparison_chart(comparison: Comparison, names: Sequence[str], metric: Metric) -> Figure:
    """Draw a scatter plot of two submissions' scores, with a dot for each case."""
    table = comparison.table
    pairs = [
        (case, a, b)
        for case, (a, b) in zip(table.names, table.by_unit.T.tolist(), strict=True)
        if not np.isnan(a - b)
    ]
    values = [value for _, *both in pairs for value in both]
    canvas = Canvas(400 + _AXIS_HEIGHT, 490)
    x_scale = Scale.over(values, 80, 470)
    y_scale = Scale.over(values, 400, 10)
    canvas.x_axis(x_scale, 400, shortened(names[1], 50))
    canvas.y_axis(y_scale, 80, 470, shortened(names[0], 50))
    canvas.line([(80, 400), (470, 10)], "quiet")
    for _, first, second in pairs:
        canvas.dot(x_scale(second), y_scale(first), opacity=0.6)
    title = f"{metric.label}, case by case"
    side = "Above" if metric.higher_is_better else "Below"
    caption = f"A dot is a case. {side} the diagonal, {names[0]} is better."
    cells = [
        [case, score(a), score(b), score(a - b)] for case, a, b in sorted(pairs, key=lambda p: p[2] - p[1])
    ]
    return Figure("pair", title, caption, canvas.svg(title), ["Case", *names, "Difference"], cells)
