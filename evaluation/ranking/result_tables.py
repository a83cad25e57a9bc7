"""Collect many submissions' per-case scores into tables for ranking: overall, by subgroup, or by organ."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
from pydantic_core import from_json

from evaluation.contract import CaseResult, Metric, Values
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.pipeline.pooled_values import pooled_metrics
from evaluation.ranking.pooled.draws import Draws
from evaluation.ranking.pooled.table import table_of
from evaluation.ranking.table import PART as PART
from evaluation.ranking.table import Floats, PartMeanTable, Table


class _StoredCase(TypedDict):
    """The JSON of a submission's scores for one test case, reduced to the fields that ranking needs."""

    id: str
    unit: str
    groups: dict[str, str]
    weight: float
    metrics: Values
    parts: dict[str, Values]


class _StoredResult(TypedDict):
    """The JSON of a submission's scores, reduced to what ranking needs.

    Dicts are much faster than Pydantic.
    """

    cases: list[_StoredCase]
    metrics: Values
    groups: dict[str, dict[str, Values]]
    parts: dict[str, dict[str, Values]]


class ResultTables:
    """The per-case metric values of many submissions to one phase, from which ranking tables are made."""

    def __init__(
        self, documents: Iterable[str], metrics: Sequence[Metric], draws: Iterable[Draws] = ()
    ) -> None:
        """Read each submission's scores from JSON, one at a time, because thousands would not fit in memory
        at once.

        `draws` has each submission's bootstrap values of the pooled metrics. Without them, the table of such
        a metric has only the scores.
        """
        self.cases: list[CaseResult] = []
        self._overall: list[Values] = []
        self._names = {metric.source for metric in metrics if metric.has_case_values}
        self._cells: dict[tuple[str | None, str], dict[int, Floats]] = defaultdict(dict)
        self._pooled_names = [metric.name for metric in pooled_metrics(metrics)]
        # By a pooled metric's name and a subgroup, the value of each submission that has one.
        self._pooled: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        self._draws = list(draws)
        for document in documents:
            self._add(from_json(document))

    def _add(self, result: _StoredResult) -> None:
        cases = sorted(result["cases"], key=lambda case: case["id"]) if self._names else []
        if not self._overall:
            self.cases = [
                CaseResult(id=case["id"], unit=case["unit"], groups=case["groups"], weight=case["weight"])
                for case in cases
            ]
        if [case["id"] for case in cases] != [case.id for case in self.cases]:
            raise ValueError("The results cover different test cases, so they cannot be ranked together.")
        cells: dict[tuple[str | None, str], list[float | None]] = defaultdict(lambda: [None] * len(cases))
        for index, case in enumerate(cases):
            for part, values in ((None, case["metrics"]), *case["parts"].items()):
                for name in self._names & values.keys():
                    cells[part, name][index] = values[name]
        for key, row in cells.items():
            if row.count(None) < len(row):
                self._cells[key][len(self._overall)] = np.array(row, np.float64)
        for name in self._pooled_names:
            for subgroup, value in _pooled_values(result, name):
                if value is not None:
                    self._pooled[name, subgroup][len(self._overall)] = value
        self._overall.append(result["metrics"])

    def subgroups(self, metrics: Sequence[Metric]) -> list[str]:
        """List the subsets of the scores on which teams can be ranked separately, such as `modality:CT` or
        `part:liver`.

        A property of the cases, such as modality, is listed only if it has several values. A part of a case,
        such as an organ, is listed only if every submission has all the metrics for it.
        """
        if any(metric.aggregation == "set" for metric in metrics):
            return []
        subgroups = []
        for grouping, names in self.groups(metrics[0]).items():
            if len(names) > 1:
                subgroups += [f"{grouping}:{name}" for name in names]
        parts = [part for part, _ in self._cells if part is not None]
        parts += [part for metric in pooled_metrics(metrics) for part in self.parts(metric)]
        for part in dict.fromkeys(parts):
            if all(self._submissions_with(metric, part) == len(self._overall) for metric in metrics):
                subgroups.append(f"{PART}:{part}")
        return subgroups

    def groups(self, metric: Metric) -> dict[str, list[str]]:
        """List the sorted names of the subgroups of cases in each grouping, as `{"modality": ["CT"]}`."""
        found = [subgroup for case in self.cases if case.weight for subgroup in case.groups.items()]
        if not self.cases:  # A Result need not list its cases if all its metrics are pooled.
            found = [subgroup.partition(":")[::2] for subgroup in self._pooled_subgroups(metric)]
        groups = defaultdict(set)
        for grouping, name in found:
            if grouping != PART:
                groups[grouping].add(name)
        return {grouping: sorted(names) for grouping, names in groups.items()}

    def parts(self, metric: Metric) -> list[str]:
        """List the parts, such as organs, on which any submission has a value of a metric."""
        if metric.aggregation == "pooled":
            subgroups = (subgroup.partition(":") for subgroup in self._pooled_subgroups(metric))
            return [name for grouping, _, name in subgroups if grouping == PART]
        return [part for part, name in self._cells if part is not None and name == metric.source]

    def table(self, metric: Metric, subgroup: str = "") -> Table:
        """Build the table of submissions × cases for one metric, over all cases or over one subgroup."""
        overall = np.array([values.get(metric.name) for values in self._overall], np.float64)
        higher_is_better = metric.higher_is_better
        if metric.aggregation == "set":
            return Table.of_sets(overall, higher_is_better=higher_is_better)
        grouping, _, name = subgroup.partition(":")
        part = name if grouping == PART else None
        included = [
            index
            for index, case in enumerate(self.cases)
            if part or not subgroup or case.groups.get(grouping) == name
        ]
        cases = [self.cases[index] for index in included]
        if metric.aggregation == "pooled":
            return self._pooled_table(metric, subgroup, cases)
        layout = CaseLayout.of(metric, cases)
        table: Table
        if metric.aggregation == "part-mean" and part is None:
            # Without any part, the name "" gives one array that has no values.
            by_part = [self._values(metric, each)[:, included] for each in self.parts(metric) or [""]]
            table = PartMeanTable.of_parts(layout, by_part, higher_is_better=higher_is_better)
        else:
            values = self._values(metric, part)[:, included]
            table = Table.of_cases(layout, values, higher_is_better=higher_is_better)
        return table if subgroup else replace(table, means=overall)

    def _values(self, metric: Metric, part: str | None) -> Floats:
        """Return a metric's values on one part or on the whole case, as submissions × cases."""
        values = np.full((len(self._overall), len(self.cases)), math.nan)
        for submission, row in self._cells.get((part, metric.source), {}).items():
            values[submission] = row
        return values

    def _submissions_with(self, metric: Metric, part: str) -> int:
        if metric.aggregation == "pooled":
            return len(self._pooled.get((metric.name, f"{PART}:{part}"), {}))
        return len(self._cells.get((part, metric.source), {}))

    def _pooled_subgroups(self, metric: Metric) -> list[str]:
        return [subgroup for name, subgroup in self._pooled if name == metric.name and subgroup]

    def _pooled_table(self, metric: Metric, subgroup: str, cases: Sequence[CaseResult]) -> Table:
        key, count = (metric.name, subgroup), len(self._overall)
        values = self._pooled.get(key, {})
        return table_of(
            np.array([values.get(submission) for submission in range(count)], np.float64),
            [draws.get(key) for draws in self._draws] or [None] * count,
            higher_is_better=metric.higher_is_better,
            names=sorted({case.unit for case in cases if case.weight}),
        )


def _pooled_values(result: _StoredResult, metric: str) -> Iterator[tuple[str, float | None]]:
    """Yield each subgroup of a Result with its value of a pooled metric. All cases are the subgroup ""."""
    yield "", result["metrics"].get(metric)
    for grouping, groups in result["groups"].items():
        if grouping != PART:
            yield from ((f"{grouping}:{name}", values.get(metric)) for name, values in groups.items())
    for part, spreads in result["parts"].items():
        yield f"{PART}:{part}", spreads.get(metric, {}).get("mean")
