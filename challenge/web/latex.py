"""A board as a LaTeX table, in which people's text stays text."""

from collections.abc import Sequence

from challenge.domain import visibility
from challenge.domain.rows import Row
from challenge.web import tables
from evaluation import wording
from evaluation.intake.errors import printable

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        "-": "-{}",  # Two would become a dash.
        "–": "--",
    }
)


def text(words: str) -> str:
    return printable(words).translate(_ESCAPES)


def table(board: visibility.Board, rows: Sequence[Row]) -> str:
    method, standings = board.rows.method, board.rows.standings
    metrics = tables.columns(
        board.protocol.metrics, *(m.name for m in board.protocol.metrics if m.caveat or m in method.metrics)
    )["columns"]
    scheme = [] if method.is_plain else [method.score_label]
    lines = [["Rank", "Team", *scheme, *(metric.label for metric in metrics)]]
    for row in rows:
        own = row.standing
        ranks = (
            f" ({wording.span(own.rank_low, own.rank_high)})"
            if own and own.rank_low and own.rank_high
            else ""
        )
        interval = (
            f" [{wording.score(own.low)}, {wording.score(own.high)}]" if own and own.low is not None else ""
        )
        values = [wording.score(row.metrics.get(m.name)) + interval * (m == method.primary) for m in metrics]
        lines.append(
            [
                f"{row.place or ''}{ranks}",
                row.name + ", self-reported" * row.is_self_reported(board.phase),
                *[wording.score(own.score if own else None)] * len(scheme),
                *values,
            ]
        )
    head, *body = (" & ".join(map(text, line)) + r" \\" for line in lines)
    caption = (
        f"{board.phase}{f', {tables.cut_label(board.rows.cut)}' * bool(board.rows.cut)}, ranked by {method}."
    )
    if standings and standings.draws:
        caption += f" In square brackets, 95% bootstrap intervals over {standings.units:,} cases."
    if standings and standings.procedure:
        caption += " In parentheses, simultaneous 95% intervals for the ranks."
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs} and \usepackage[T1]{fontenc}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{text(caption)}}}",
            rf"\begin{{tabular}}{{ll{'r' * (len(lines[0]) - 2)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )
