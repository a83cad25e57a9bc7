"""Charts of how firm a ranking is: under other cases, under tests, and under other schemes."""

from collections.abc import Mapping, Sequence

from challenge.web.leaderboards.charts.canvas import LEFT, RIGHT, ROW, WIDTH, Canvas, Figure, shortened
from evaluation import wording
from evaluation.contract import Metric


def stability(names: Sequence[str], counts: Sequence[Sequence[int]], tau: float | None) -> Figure:
    """`counts` has for each team how often it took each rank, and last how often any worse one."""
    columns = len(names) + any(own[-1] for own in counts)
    labels = [*map(str, range(1, len(names) + 1)), f">{len(names)}"][:columns]
    step, bottom = min((RIGHT - LEFT) / columns, 44), ROW * len(names)
    canvas, draws = Canvas(bottom + 44), sum(counts[0])
    middles = canvas.names(names)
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
        f"The cases were drawn again {draws:,} times. A dot's area is how often the team took that rank."
    )
    caption += " This describes the draws, and is no test: the leaderboard's rank intervals can be wider."
    if tau is not None:
        caption += f" The median Kendall's tau against the board is {tau:.2f}, where 1 is the same order."
    cells = [
        [name, *(wording.percent(n / draws) for n in own[:columns])]
        for name, own in zip(names, counts, strict=True)
    ]
    return Figure("stability", title, caption, canvas.svg(title), ["Team", *labels], cells)


def significance(names: Sequence[str], beats: Sequence[Sequence[bool]], metric: Metric) -> Figure:
    top = 130
    canvas = Canvas(top + ROW * len(names) + 4, max(WIDTH, LEFT + ROW * len(names) + 100))
    for at, (name, y) in enumerate(zip(names, canvas.names(names, top), strict=True)):
        canvas.text(LEFT + ROW * (at + 0.5), top - 8, shortened(name, 24), "start", turn=-50)
        for other, beaten in enumerate(beats[at]):
            if other != at:
                colour = "rule" if not beaten else "accent" if other > at else "shade"
                canvas.box(LEFT + ROW * other + 1, y - ROW / 2 + 1, ROW - 2, ROW - 2, colour)
    title = "Who is better on most cases"
    caption = (
        f"A coloured cell: by {metric.label}, the row's team is better than the column's, as a rule on most "
        "cases, and beyond chance (Wilcoxon's signed-rank test, adjusted by Holm's method). Below the "
        "diagonal, in orange, it ranks lower all the same. Grey proves nothing: on few cases this test finds "
        "little. It asks who wins more often, whereas the leaderboard's verdicts are about the score "
        "that ranks."
    )
    cells = [
        [name, ", ".join(other for other, beaten in zip(names, row, strict=True) if beaten) or "None"]
        for name, row in zip(names, beats, strict=True)
    ]
    return Figure(
        "significance", title, caption, canvas.svg(title), ["Team", "Better on most cases than"], cells
    )


def schemes(names: Sequence[str], ranks: Mapping[str, Sequence[int]], chosen: str) -> Figure:
    top, step = 40, (RIGHT - LEFT) / len(ranks)
    canvas = Canvas(top + ROW * len(names) + 4)
    middles = canvas.names(names, top)
    for at, (scheme, column) in enumerate(ranks.items()):
        x, (first, _, second) = LEFT + step * (at + 0.5), scheme.partition("-")
        for y, words in ((10.0, first), (26.0, second.replace("-", " "))):
            canvas.text(x, y, words, colour="ink" if scheme == chosen else "quiet")
        for y, rank, own in zip(middles, column, ranks[chosen], strict=True):
            colour = "rule" if rank == own else "accent" if rank < own else "shade"
            canvas.box(x - step / 2 + 1, y - ROW / 2 + 1, step - 2, ROW - 2, colour, 0.4)
            canvas.text(x, y, f"{rank}{'' if rank == own else ' ↑' if rank < own else ' ↓'}")
    title = "The ranking under each scheme"
    caption = f"This board goes by {chosen}. An arrow marks a team that another scheme would move."
    cells = [[name, *(str(column[at]) for column in ranks.values())] for at, name in enumerate(names)]
    return Figure("schemes", title, caption, canvas.svg(title), ["Team", *ranks], cells)
