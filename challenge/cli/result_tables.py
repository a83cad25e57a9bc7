"""Print a submission's scores as tables in the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from evaluation import wording
from evaluation.contract import Metric, Result, Spread, Values

_MAX_CASES_SHOWN = 20
_MAX_FLAGS_SHOWN = 20


def print_result(result: Result, metrics: Sequence[Metric]) -> None:
    """Print a submission's problems, and its scores by case, by part (such as an organ), by subgroup and
    overall.
    """
    console = Console(markup=False, emoji=False, highlight=False)
    for problem in result.problems:
        colour = "red" if problem.severity == "error" else "yellow"
        console.print(f"{problem.severity}: {problem.message}", style=colour, soft_wrap=True)
    if not result.valid:
        console.print("The submission is invalid, and has no score.", style="bold")
        return

    case_metrics = {name for case in result.cases for name in case.metrics}
    if per_case := [metric for metric in metrics if not metric.own_board and metric.name in case_metrics]:
        console.print(_case_table(result, per_case))
    part_metrics = {name for part in result.parts.values() for name in part}
    if per_part := [metric for metric in metrics if metric.name in part_metrics]:
        console.print(_part_table(result, per_part))
    if headline := [metric for metric in metrics if metric.headline]:
        console.print(_summary_table(result, headline))
    if others := [metric for metric in metrics if not metric.headline]:
        rows = (_row(metric.label, result.metrics, [metric]) for metric in others)
        console.print(_table("", ["Overall"], rows))
    for flag in result.flags[:_MAX_FLAGS_SHOWN]:
        console.print(f"flag: {flag.message}", style="yellow", soft_wrap=True)
    if result.flags:
        held = (
            ", and would keep it off the leaderboard until they have reviewed it"
            if any(flag.hold for flag in result.flags)
            else ""
        )
        console.print(
            "If you uploaded this submission, the site would show the organizers "
            f"{wording.count(len(result.flags), 'flag')} (automatic warnings) about it{held}."
        )


def _case_table(result: Result, metrics: Sequence[Metric]) -> Table:
    """Build a table of every case's scores, or of the worst cases by the first metric if there are many."""
    cases, heading = result.cases, "Case"
    if len(cases) > _MAX_CASES_SHOWN:
        name = metrics[0].name
        sign = 1 if metrics[0].higher_is_better else -1
        scored = [case for case in cases if case.metrics.get(name) is not None]
        cases = sorted(scored, key=lambda case: sign * (case.metrics[name] or 0))[:_MAX_CASES_SHOWN]
        heading = f"Worst {len(cases)} of {len(result.cases):,} cases"
    return _table(heading, _labels(metrics), (_row(case.id, case.metrics, metrics) for case in cases))


def _part_table(result: Result, metrics: Sequence[Metric]) -> Table:
    rows = []
    for name, part in result.parts.items():
        case_count = max(spread.count for spread in part.values())
        rows.append([name, *(_spread(part.get(metric.name)) for metric in metrics), str(case_count)])
    heading = "Mean ± sd" if any(metric.has_case_values for metric in metrics) else "Part"
    return _table(heading, [*_labels(metrics), "Cases"], rows)


def _summary_table(result: Result, metrics: Sequence[Metric]) -> Table:
    table = _table("", _labels(metrics), [])
    for subgroups in result.groups.values():
        for name, values in subgroups.items():
            table.add_row(*_row(name, values, metrics))
    table.add_row(*_row("Overall", result.metrics, metrics), style="bold")
    return table


def _row(name: str, values: Values, metrics: Sequence[Metric]) -> list[str]:
    return [name, *(wording.score(values.get(metric.name)) for metric in metrics)]


def _labels(metrics: Sequence[Metric]) -> list[str]:
    return [metric.label for metric in metrics]


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(heading, box=box.SIMPLE_HEAD)
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    for cells in rows:
        table.add_row(*cells)
    return table


def _spread(spread: Spread | None) -> str:
    if spread is None or spread.mean is None:
        return wording.score(None)
    if spread.sd is None:
        return wording.score(spread.mean)
    return f"{wording.score(spread.mean)} ± {wording.score(spread.sd):>6}"
