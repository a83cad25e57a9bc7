"""Write a leaderboard as a LaTeX table, with team and method names safely escaped."""

from collections.abc import Sequence

from challenge.domain.access import visibility
from challenge.domain.leaderboards.rows import Row
from challenge.web.common import metric_columns
from challenge.web.leaderboards import latex_text, tables
from challenge.web.leaderboards.latex_text import escape
from evaluation import wording
from evaluation.contract import Metric

_ROWS_PER_PAGE = 36  # A table cannot break across pages, and LaTeX would cut a longer one off.
_HEADER = (
    r"% Needs \usepackage{booktabs}, and with pdfLaTeX \usepackage[T1]{fontenc}.",
    r"% With \usepackage{graphicx}, a table that is wider than the text is scaled to fit.",
    r"\providecommand{\fittable}[1]{\ifdefined\resizebox",
    r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}\else#1\fi}",
)


def table(leaderboard: visibility.Leaderboard, rows: Sequence[Row]) -> str:
    """Return the LaTeX source of a table with these rows of a leaderboard, continued over pages if long."""
    scheme = leaderboard.rows.scheme
    all_metrics = leaderboard.protocol.metrics
    also = [metric.name for metric in all_metrics if metric.caveat or metric in scheme.metrics]
    metrics = metric_columns.shown_metrics(all_metrics, *also)
    headings = ["Rank", "Team"]
    if scheme.has_own_score:
        headings.append(scheme.score_label)
    headings += [metric.label for metric in metrics]
    headings += [column.label for column in leaderboard.rows.part_columns]
    body = [_line(_cells(leaderboard, row, metrics)) for row in rows]
    columns = "ll" + "r" * (len(headings) - 2)
    floats = _floats(escape(_caption(leaderboard, rows)), _line(headings), body, columns=columns)
    has_other_scripts = any(f"{latex_text.NON_LATIN}{{" in line for line in floats)
    definitions = latex_text.NON_LATIN_DEFINITION if has_other_scripts else ()
    return "\n".join([*_HEADER, *definitions, *floats, ""])


def _cells(leaderboard: visibility.Leaderboard, row: Row, metrics: Sequence[Metric]) -> list[str]:
    scheme = leaderboard.rows.scheme
    statistics = row.standing
    rank = str(row.place or "")
    if statistics and statistics.tie_break:
        rank += "*"
    if statistics and statistics.rank_low and statistics.rank_high:
        rank += f" ({wording.span(statistics.rank_low, statistics.rank_high)})"
    remarks = {
        "self-reported": row.is_self_reported(leaderboard.phase),
        "not for a prize": row.not_for_prize,
        "no method paper": row.lacks_paper,
    }
    cells = [rank, ", ".join([row.name, *(remark for remark, applies in remarks.items() if applies)])]
    if scheme.has_own_score:
        cells.append(_score(statistics.score if statistics else None))
    for metric in metrics:
        cell = _score(row.metrics.get(metric.name))
        if metric == scheme.primary and statistics and statistics.low is not None:
            cell += f" [{_score(statistics.low)}, {_score(statistics.high)}]"
        cells.append(cell)
    return [*cells, *map(_score, row.part_metrics.values())]


def _line(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"


def _caption(leaderboard: visibility.Leaderboard, shown: Sequence[Row]) -> str:
    rows = leaderboard.rows
    subgroup = f", {tables.short_subgroup_label(rows.subgroup)}" if rows.subgroup else ""
    caption = f"{leaderboard.phase}{subgroup}, ranked by {rows.scheme}."
    if rows.standings and rows.standings.draws:
        caption += f" In square brackets, 95% bootstrap intervals over {rows.standings.units:,} cases."
    if rows.standings and rows.standings.procedure:
        caption += " In parentheses, simultaneous 95% intervals for the ranks."
    if any(row.standing and row.standing.tie_break for row in shown):
        caption += " An asterisk marks a rank that a tie-break decided."
    if any(row.lacks_paper for row in shown):
        caption += " A team without its method paper has no rank, and does not affect the others."
    return caption


def _floats(caption: str, head: str, body: Sequence[str], *, columns: str) -> list[str]:
    """Return LaTeX lines that split a long table into one table per page, all with the same table number."""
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
