"""Draw a team's score over time."""

from django.utils import timezone

from challenge.domain.analysis.team_progress import Progress
from challenge.domain.common import phases
from challenge.web.common.canvas import Canvas, Figure, Layout, Scale
from evaluation import wording

_LEFT = 72  # In pixels, the room for the vertical axis.
_BOTTOM = 210


def figure(progress: Progress) -> Figure | None:
    """Draw a dot for each scored submission and a line for the best so far, or return None without two."""
    scored = [(step, step.score) for step in progress.steps if step.score is not None]
    if len(scored) < 2:
        return None
    first, last = scored[0][0], scored[-1][0]

    def draw(layout: Layout) -> Canvas:
        canvas = Canvas(_BOTTOM + 28, layout.width)
        right = layout.width - 4
        y_scale = Scale.over((score for _, score in scored), _BOTTOM, 14)
        x_scale = Scale([first.number, last.number], _LEFT + 12, right - 12)
        canvas.y_axis(y_scale, _LEFT, right, progress.metric.label)
        for step, edge, anchor in ((first, _LEFT, "start"), (last, right, "end")):
            received = timezone.localtime(step.view.submission.received_at)
            canvas.text(edge, _BOTTOM + 16, f"{received.day} {received:%b, %H:%M}", anchor, "quiet")
        line: list[tuple[float, float]] = []
        for step, _ in scored:
            if step.best_so_far is not None:
                x = x_scale(step.number)
                line += [(x, line[-1][1])] if line else []
                line.append((x, y_scale(step.best_so_far)))
        canvas.line(line, "accent", 2)
        for step, score in scored:
            canvas.dot(
                x_scale(step.number), y_scale(score), 4, "accent" if score == step.best_so_far else "quiet"
            )
        return canvas

    caption = "The dots are your scored submissions in order, and the line is your best score so far."
    rows = [
        [
            phases.format_time(step.view.submission.received_at),
            wording.score(score),
            wording.score(step.best_so_far),
        ]
        for step, score in scored
    ]
    headings = ["Received", progress.metric.label, "Best so far"]
    return Figure.drawn("progress", "Your score over time", caption, draw, headings, rows)
