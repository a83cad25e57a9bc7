"""Aggregate per-case metric values into the scores that a leaderboard shows.

Sums are exactly rounded, so equal values tie whatever the order of the cases.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evaluation.contract import CaseResult, Metric, Spread, Values

Cells = Sequence[float | None]  # One value for each case.


class CaseLayout(NamedTuple):
    """The weight, stratum and unit of each test case, which say how a metric is averaged and resampled.

    A stratum is a set of cases, such as all CT scans. The metric's value is the plain mean of the strata's
    weighted means. A unit is a set of cases that are not independent, such as the questions about one scan.
    The bootstrap draws them together, and significance tests count them as one observation.
    """

    weights: Sequence[float]
    strata: Sequence[str | None]  # A case whose stratum is None is in no mean.
    units: Sequence[str]

    @classmethod
    def of(cls, metric: Metric, cases: Sequence[CaseResult]) -> "CaseLayout":
        def stratum(case: CaseResult) -> str | None:
            if metric.grouping:
                return case.groups.get(metric.grouping)
            return case.unit if metric.aggregation == "unit-mean" else ""

        return cls([case.weight for case in cases], list(map(stratum, cases)), [case.unit for case in cases])


def aggregate(metric: Metric, cases: Sequence[CaseResult]) -> float | None:
    """Average a per-case metric over `cases`. Return None if no case has a value."""
    layout = CaseLayout.of(metric, cases)
    if metric.aggregation == "part-mean":
        parts = {part for case in cases for part in case.parts}
        columns = ([case.parts.get(part, {}).get(metric.source) for case in cases] for part in parts)
        return mean_of_parts(layout, columns)
    return mean_of(layout, [case.metrics.get(metric.source) for case in cases])


def mean_of_parts(layout: CaseLayout, parts: Iterable[Cells]) -> float | None:
    """Compute the mean over cases for each part, and then the plain mean of the parts that have a value."""
    means = (mean_of(layout, values) for values in parts)
    return _mean([mean for mean in means if mean is not None])


def mean_of(layout: CaseLayout, values: Cells) -> float | None:
    """Compute the weighted mean in each stratum (group of cases), and then the plain mean of those means.

    Return None if there are no values.
    """
    strata = defaultdict(list)
    for value, weight, stratum in zip(values, layout.weights, layout.strata, strict=True):
        if weight and value is not None and stratum is not None:
            strata[stratum].append((value * weight, weight))
    totals = (map(math.fsum, zip(*pairs, strict=True)) for pairs in strata.values())
    return _mean([total / weight for total, weight in totals])


def by_group(metrics: Sequence[Metric], cases: Sequence[CaseResult]) -> dict[str, dict[str, Values]]:
    """Average each per-case metric within each subgroup of test cases, as `{"modality": {"CT": {"dice":
    0.9}}}`.
    """
    per_case_metrics = [
        metric for metric in metrics if metric.has_case_values and metric.of is None and not metric.own_board
    ]
    return {
        grouping: {
            name: {metric.name: aggregate(metric, group) for metric in per_case_metrics}
            for name, group in sorted(_cases_by_group(cases, grouping).items())
        }
        for grouping in sorted({grouping for case in cases for grouping in case.groups})
    }


def by_part(cases: Sequence[CaseResult]) -> dict[str, dict[str, Spread]]:
    """Compute each metric's mean and standard deviation over cases for each part of a
    case, such as an organ.
    """
    columns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for part, values in case.parts.items():
            for name, value in values.items():
                column = columns[part][name]  # A metric without any value is listed too.
                if value is not None:
                    column.append(value)
    return {
        part: {name: _spread(column) for name, column in by_metric.items()}
        for part, by_metric in columns.items()
    }


def _cases_by_group(cases: Sequence[CaseResult], grouping: str) -> dict[str, list[CaseResult]]:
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
