"""The client's answers, for people. Progress and asides go to standard error.

Names and messages are other people's text, which must not steer a terminal.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from evaluation import wording
from evaluation.intake.errors import printable

Json = dict[str, Any]
_PLAIN = "mean-then-rank"

_REPEAT = "This very file was sent before, so nothing was charged. It keeps its earlier name and description."


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def transfer_bar(name: str, size: int) -> Iterator[Callable[[int], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(printable(name), total=size)
        yield lambda done: bar.update(task, completed=done)


def warn(problems: Iterable[Json]) -> None:
    for problem in problems:
        tell(f"{problem['severity']}: {problem['message']}")


def report(checked: Json) -> None:
    _problems(checked["problems"])
    print("The run is valid." if checked["valid"] else "The run is invalid. Nothing was uploaded.")


def run(found: Json, metrics: Sequence[Json]) -> None:
    if found["result"]:
        from challenge.cli.result_tables import print_result
        from evaluation.contract import Metric, Result

        result = Result.model_validate(found["result"] | {"problems": found["problems"]})
        print_result(result, [Metric.model_validate(metric) for metric in metrics])
    else:
        _problems(found["problems"])
    remarks = [
        _REPEAT if found.get("repeat") else "",
        "Its scores are hidden for now." if found["status"] == "scored" and not found["result"] else "",
        "That is the site's fault, and cost no quota." if found["status"] == "failed" else "",
        found["waiting_for"] or "",
    ]
    print(printable(" ".join(filter(None, [f"The run is {found['status']}.", *remarks]))))
    print(printable(f"Phase: {found['challenge']}/{found['task']}/{found['phase']}"))
    print(printable(found["url"]))


def runs(listed: Json, metrics: Sequence[Json], phase: str) -> None:
    print(printable(f"Phase: {phase}"))
    rows = (
        [each["id"], each["method"] or each["filename"], each["status"], *_scores(each, metrics)]
        for each in listed["submissions"]
    )
    if listed["submissions"]:
        _table(["Id", "Run", "Status"], metrics, rows)
    else:
        print("Your team has sent no run yet.")
    if listed["quota"] and listed["quota"]["remaining"] is not None:
        print(f"{wording.count(listed['quota']['remaining'], 'run')} left.")


def board(found: Json, metrics: Sequence[Json]) -> None:
    """With the ranks of the phase's scheme, which are not the entries' own unless that is the plain one."""
    ranked_by, scheme = found.get("ranked_by", ()), found.get("scheme", _PLAIN)
    entries = found["entries"]
    if other := scheme != _PLAIN or len(ranked_by) > 1:
        entries = [each | {"rank": (each["standing"] or {}).get("rank") or ""} for each in entries]
        entries.sort(key=lambda each: each["rank"] or 0)
    rows = [
        [
            each.get("rank", ""),
            each["team"]["name"] if "team" in each else "(baseline)",
            each["method"],
            *_scores(each, metrics),
        ]
        for each in entries + found["baselines"]
    ]
    if not rows:
        print("No run is ranked yet." if found["split"] else "That board is not shown now.")
        return
    _table(["Rank", "Team", "Method"], metrics, rows)
    if other:
        print(
            printable(
                f"By {scheme}, of {wording.listing(ranked_by)}.{' The ranks are pending.' * found['pending']}"
            )
        )


def _problems(problems: Iterable[Json]) -> None:
    for problem in problems:
        print(printable(f"{problem['severity']}: {problem['message']}"))


def _scores(entry: Json, metrics: Sequence[Json]) -> list[str]:
    return [wording.score((entry["metrics"] or {}).get(metric["name"])) for metric in _columns(metrics)]


def _columns(metrics: Sequence[Json]) -> list[Json]:
    return [metric for metric in metrics if metric["headline"] or metric["caveat"]]


def _table(headings: Sequence[str], metrics: Sequence[Json], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never wrapped or cut, so that an id can be copied."""
    from rich.cells import cell_len

    lines = [
        [printable(str(cell)) for cell in row]
        for row in ([*headings, *(m["label"] for m in _columns(metrics))], *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            c + gap if n < len(headings) else gap + c
            for n, (c, gap) in enumerate(zip(line, gaps, strict=True))
        )
        print("  ".join(cells).rstrip())
