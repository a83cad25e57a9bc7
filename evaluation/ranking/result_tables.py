"""Collect many submissions' per-case scores into tables for ranking: overall, by subgroup, or by organ."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
from pydantic_core import from_json

from evaluation.contract import CaseResult, Metric, Values
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.ranking.table import Floats, Table

PART = "part"  # A subgroup is named like `part:liver`, or by its grouping, like `modality:CT`.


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


class ResultTables:
    """The per-case metric values of many submissions to one phase, from which ranking tables are made."""

    def __init__(self, documents: Iterable[str], metrics: Sequence[Metric]) -> None:
        """Read each submission's scores from JSON, one at a time, because thousands would not fit in memory
        at once.
        """
        self.cases: list[CaseResult] = []
        self._overall: list[Values] = []
        self._names = {metric.of or metric.name for metric in metrics if metric.aggregation != "set"}
        self._cells: dict[tuple[str | None, str], dict[int, Floats]] = defaultdict(dict)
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
        self._overall.append(result["metrics"])

    def subgroups(self, metrics: Sequence[Metric]) -> list[str]:
        """List the subsets of the scores on which teams can be ranked separately, such as `modality:CT` or
        `part:liver`.

        A property of the cases, such as modality, is listed only if it has several values. A part of a case,
        such as an organ, is listed only if every submission has all the metrics for it.
        """
        if any(metric.aggregation == "set" for metric in metrics):
            return []
        groups = defaultdict(set)
        for case in self.cases:
            if case.weight:
                for grouping, name in case.groups.items():
                    groups[grouping].add(name)
        subgroups = []
        for grouping, names in groups.items():
            if len(names) > 1 and grouping != PART:
                subgroups += [f"{grouping}:{name}" for name in sorted(names)]
        for part in dict.fromkeys(part for part, _ in self._cells if part is not None):
            rows = [self._cells.get((part, metric.of or metric.name), {}) for metric in metrics]
            if all(len(row) == len(self._overall) for row in rows):
                subgroups.append(f"{PART}:{part}")
        return subgroups

    def parts(self, metric: Metric) -> list[str]:
        """List the parts, such as organs, on which any submission has a value of a metric."""
        return [part for part, name in self._cells if part is not None and name == metric.source]

    def table(self, metric: Metric, subgroup: str = "") -> Table:
        """Build the table of submissions × cases for one metric, over all cases or over one subgroup."""
        overall = np.array([values.get(metric.name) for values in self._overall], np.float64)
        if metric.aggregation == "set":
            return Table.of_sets(overall, higher_is_better=metric.higher_is_better)
        grouping, _, name = subgroup.partition(":")
        part = name if grouping == PART else None
        values = np.full((len(overall), len(self.cases)), math.nan)
        for submission, row in self._cells.get((part, metric.of or metric.name), {}).items():
            values[submission] = row
        included = [
            index
            for index, case in enumerate(self.cases)
            if part or not subgroup or case.groups.get(grouping) == name
        ]
        layout = CaseLayout.of(metric, [self.cases[index] for index in included])
        table = Table.of_cases(layout, values[:, included], higher_is_better=metric.higher_is_better)
        return table if subgroup else replace(table, means=overall)
