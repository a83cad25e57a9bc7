"""A board as a LaTeX table, in which people's text stays text."""

from collections.abc import Sequence

from challenge.domain.access import visibility
from challenge.domain.leaderboards.rows import Row
from challenge.web.leaderboards import latex_text, tables
from challenge.web.leaderboards.latex_text import text
from evaluation import wording

_ROWS_PER_PAGE = 36  # A table cannot break across pages, and LaTeX would cut a longer one off.
_HEADER = (
    r"% Needs \usepackage{booktabs}, and with pdfLaTeX \usepackage[T1]{fontenc}.",
    r"% With \usepackage{graphicx}, a table that is wider than the text is scaled to fit.",
    r"\providecommand{\fittable}[1]{\ifdefined\resizebox",
    r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}",
)


def table(board: visibility.Leaderboard, rows: Sequence[Row]) -> str:
    method, standings = board.rows.scheme, board.rows.standings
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
        interval = f" [{_score(own.low)}, {_score(own.high)}]" if own and own.low is not None else ""
        values = [_score(row.metrics.get(m.name)) + interval * (m == method.primary) for m in metrics]
        lines.append(
            [
                f"{row.place or ''}{ranks}",
                row.name + ", self-reported" * row.is_self_reported(board.phase),
                *[_score(own.score if own else None)] * len(scheme),
                *values,
            ]
        )
    head, *body = (" & ".join(map(text, line)) + r" \\" for line in lines)
    caption = (
        f"{board.phase}{f', {tables.cut_label(board.rows.subgroup)}' * bool(board.rows.subgroup)}, "
        f"ranked by {method}."
    )
    if standings and standings.draws:
        caption += f" In square brackets, 95% bootstrap intervals over {standings.units:,} cases."
    if standings and standings.procedure:
        caption += " In parentheses, simultaneous 95% intervals for the ranks."
    floats = _floats(text(caption), head, body, columns="ll" + "r" * (len(lines[0]) - 2))
    has_other_scripts = any(f"{latex_text.NON_LATIN}{{" in line for line in floats)
    definitions = latex_text.NON_LATIN_DEFINITION if has_other_scripts else ()
    return "\n".join([*_HEADER, *definitions, *floats, ""])


def _floats(caption: str, head: str, body: Sequence[str], *, columns: str) -> list[str]:
    """Return the lines of one table for each page of rows, all under one number."""
    lines = []
    for start in range(0, max(len(body), 1), _ROWS_PER_PAGE):
        if start:
            lines += [r"\clearpage", r"\addtocounter{table}{-1}"]
        lines += [
            r"\begin{table}",
            r"\centering",
            r"\caption{Continued.}" if start else rf"\caption{{{caption}}}",
            rf"\fittable{{\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", head, r"\midrule", *body[start : start + _ROWS_PER_PAGE], r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return lines


def _score(value: float | None) -> str:
    return wording.score(value).replace("-", "\N{MINUS SIGN}")
