"""Draw the charts that show how certain a ranking is: by bootstrap, significance test and ranking scheme."""

from collections.abc import Mapping, Sequence

from challenge.web.common.canvas import LEFT, RIGHT, ROW, WIDTH, Canvas, Figure, shortened
from evaluation import wording
from evaluation.contract import Metric


def stability(names: Sequence[str], counts: Sequence[Sequence[int]], tau: float | None) -> Figure:
    """Draw how often each team took each rank when the cases were resampled.

    For each team, `counts` has how often it took each charted rank, and then how often it took any worse one.
    """
    has_worse_ranks = any(own[-1] for own in counts)
    columns = len(names) + 1 if has_worse_ranks else len(names)
    labels = [*map(str, range(1, len(names) + 1)), f">{len(names)}"][:columns]
    step = min((RIGHT - LEFT) / columns, 44)
    bottom = ROW * len(names)
    canvas = Canvas(bottom + 44)
    draws = sum(counts[0])
    middles = canvas.row_labels(names)
    for at, label in enumerate(labels):
        x = LEFT + step * (at + 0.5)
        canvas.line([(x, 4), (x, bottom)], "rule")
        canvas.text(x, bottom + 12, label if step > 20 or at % 2 == 0 else "", colour="quiet")
        for y, own in zip(middles, counts, strict=True):
            if own[at]:
                canvas.dot(x, y, max(1, min(10, step / 2) * (own[at] / draws) ** 0.5))
    canvas.text(LEFT + step * columns / 2, bottom + 32, "Rank", colour="quiet")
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
    return Figure("stability", title, caption, canvas.svg(title), ["Team", *labels], cells)


def significance(names: Sequence[str], beats: Sequence[Sequence[bool]], metric: Metric) -> Figure:
    """Draw a grid that shows which teams are significantly better than which others."""
    top = 130
    canvas = Canvas(top + ROW * len(names) + 4, max(WIDTH, LEFT + ROW * len(names) + 100))
    for at, (name, y) in enumerate(zip(names, canvas.row_labels(names, top), strict=True)):
        canvas.text(LEFT + ROW * (at + 0.5), top - 8, shortened(name, 24), "start", turn=-50)
        for other, beaten in enumerate(beats[at]):
            if other != at:
                colour = _comparison_colour(is_better=other > at) if beaten else "rule"
                canvas.box(LEFT + ROW * other + 1, y - ROW / 2 + 1, ROW - 2, ROW - 2, colour)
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
    return Figure("significance", title, caption, canvas.svg(title), ["Team", heading], cells)


def schemes(names: Sequence[str], ranks: Mapping[str, Sequence[int]], chosen: str) -> Figure:
    """Draw the rank that each team would get under each ranking scheme, beside the `chosen` scheme's."""
    top = 40
    step = (RIGHT - LEFT) / len(ranks)
    canvas = Canvas(top + ROW * len(names) + 4)
    middles = canvas.row_labels(names, top)
    for at, (scheme, column) in enumerate(ranks.items()):
        x = LEFT + step * (at + 0.5)
        first, _, second = scheme.partition("-")
        for y, words in ((10.0, first), (26.0, second.replace("-", " "))):
            canvas.text(x, y, words, colour="ink" if scheme == chosen else "quiet")
        for y, rank, chosen_rank in zip(middles, column, ranks[chosen], strict=True):
            if rank == chosen_rank:
                colour, arrow = "rule", ""
            else:
                colour = _comparison_colour(is_better=rank < chosen_rank)
                arrow = " ↑" if rank < chosen_rank else " ↓"
            canvas.box(x - step / 2 + 1, y - ROW / 2 + 1, step - 2, ROW - 2, colour, 0.4)
            canvas.text(x, y, f"{rank}{arrow}")
    title = "The ranking under each scheme"
    caption = (
        f"This leaderboard is ranked by {chosen}. An arrow marks a team whose rank would change under "
        "another ranking scheme."
    )
    cells = [[name, *(str(column[at]) for column in ranks.values())] for at, name in enumerate(names)]
    return Figure("schemes", title, caption, canvas.svg(title), ["Team", *ranks], cells)


def _comparison_colour(*, is_better: bool) -> str:
    return "accent" if is_better else "shade"
