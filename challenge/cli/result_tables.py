"""Prints a Result as tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from evaluation import wording
from evaluation.contract import Metric, Result, Spread, Values

_MOST_CASES = 20


def print_result(result: Result, metrics: Sequence[Metric]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for problem in result.problems:
        colour = "red" if problem.severity == "error" else "yellow"
        console.print(f"{problem.severity}: {problem.message}", style=colour, soft_wrap=True)
    if not result.valid:
        console.print("The submission is invalid, and has no score.", style="bold")
        return

    def row(name: str, values: Values, columns: Sequence[Metric]) -> list[str]:
        return [name, *(wording.score(values.get(metric.name)) for metric in columns)]

    per_case = [
        m for m in metrics if not m.own_board and any(m.name in case.metrics for case in result.cases)
    ]
    if per_case:
        cases, heading = result.cases, "Case"
        if len(cases) > _MOST_CASES:
            first, sign = per_case[0].name, 1 if per_case[0].higher_is_better else -1
            scored = [case for case in cases if case.metrics.get(first) is not None]
            cases = sorted(scored, key=lambda case: sign * (case.metrics[first] or 0))[:_MOST_CASES]
            heading = f"Worst {len(cases)} of {len(result.cases):,} cases"
        console.print(_table(heading, _labels(per_case), (row(c.id, c.metrics, per_case) for c in cases)))
    if per_part := [m for m in metrics if any(m.name in part for part in result.parts.values())]:
        rows = (
            [name, *(_spread(part.get(m.name)) for m in per_part), str(max(s.count for s in part.values()))]
            for name, part in result.parts.items()
        )
        console.print(_table("Mean ± sd", [*_labels(per_part), "Cases"], rows))
    if leading := [m for m in metrics if m.headline]:
        rows = (row(name, v, leading) for groups in result.groups.values() for name, v in groups.items())
        summary = _table("", _labels(leading), rows)
        summary.add_row(*row("Overall", result.metrics, leading), style="bold")
        console.print(summary)
    if others := [m for m in metrics if not m.headline]:
        console.print(_table("", ["Overall"], (row(m.label, result.metrics, [m]) for m in others)))
    for flag in result.flags[:_MOST_CASES]:
        console.print(f"flag: {flag.message}", style="yellow", soft_wrap=True)
    if result.flags:
        held = ", and would hold the run" if any(flag.hold for flag in result.flags) else ""
        console.print(f"A site would show its organizers {wording.count(len(result.flags), 'flag')}{held}.")


def _labels(metrics: Sequence[Metric]) -> list[str]:
    return [metric.label for metric in metrics]


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(heading, box=box.SIMPLE_HEAD)
    for column in columns:
        table.add_column(column, justify="right")
    for cells in rows:
        table.add_row(*cells)
    return table


def _spread(spread: Spread | None) -> str:
    if spread is None or spread.mean is None:
        return wording.score(None)
    return f"{wording.score(spread.mean)} ± {wording.score(spread.sd):>6}"
