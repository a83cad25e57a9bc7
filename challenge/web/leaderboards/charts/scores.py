"""Charts of scores: with their intervals, by case, by group or part, and over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from challenge.domain.analysis.comparisons import Comparison
from challenge.domain.common import phases
from challenge.domain.leaderboards.rows import Row
from challenge.web.leaderboards.charts.canvas import LEFT, ROW, WIDTH, Canvas, Figure, Scale, shortened
from challenge.web.leaderboards.tables import cut_label
from evaluation.contract import Metric
from evaluation.wording import score

_AXIS = 44  # The height of ticks and a title.
_MOST_DOTS = 150
_CELL = 38


def intervals(rows: Sequence[Row], metric: Metric, subgroup: str = "") -> Figure:
    label = f"{metric.label} ({subgroup})" if subgroup else metric.label
    bounds = [(row.standing.low, row.standing.high) if row.standing else (None, None) for row in rows]
    found = [(row.metrics.get(metric.name), *own) for row, own in zip(rows, bounds, strict=True)]
    names, title = [row.name for row in rows], "Scores"
    caption = f"Each team's {label}."
    if any(low is not None for _, low, _ in found):
        caption += " Its bar shows where the score would lie on 95% of similar sets of cases."
    cells = [[name, *map(score, values)] for name, values in zip(names, found, strict=True)]
    svg = _ranges(names, found, label).svg(title)
    return Figure("scores", title, caption, svg, ["Team", label, "From", "To"], cells)


def hardest(cases: Sequence[tuple[str, float, float, float]], metric: Metric) -> Figure:
    title, names = "The hardest cases", [case[0] for case in cases]
    caption = f"The cases with the worst mean {metric.label} over all teams. A bar spans the teams' values."
    svg = _ranges(names, [case[1:] for case in cases], metric.label).svg(title)
    cells = [[name, *map(score, values)] for name, *values in cases]
    return Figure("hardest", title, caption, svg, ["Case", "Mean", "Least", "Greatest"], cells)


def _ranges(names: Sequence[str], found: Sequence[Sequence[float | None]], label: str) -> Canvas:
    canvas, scale = Canvas(ROW * len(names) + _AXIS), Scale.over(value for each in found for value in each)
    canvas.across(scale, ROW * len(names), label)
    for y, (value, low, high) in zip(canvas.names(names), found, strict=True):
        if low is not None and high is not None:
            canvas.line([(scale(low), y), (scale(high), y)], "accent", 2)
        if value is not None:
            canvas.dot(scale(value), y, 4)
    return canvas


def by_case(names: Sequence[str], cases: Sequence[Sequence[float]], metric: Metric) -> Figure:
    canvas, scale = Canvas(ROW * len(names) + _AXIS), Scale.over(value for own in cases for value in own)
    canvas.across(scale, ROW * len(names), metric.label)
    cells = []
    for name, y, own in zip(names, canvas.names(names), cases, strict=True):
        quartiles = np.quantile(own or [0], (0, 0.25, 0.5, 0.75, 1)).tolist()
        _, first, median, third, _ = map(scale, quartiles)
        canvas.box(first, y - 8, third - first, 16, "accent", 0.18)
        shown = (
            np.quantile(own, np.linspace(0, 1, _MOST_DOTS), method="nearest")
            if len(own) > _MOST_DOTS
            else own
        )
        for at, value in enumerate(shown):  # The golden ratio spreads them evenly, and alike each time.
            canvas.dot(scale(float(value)), y - 6 + 12 * (at * 0.618 % 1), 1.8, opacity=0.6)
        canvas.line([(median, y - 9), (median, y + 9)], width=2)
        cells.append([name, *map(score, quartiles)])
    title = "Scores case by case"
    caption = "A dot is a case. The box holds the middle half, and the line is the median."
    if max(map(len, cases)) > _MOST_DOTS:
        caption += f" {_MOST_DOTS} cases are drawn, evenly from the least to the greatest."
    headings = ["Team", "Least", "First quartile", "Median", "Third quartile", "Greatest"]
    return Figure("cases", title, caption, canvas.svg(title), headings, cells)


def heat_map(names: Sequence[str], cuts: Mapping[str, Sequence[float | None]], metric: Metric) -> Figure:
    labels, top = [cut_label(cut) for cut in cuts], 110
    canvas = Canvas(top + ROW * len(names) + 4, max(WIDTH, LEFT + _CELL * len(cuts) + 70))
    known = [value for column in cuts.values() for value in column if value is not None]
    best, worst = sorted((min(known, default=0), max(known, default=0)), reverse=metric.higher_is_better)
    middles = canvas.names(names, top)
    for at, (label, column) in enumerate(zip(labels, cuts.values(), strict=True)):
        x = LEFT + _CELL * at
        canvas.text(x + _CELL / 2, top - 8, shortened(label, 20), "start", turn=-50)
        for y, value in zip(middles, column, strict=True):
            if value is not None:
                darkness = (value - best) / (worst - best or 1)
                canvas.box(x + 1, y - ROW / 2 + 1, _CELL - 2, ROW - 2, "shade", 0.05 + 0.85 * darkness)
                canvas.text(x + _CELL / 2, y, f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}")
    title = "Scores by group and part"
    caption = f"Each team's {metric.label} on some of the cases, or one part of them. Deeper orange is worse."
    cells = [[name, *(score(column[at]) for column in cuts.values())] for at, name in enumerate(names)]
    return Figure("parts", title, caption, canvas.svg(title), ["Team", *labels], cells)


def over_time(records: Sequence[tuple[datetime, float, str]], metric: Metric) -> Figure:
    canvas, up = Canvas(270), Scale.over((value for _, value, _ in records), 240, 14)
    first, last = records[0][0].timestamp(), records[-1][0].timestamp()
    span = max(last - first, 240)
    along = Scale([first + span * n / 4 for n in range(5)], 80, 620)
    form = "%d %b %Y" if span > 4 * 86_400 else "%d %b, %H:%M"
    canvas.upwards(up, 80, 650, metric.label)
    for tick in along.ticks:
        canvas.text(along(tick), 256, datetime.fromtimestamp(tick, UTC).strftime(form), colour="quiet")
    points = [(along(time.timestamp()), up(value)) for time, value, _ in records]
    ends = [x for x, _ in points[1:]] + [650]
    canvas.line(
        (p for (x, y), end in zip(points, ends, strict=True) for p in ((x, y), (end, y))), "accent", 2
    )
    for x, y in points:
        canvas.dot(x, y)
    title, caption = "The best score over time", "A dot is a run that beat all before it. The axis is in UTC."
    cells = [[phases.format_time(time), team, score(value)] for time, value, team in records]
    return Figure("time", title, caption, canvas.svg(title), ["Received", "Team", metric.label], cells)


def head_to_head(duel: Comparison, names: Sequence[str], metric: Metric) -> Figure:
    table = duel.table
    pairs = [
        (case, a, b)
        for case, (a, b) in zip(table.names, table.by_unit.T.tolist(), strict=True)
        if not np.isnan(a - b)
    ]
    values = [value for _, *both in pairs for value in both]
    canvas, along, up = Canvas(400 + _AXIS, 490), Scale.over(values, 80, 470), Scale.over(values, 400, 10)
    canvas.across(along, 400, shortened(names[1], 50))
    canvas.upwards(up, 80, 470, shortened(names[0], 50))
    canvas.line([(80, 400), (470, 10)], "quiet")
    for _, first, second in pairs:
        canvas.dot(along(second), up(first), opacity=0.6)
    title = f"{metric.label}, case by case"
    side = "Above" if metric.higher_is_better else "Below"
    caption = f"A dot is a case. {side} the diagonal, {names[0]} is better."
    cells = [
        [case, score(a), score(b), score(a - b)] for case, a, b in sorted(pairs, key=lambda p: p[2] - p[1])
    ]
    return Figure("pair", title, caption, canvas.svg(title), ["Case", *names, "Difference"], cells)
