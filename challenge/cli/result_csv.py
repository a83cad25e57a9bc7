"""Write a submission's scores as a CSV table with a row for each case and region."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from challenge.infrastructure.csv_text import csv_text
from evaluation.contract import Metric, Result

# `medalist rank` gives columns of these names another meaning.
_RESERVED = (
    "case",
    "case_id",
    "region",
    "part",
    "task",
    "team",
    "algorithm",
    "metric",
    "value",
    "weight",
    "unit",
)


def write_csv(result: Result, metrics: Sequence[Metric], path: Path) -> None:
    """Write the columns `case` and `region`, one for each grouping, and one for each metric with per-case
    values.

    A case's own value is in a row whose region is empty, if none of its regions has a value of that metric.
    An empty cell is a value that does not apply.
    """
    path.write_text(csv_text(_rows(result, metrics)), "utf-8", newline="")


def _rows(result: Result, metrics: Sequence[Metric]) -> Iterator[list[object]]:
    names = list(dict.fromkeys(metric.source for metric in metrics if metric.has_case_values))
    groupings = sorted({grouping for case in result.cases for grouping in case.groups})
    headings = [f"group_{name}" if name.casefold() in (*_RESERVED, *names) else name for name in groupings]
    yield ["case", "region", *headings, *names]
    for case in result.cases:
        groups = [case.groups.get(grouping) for grouping in groupings]
        regions = {region: values for region, values in case.parts.items() if values.keys() & set(names)}
        own = [
            case.metrics.get(name) if all(values.get(name) is None for values in regions.values()) else None
            for name in names
        ]
        if not regions or own.count(None) < len(own):
            yield [case.id, "", *groups, *own]
        for region, values in regions.items():
            yield [case.id, region, *groups, *map(values.get, names)]
