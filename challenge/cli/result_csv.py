"""Write a submission's scores as a CSV table with a row for each case and region."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from challenge.infrastructure.csv_text import csv_text
from evaluation.contract import Metric, Result


def write_csv(result: Result, metrics: Sequence[Metric], path: Path) -> None:
    """Write the columns `case` and `region`, one for each grouping, and one for each metric with per-case
    values.

    A metric that has no values per region, such as clDice, is in a row of the case whose region is empty. An
    empty cell is a value that does not apply.
    """
    path.write_text(csv_text(_rows(result, metrics)), "utf-8", newline="")


def _rows(result: Result, metrics: Sequence[Metric]) -> Iterator[list[object]]:
    names = list(dict.fromkeys(metric.source for metric in metrics if metric.has_case_values))
    by_region = {name for case in result.cases for values in case.parts.values() for name in values}
    whole_case = set(names) - by_region
    groupings = sorted({grouping for case in result.cases for grouping in case.groups})
    yield ["case", "region", *groupings, *names]
    for case in result.cases:
        groups = [case.groups.get(grouping) for grouping in groupings]
        if whole_case:
            yield [
                case.id,
                "",
                *groups,
                *(case.metrics.get(name) if name in whole_case else None for name in names),
            ]
        for region, values in case.parts.items():
            if values.keys() & set(names):
                yield [case.id, region, *groups, *map(values.get, names)]
