"""Arrange a submission's scores as tables by case and by part (such as an organ), for any kind of task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from challenge.domain.results.case_list import CaseList
from challenge.domain.results.sections import ScoreColumn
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
    def pooled_labels(self) -> list[str]:
        """List the metrics that are computed from all cases together."""
        return [metric.label for metric in self.metrics if metric.aggregation == "pooled"]

    @property
    def has_means(self) -> bool:
        """Return whether any column is a mean over the cases, and not computed from all of them together."""
        return any(metric.has_case_values for metric in self.metrics)


Cell = tuple[float | None, int]  # A value and its shade. Darker is worse.


@dataclass(frozen=True)
class CaseRow:
    case: CaseResult
    values: list[Cell]  # One for each metric.
    cells: list[Cell]  # One for each part.


class CaseColumn(NamedTuple):
    label: str
    key: str  # By which `CaseSelection` sorts.
    part: bool
    highest_first: bool  # Whether that order puts the worst case first.


@dataclass(frozen=True)
class _Shading:
    """The range of a metric's values, from no shade at the best to the darkest at the worst."""

    best: float = 0
    worst: float = 0

    @classmethod
    def over(cls, columns: Iterable[ScoreColumn], metric: Metric) -> "_Shading":
        ends = (end for each in columns if each.metric == metric.name for end in (each.lowest, each.highest))
        known = [end for end in ends if end is not None] or [0]
        return cls(max(known), min(known)) if metric.higher_is_better else cls(min(known), max(known))

    def cell(self, value: float | None) -> Cell:
        if value is None or self.best == self.worst:
            return value, 0
        return value, round((value - self.best) / (self.worst - self.best) * (_SHADES - 1))


class CaseTable:
    """A table with a row of scores for each case, and one metric's value for each part, such as an organ.

    The parts' columns show the metric named `part_metric`, or else the first metric that any part has. The
    columns and shades come from all the `cases`, so that they are the same on every page and in every search.
    """

    def __init__(self, cases: CaseList | None, metrics: Sequence[Metric], part_metric: str | None) -> None:
        columns = cases.score_columns if cases else []
        of_cases = [column for column in columns if column.part is None]
        of_parts = [column for column in columns if column.part is not None]
        self.metrics = [metric for metric in metrics if any(each.metric == metric.name for each in of_cases)]
        self.part_metrics = [
            metric for metric in metrics if any(each.metric == metric.name for each in of_parts)
        ]
        asked = [metric for metric in self.part_metrics if metric.name == part_metric]
        self.shown = next(iter(asked or self.part_metrics), None)  # The metric in the parts' columns.
        self.parts = cases.parts if cases and self.shown else []
        self._shadings = [_Shading.over(of_cases, metric) for metric in self.metrics]
        self._part_shading = _Shading.over(of_parts, self.shown) if self.shown else _Shading()

    @property
    def columns(self) -> list[CaseColumn]:
        columns = [
            CaseColumn(metric.label, f"metrics.{metric.name}", False, not metric.higher_is_better)
            for metric in self.metrics
        ]
        if shown := self.shown:
            columns += [
                CaseColumn(part, f"parts.{part}", True, not shown.higher_is_better) for part in self.parts
            ]
        return columns

    def row(self, case: CaseResult) -> CaseRow:
        shadings = zip(self.metrics, self._shadings, strict=True)
        on_parts = (case.parts.get(part, {}).get(self.shown.name) for part in self.parts if self.shown)
        return CaseRow(
            case,
            values=[shading.cell(case.metrics.get(metric.name)) for metric, shading in shadings],
            cells=[self._part_shading.cell(value) for value in on_parts],
        )

    def shades(self, case: CaseResult) -> dict[str, int]:
        """Return the shade of each of a case's metrics, by the metric's name."""
        cells = zip(self.metrics, self.row(case).values, strict=True)
        return {metric.name: shade for metric, (_, shade) in cells}


def part_table(result: Result, metrics: Sequence[Metric]) -> PartTable:
    """Build the table of a submission's scores by part (such as an organ), without unused metrics."""
    present = [m for m in metrics if any(m.name in spreads for spreads in result.parts.values())]
    rows = []
    for name, spreads in result.parts.items():
        cases = max((spread.count for spread in spreads.values()), default=0)
        rows.append(PartRow(name, [spreads.get(metric.name) for metric in present], cases))
    return PartTable(present, rows)
