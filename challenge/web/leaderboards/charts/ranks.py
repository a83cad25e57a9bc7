"""Draw the charts that show how certain a ranking is: by bootstrap, significance test and ranking scheme."""

import math
from collections.abc import Mapping, Sequence

from challenge.web.common.canvas import ROW, Canvas, Figure, Layout
from challenge.web.common.chart_labels import distinct_labels
from evaluation import wording
from evaluation.contract import Metric

_NUMBER_WIDTH = 22  # In pixels, the room that the number of a column needs.


def stability(names: Sequence[str], counts: Sequence[Sequence[int]], tau: float | None) -> Figure:
    """Draw how often each team took each rank when the cases were resampled.

    For each team, `counts` has how often it took each charted rank, and then how often it took any worse one.
    """
    has_worse_ranks = any(own[-1] for own in counts)
    columns = len(names) + 1 if has_worse_ranks else len(names)
    labels = [*map(str, range(1, len(names) + 1)), f">{len(names)}"][:columns]
    draws = sum(counts[0])

    def draw(layout: Layout) -> Canvas:
        step = min((layout.right - layout.left) / columns, 44)
        bottom = layout.row_height * len(names)
        canvas = Canvas(bottom + 44, layout.width)
        places = [layout.left + step * (at + 0.5) for at in range(columns)]
        for x in places:
            canvas.line([(x, 4), (x, bottom)], "rule")
        _number_columns(canvas, places, labels, bottom + 12, step)
        for y, own in zip(canvas.row_labels(names, layout), counts, strict=True):
            for x, count in zip(places, own, strict=False):
                if count:
                    canvas.dot(x, y, max(1, min(10, step / 2) * (count / draws) ** 0.5))
        canvas.text(layout.left + step * columns / 2, bottom + 32, "Rank", colour="quiet")
        return canvas

    title = "Rank stability"
    caption = (
        f"The teams were ranked on {draws:,} bootstrap samples of the cases. A dot's area shows how often "
        "the team took that rank."
    )
    caption += (
        " This chart of ranks is not a significance test, so the leaderboard's confidence intervals for "
        "ranks can be wider than the spread shown here."
    )
    if tau is not None:
        caption += (
            " The median Kendall's tau between the resampled rankings and the leaderboard is "
            f"{tau:.2f}, where 1 is the same order."
        )
    cells = [
        [name, *(wording.percent(n / draws) for n in own[:columns])]
        for name, own in zip(names, counts, strict=True)
    ]
    return Figure.drawn("stability", title, caption, draw, ["Team", *labels], cells)


def significance(names: Sequence[str], beats: Sequence[Sequence[bool]], metric: Metric) -> Figure:
    """Draw a grid that shows which teams are significantly better than which others."""

    def draw(layout: Layout) -> Canvas:
        # A phone has no room for names above the columns, so there the rows and columns are numbered.
        is_numbered = layout.names_above
        top = 24 if is_numbered else 150
        step = min(ROW, (layout.right - layout.left) / len(names)) if is_numbered else ROW
        width = layout.width if is_numbered else max(layout.width, layout.left + step * len(names) + 110)
        canvas = Canvas(top + layout.row_height * len(names) + 4, width)
        places = [layout.left + step * (at + 0.5) for at in range(len(names))]
        row_names = names
        if is_numbered:
            numbers = [str(at + 1) for at in range(len(names))]
            labels = distinct_labels(names, layout.right - layout.left - 10)
            row_names = [f"{number}. {label}" for number, label in zip(numbers, labels, strict=True)]
            _number_columns(canvas, places, numbers, 10, step)
        else:
            for x, label in zip(places, distinct_labels(names, 175), strict=True):
                canvas.text(x, top - 10, label, "start", turn=-50)
        for at, y in enumerate(canvas.row_labels(row_names, layout, top)):
            for other, (x, beaten) in enumerate(zip(places, beats[at], strict=True)):
                if other != at:
                    colour = _comparison_colour(is_better=other > at) if beaten else "rule"
                    canvas.box(x - step / 2 + 1, y - ROW / 2 + 1, step - 2, ROW - 2, colour)
        return canvas

    title = "Who is better on most cases"
    caption = (
        f"A cell is coloured if the row's team has a better {metric.label} than the column's team on most "
        "cases, and the difference is significant (Wilcoxon's signed-rank test, adjusted by Holm's method). "
        "An orange cell, below the diagonal, means that the row's team ranks lower despite that. A grey cell "
        "does not show that two teams are equal, because this test detects little with few cases. It asks "
        "who wins more often, whereas the leaderboard compares the scores that it ranks by."
    )
    heading = "Better on most cases than"
    if not metric.has_case_values:
        title, heading = "Who is significantly better", "Significantly better than"
        caption = (
            f"A cell is coloured if the row's team has a significantly better {metric.label} than the "
            "column's team, by 95% intervals of the paired differences that hold for all pairs together. An "
            "orange cell, below the diagonal, means that the row's team ranks lower despite that. A grey "
            "cell does not show that two teams are equal."
        )
    cells = [
        [name, ", ".join(other for other, beaten in zip(names, row, strict=True) if beaten) or "None"]
        for name, row in zip(names, beats, strict=True)
    ]
    return Figure.drawn("significance", title, caption, draw, ["Team", heading], cells)


def schemes(names: Sequence[str], ranks: Mapping[str, Sequence[int]], chosen: str) -> Figure:
    """Draw the rank that each team would get under each ranking scheme, beside the `chosen` scheme's."""
    top = 46

    def draw(layout: Layout) -> Canvas:
        step = (layout.width - layout.left) / len(ranks)
        canvas = Canvas(top + layout.row_height * len(names) + 4, layout.width)
        middles = canvas.row_labels(names, layout, top)
        for at, (scheme, column) in enumerate(ranks.items()):
            x = layout.left + step * (at + 0.5)
            for y, words in zip((8.0, 21.0, 34.0), scheme.split("-"), strict=False):
                canvas.text(x, y, words, colour="ink" if scheme == chosen else "quiet")
            for y, rank, chosen_rank in zip(middles, column, ranks[chosen], strict=True):
                if rank == chosen_rank:
                    colour, arrow = "rule", ""
                else:
                    colour = _comparison_colour(is_better=rank < chosen_rank)
                    arrow = " ↑" if rank < chosen_rank else " ↓"
                canvas.box(x - step / 2 + 1, y - ROW / 2 + 1, step - 2, ROW - 2, colour, 0.4)
                canvas.text(x, y, f"{rank}{arrow}")
        return canvas

    title = "The ranking under each scheme"
    caption = (
        f"This leaderboard is ranked by {chosen}. An arrow marks a team whose rank would change under "
        "another ranking scheme."
    )
    cells = [[name, *(str(column[at]) for column in ranks.values())] for at, name in enumerate(names)]
    return Figure.drawn("schemes", title, caption, draw, ["Team", *ranks], cells)


def _number_columns(
    canvas: Canvas, places: Sequence[float], labels: Sequence[str], y: float, step: float
) -> None:
    """Draw the numbers of as many columns as fit, if the columns are `step` pixels apart."""
    every = math.ceil(_NUMBER_WIDTH / step)
    for x, label in zip(places[::every], labels[::every], strict=True):
        canvas.text(x, y, label, colour="quiet")


def _comparison_colour(*, is_better: bool) -> str:
    return "accent" if is_better else "shade"
