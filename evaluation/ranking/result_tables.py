"""Collect many submissions' per-case scores into tables for ranking: overall, by subgroup, or by organ."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evaluation.contract import CaseResult, Metric, Values
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.pipeline.pooled_values import pooled_metrics
from evaluation.ranking.case_values import CaseValues, OverallScores, ScoreKey
from evaluation.ranking.means import NumberedLayout
from evaluation.ranking.pooled.draws import Draws
from evaluation.ranking.pooled.table import table_of
from evaluation.ranking.table import PART as PART
from evaluation.ranking.table import Floats, PartMeanTable, Table


class ResultTables:
    """The per-case metric values of many submissions to one phase, from which ranking tables are made."""

    def __init__(
        self, results: Iterable[CaseValues | str], metrics: Sequence[Metric], draws: Iterable[Draws] = ()
    ) -> None:
        """Read each submission's scores from arrays or from its Result's JSON, one at a time, because
        thousands of Results would not fit in memory at once.

        `draws` has each submission's bootstrap values of the pooled metrics. Without them, the table of such
        a metric has only the scores.
        """
        self.cases: list[CaseResult] = []
        self._overall: list[Values] = []
        self._names = {metric.source for metric in metrics if metric.has_case_values}
        self._cells: dict[ScoreKey, dict[int, Floats]] = defaultdict(dict)
        self._pooled_names = [metric.name for metric in pooled_metrics(metrics)]
        # By a pooled metric's name and a subgroup, the value of each submission that has one.
        self._pooled: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        self._draws = list(draws)
        self._layout, self._order_by_id = b"", np.empty(0, np.intp)  # Those of the latest submission.
        self._selections: dict[tuple[str | None, bool, str], tuple[NDArray[np.intp], NumberedLayout]] = {}
        self._means: dict[tuple[str, str], Floats] = {}
        for result in results:
            self._add(CaseValues.from_json(result) if isinstance(result, str) else result)

    def _add(self, result: CaseValues) -> None:
        submission = len(self._overall)
        if self._names:
            if result.layout != self._layout:
                self._read_layout(result)
            values = result.values.take(self._order_by_id, axis=1)
            is_empty = np.all(np.isnan(values), axis=1).ravel().tolist()
            for key, row, lacks_values in zip(result.keys, values, is_empty, strict=True):
                if key[1] in self._names and not lacks_values:
                    self._cells[key][submission] = row
        for name in self._pooled_names:
            for subgroup, value in _pooled_values(result.overall, name):
                if value is not None:
                    self._pooled[name, subgroup][submission] = value
        self._overall.append(result.overall["metrics"])

    def _read_layout(self, result: CaseValues) -> None:
        """Find the order that sorts a submission's cases by id, and check that they are the others' cases."""
        cases = result.cases()
        order = sorted(range(len(cases)), key=lambda index: cases[index].id)
        cases = [cases[index] for index in order]
        if not self._overall:
            self.cases = cases
        elif [case.id for case in cases] != [case.id for case in self.cases]:
            raise ValueError("The results cover different test cases, so they cannot be ranked together.")
        self._layout, self._order_by_id = result.layout, np.array(order, np.intp)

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
        part = _part_of(subgroup)
        included, layout = self._selection(metric, subgroup)
        if metric.aggregation == "pooled":
            return self._pooled_table(metric, subgroup, [self.cases[index] for index in included.tolist()])
        table: Table
        if metric.aggregation == "part-mean" and part is None:
            # Without any part, the name "" gives one array that has no values.
            by_part = [self._values(metric, each, included) for each in self.parts(metric) or [""]]
            table = PartMeanTable.of_parts(layout, by_part, higher_is_better=higher_is_better)
        else:
            values = self._values(metric, part, included)
            table = Table.of_cases(layout, values, higher_is_better=higher_is_better)
        if not subgroup:
            table = replace(table, means=overall)
        self._means[metric.name, subgroup] = table.means
        return table

    def means(self, metric: Metric, subgroup: str = "") -> Floats:
        """Return the `means` of `table(metric, subgroup)`, where possible without building that table."""
        if (metric.name, subgroup) in self._means:
            return self._means[metric.name, subgroup]
        if not subgroup or not metric.has_case_values or metric.aggregation == "part-mean":
            return self.table(metric, subgroup).means
        included, layout = self._selection(metric, subgroup)
        return layout.means(self._values(metric, _part_of(subgroup), included))

    def _selection(self, metric: Metric, subgroup: str) -> tuple[NDArray[np.intp], NumberedLayout]:
        """Return the indexes of a subgroup's cases, and how a metric averages them."""
        if _part_of(subgroup):
            subgroup = ""
        key = metric.grouping, metric.aggregation == "unit-mean", subgroup
        if key not in self._selections:
            grouping, _, name = subgroup.partition(":")
            included = [
                index
                for index, case in enumerate(self.cases)
                if not subgroup or case.groups.get(grouping) == name
            ]
            layout = CaseLayout.of(metric, [self.cases[index] for index in included])
            self._selections[key] = np.array(included, np.intp), NumberedLayout.of(layout)
        return self._selections[key]

    def _values(self, metric: Metric, part: str | None, included: NDArray[np.intp]) -> Floats:
        """Return a metric's values on one part or on the whole case, as submissions × included cases."""
        values = np.full((len(self._overall), len(included)), math.nan)
        if rows := self._cells.get((part, metric.source)):
            values[list(rows)] = np.array(list(rows.values())).take(included, axis=1)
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


def _part_of(subgroup: str) -> str | None:
    """Return the part that a subgroup such as "part:liver" names, or None if it names cases."""
    grouping, _, name = subgroup.partition(":")
    return name if grouping == PART else None


def _pooled_values(result: OverallScores, metric: str) -> Iterator[tuple[str, float | None]]:
    """Yield each subgroup of a Result with its value of a pooled metric. All cases are the subgroup ""."""
    yield "", result["metrics"].get(metric)
    for grouping, groups in result["groups"].items():
        if grouping != PART:
            yield from ((f"{grouping}:{name}", values.get(metric)) for name, values in groups.items())
    for part, spreads in result["parts"].items():
        yield f"{PART}:{part}", spreads.get(metric, {}).get("mean")
