"""Arrange a submission's scores as tables by case and by part (such as an organ), for any kind of task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.contract import CaseResult, Metric, Result, Spread

_SHADES = 6  # results.css has a class for each.


class PartRow(NamedTuple):
    name: str
    spreads: list[Spread | None]  # One for each metric of the table.
    cases: int


@dataclass(frozen=True)
class PartTable:
    """A table of the mean and standard deviation of the scores of each part, such as an organ."""

    metrics: list[Metric]
    rows: list[PartRow]

    @property
    def has_means(self) -> bool:
        """Return whether any column is a mean over the cases, and not computed from all of them together."""
        return any(metric.has_case_values for metric in self.metrics)


@dataclass(frozen=True)
class CaseRow:
    case: CaseResult
    values: list[float | None]
    cells: list[tuple[float | None, int]]  # For each part, its value and its shade. Darker is worse.


@dataclass(frozen=True)
class CaseTable:
    """A table with a row of scores for each case, and one metric's value for each part, such as an organ."""

    metrics: list[Metric]
    part_metrics: list[Metric]
    shown: Metric | None  # The metric in the parts' columns.
    parts: list[str]
    rows: list[CaseRow]


def part_table(result: Result, metrics: Sequence[Metric]) -> PartTable:
    """Build the table of a submission's scores by part (such as an organ), without unused metrics."""
    present = [m for m in metrics if any(m.name in spreads for spreads in result.parts.values())]
    rows = []
    for name, spreads in result.parts.items():
        cases = max((spread.count for spread in spreads.values()), default=0)
        rows.append(PartRow(name, [spreads.get(metric.name) for metric in present], cases))
    return PartTable(present, rows)


def case_table(cases: Sequence[CaseResult], metrics: Sequence[Metric], part_metric: str | None) -> CaseTable:
    """Build the table of a submission's scores by case.

    The columns for a case's parts, such as organs, show the metric named `part_metric`, or else the first
    metric that any part has.
    """
    per_case = [m for m in metrics if any(m.name in case.metrics for case in cases)]
    per_part = [m for m in metrics if any(m.name in part for case in cases for part in case.parts.values())]
    shown = next((m for m in per_part if m.name == part_metric), per_part[0] if per_part else None)
    parts = list(dict.fromkeys(name for case in cases for name in case.parts)) if shown else []
    grid = [[case.parts.get(part, {}).get(shown.name) for part in parts if shown] for case in cases]
    known = [value for row in grid for value in row if value is not None]
    best, worst = min(known, default=0), max(known, default=0)
    if shown and shown.higher_is_better:
        best, worst = worst, best

    def shade(value: float | None) -> int:
        if value is None or best == worst:
            return 0
        return round((value - best) / (worst - best) * (_SHADES - 1))

    rows = [
        CaseRow(case, [case.metrics.get(m.name) for m in per_case], [(value, shade(value)) for value in row])
        for case, row in zip(cases, grid, strict=True)
    ]
    return CaseTable(per_case, per_part, shown, parts, rows)
