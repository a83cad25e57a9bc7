"""Find the parts, subgroups and cases on which a submission scored worst.

Give these functions only a Result that the visibility rule has already reduced to what its reader may see.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from challenge.domain.results import sections
from challenge.domain.results.case_list import CaseList
from evaluation.contract import Metric, Result

_MAX_SPOTS = 3


class Spot(NamedTuple):
    name: str
    value: float
    grouping: str = ""  # For a subgroup, what divides the cases, such as "modality".


@dataclass(frozen=True)
class WeakSpots:
    """The worst few parts, subgroups or cases by one metric, with the worst first."""

    metric: Metric
    worst: list[Spot]
    equally_bad: int  # How many more have the same value as the last of `worst`.
    best: float  # The best value, for comparison.


def worst_parts(result: Result, ranking: Sequence[Metric], metrics: Sequence[Metric]) -> WeakSpots | None:
    """Return the worst parts, such as organs or classes, by a ranking metric or else by any other."""

    def spots(metric: Metric) -> list[Spot]:
        spreads = ((name, by_metric.get(metric.name)) for name, by_metric in result.parts.items())
        return [Spot(name, spread.mean) for name, spread in spreads if spread and spread.mean is not None]

    return _find([*_with_sources(ranking, metrics), *(each for each in metrics if not each.caveat)], spots)


def worst_subgroups(result: Result, ranking: Sequence[Metric], metrics: Sequence[Metric]) -> WeakSpots | None:
    """Return the worst subgroups of the cases, skipping any that is alone in its grouping."""

    def spots(metric: Metric) -> list[Spot]:
        found = []
        for grouping, groups in result.groups.items():
            values = ((name, by_metric.get(metric.name)) for name, by_metric in groups.items())
            known = [Spot(name, value, grouping) for name, value in values if value is not None]
            if len(known) > 1:
                found += known
        return found

    return _find(_with_sources(ranking, metrics), spots)


def worst_cases(cases: CaseList, ranking: Sequence[Metric], metrics: Sequence[Metric]) -> WeakSpots | None:
    """Return the worst of the cases that count in the means, by the same rule as for parts and subgroups."""
    for metric in _with_sources(ranking, metrics):
        if all(column.path != ("metrics", metric.name) for column in cases.score_columns):
            continue
        counted = cases.column(sections.WEIGHT) > 0
        values = cases.column(("metrics", metric.name))
        counted &= ~np.isnan(values)
        if not counted.any():
            continue
        best_of, worst_of = (np.max, np.min) if metric.higher_is_better else (np.min, np.max)
        best = float(best_of(values, where=counted, initial=values[counted.argmax()]))
        weak = counted & (values != best)
        found: dict[int, float] = {}
        for _ in range(min(int(counted.sum()) // 2, int(weak.sum()), _MAX_SPOTS)):
            last = float(worst_of(values, where=weak, initial=best))
            position = int((weak & (values == last)).argmax())
            found[position], weak[position] = last, False
        if not found:
            return None
        worst = [
            Spot(case.id, value) for case, value in zip(cases.at(list(found)), found.values(), strict=True)
        ]
        return WeakSpots(metric, worst, equally_bad=int((weak & (values == last)).sum()), best=best)
    return None


def _with_sources(ranking: Sequence[Metric], metrics: Sequence[Metric]) -> list[Metric]:
    """List the ranking metrics, each followed by the per-case metric that it averages, if that is another."""
    by_name = {metric.name: metric for metric in metrics}
    return [each for metric in ranking for each in (metric, by_name.get(metric.source, metric))]


def _find(metrics: Iterable[Metric], spots_of: Callable[[Metric], list[Spot]]) -> WeakSpots | None:
    """Return the worst spots by the first metric that has any values, or None if those are all equal."""
    for metric in metrics:
        spots = sorted(spots_of(metric), key=lambda spot: spot.value, reverse=not metric.higher_is_better)
        if not spots:
            continue
        weak = [spot for spot in spots if spot.value != spots[-1].value]
        if not weak:
            return None
        worst = weak[: min(len(spots) // 2, _MAX_SPOTS)]  # The better half is not weak.
        equally_bad = sum(spot.value == worst[-1].value for spot in weak[len(worst) :])
        return WeakSpots(metric, worst, equally_bad, best=spots[-1].value)
    return None
