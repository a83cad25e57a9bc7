"""The per-case values of many runs' Results, as tables for all cases, for a group or for a part."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import from_json

from evaluation.contract import CaseResult, Metric, Values
from evaluation.pipeline.aggregate import Layout
from evaluation.ranking.table import Floats, Table

PART = "part"  # A cut is named `part:liver`, or by its grouping, as in `modality:CT`.


class Sheet:
    def __init__(self, documents: Iterable[str], metrics: Sequence[Metric]) -> None:
        """Of Results as JSON, which are read one at a time: thousands would not fit in memory."""
        self.cases: list[CaseResult] = []
        self._overall: list[Values] = []
        self._names = {metric.of or metric.name for metric in metrics if metric.aggregation != "set"}
        self._cells: dict[tuple[str | None, str], dict[int, Floats]] = defaultdict(dict)
        for document in documents:
            self._add(from_json(document))

    def _add(self, result: Any) -> None:
        cases = sorted(result["cases"], key=lambda case: case["id"]) if self._names else []
        if not self._overall:
            self.cases = [
                CaseResult(**{k: case[k] for k in ("id", "unit", "groups", "weight")}) for case in cases
            ]
        if [case["id"] for case in cases] != [case.id for case in self.cases]:
            raise ValueError("These Results are not of the same cases.")
        cells: dict[tuple[str | None, str], list[float | None]] = defaultdict(lambda: [None] * len(cases))
        for at, case in enumerate(cases):
            for part, values in ((None, case["metrics"]), *case["parts"].items()):
                for name in self._names & values.keys():
                    cells[part, name][at] = values[name]
        for key, row in cells.items():
            if row.count(None) < len(row):
                self._cells[key][len(self._overall)] = np.array(row, np.float64)
        self._overall.append(result["metrics"])

    def cuts(self, metrics: Sequence[Metric]) -> list[str]:
        """The groups, where there are several, and the parts in which every run has these metrics."""
        if any(metric.aggregation == "set" for metric in metrics):
            return []
        groups = defaultdict(set)
        for grouping, name in (pair for case in self.cases if case.weight for pair in case.groups.items()):
            groups[grouping].add(name)
        parts = dict.fromkeys(part for part, _ in self._cells if part is not None)
        return [
            *(
                f"{by}:{name}"
                for by, names in groups.items()
                if len(names) > 1 and by != PART
                for name in sorted(names)
            ),
            *(
                f"{PART}:{p}"
                for p in parts
                if all(len(self._cells.get((p, m.of or m.name), ())) == len(self._overall) for m in metrics)
            ),
        ]

    def table(self, metric: Metric, cut: str = "") -> Table:
        overall = np.array([values.get(metric.name) for values in self._overall], np.float64)
        if metric.aggregation == "set":
            return Table.of_sets(overall, higher_is_better=metric.higher_is_better)
        grouping, _, name = cut.partition(":")
        part = name if grouping == PART else None
        values = np.full((len(overall), len(self.cases)), math.nan)
        for run, row in self._cells.get((part, metric.of or metric.name), {}).items():
            values[run] = row
        kept = [at for at, c in enumerate(self.cases) if part or not cut or c.groups.get(grouping) == name]
        layout = Layout.of(metric, [self.cases[at] for at in kept])
        table = Table.of_cases(layout, values[:, kept], higher_is_better=metric.higher_is_better)
        return table if cut else replace(table, means=overall)
