"""From per-case values to the numbers on a board.

Sums are exactly rounded, so equal values tie whatever the order of the cases.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evaluation.contract import CaseResult, Metric, Spread, Values

Cells = Sequence[float | None]  # A value for each case.


class Layout(NamedTuple):
    """How a metric's value follows from its cases: it is the plain mean of its strata's weighted means."""

    weights: Sequence[float]
    strata: Sequence[str | None]  # A case with none is in no mean.
    units: Sequence[str]

    @classmethod
    def of(cls, metric: Metric, cases: Sequence[CaseResult]) -> "Layout":
        def stratum(case: CaseResult) -> str | None:
            if metric.grouping:
                return case.groups.get(metric.grouping)
            return case.unit if metric.aggregation == "unit-mean" else ""

        return cls([case.weight for case in cases], list(map(stratum, cases)), [case.unit for case in cases])


def aggregate(metric: Metric, cases: Sequence[CaseResult]) -> float | None:
    """The value of a per-case metric over `cases`, or None if no case has one."""
    return mean_of(Layout.of(metric, cases), [case.metrics.get(metric.of or metric.name) for case in cases])


def mean_of(layout: Layout, values: Cells) -> float | None:
    strata = defaultdict(list)
    for value, weight, stratum in zip(values, layout.weights, layout.strata, strict=True):
        if weight and value is not None and stratum is not None:
            strata[stratum].append((value * weight, weight))
    totals = (map(math.fsum, zip(*pairs, strict=True)) for pairs in strata.values())
    return _mean([total / weight for total, weight in totals])


def by_group(metrics: Sequence[Metric], cases: Sequence[CaseResult]) -> dict[str, dict[str, Values]]:
    """Each per-case metric again, for every group of every grouping."""
    means = [
        metric
        for metric in metrics
        if metric.aggregation != "set" and metric.of is None and not metric.own_board
    ]
    return {
        grouping: {
            name: {metric.name: aggregate(metric, group) for metric in means}
            for name, group in sorted(_grouped(cases, grouping).items())
        }
        for grouping in sorted({grouping for case in cases for grouping in case.groups})
    }


def by_part(cases: Sequence[CaseResult]) -> dict[str, dict[str, Spread]]:
    """The spread of each part's metrics, such as the Dice of the liver."""
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for part, values in case.parts.items():
            for name, value in values.items():
                found[part][name] += [] if value is None else [value]
    return {part: {name: _spread(v) for name, v in values.items()} for part, values in found.items()}


def _grouped(cases: Sequence[CaseResult], grouping: str) -> dict[str, list[CaseResult]]:
    groups = defaultdict(list)
    for case in cases:
        if grouping in case.groups:
            groups[case.groups[grouping]].append(case)
    return groups


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def _spread(values: Sequence[float]) -> Spread:
    mean, count = _mean(values), len(values)
    if mean is None or count == 1:
        return Spread(mean=mean, sd=None, count=count)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    return Spread(mean=mean, sd=math.sqrt(variance), count=count)
