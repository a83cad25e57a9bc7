"""Count the test cases that have the same weight in every subgroup's score.

These counts are stored with a submission's scores. They are enough to decide which subgroup scores would
reveal the scores of single cases.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from evaluation.contract import CaseResult, Metric
from evaluation.contract.pooling import Indices
from evaluation.pipeline.pooled_records import PooledRecords, Rows

_Key = tuple[frozenset[tuple[str, str]], float, str]  # The groups, weight and unit that some cases share.


@dataclass(frozen=True)
class CaseClass:
    """The groups, weight and, where it matters, unit that some cases share, and the number of those cases."""

    groups: dict[str, str]
    weight: float
    unit: str
    size: int
    # For a metric that gives each part or true class the same weight: by `source_of` that metric, how many of
    # these cases are in each such stratum. The name of a stratum that is a true class begins with CLASS.
    strata: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def example(self) -> CaseResult:
        return CaseResult(id="example", groups=self.groups, weight=self.weight, unit=self.unit)


CLASS = "class "
_MAX_EXACT_WEIGHTS = 20


def source_of(metric: Metric) -> str:
    """Return a name for the per-case scores or the records from which an overall metric is computed."""
    return f"records:{metric.source}" if metric.aggregation == "pooled" else metric.source


def count(
    cases: Sequence[CaseResult], metrics: Sequence[Metric], records: PooledRecords | None = None
) -> list[CaseClass]:
    """Divide a Result's cases into classes. If it lists no cases, divide those of its `records`."""
    by_unit = any(metric.aggregation == "unit-mean" for metric in metrics)
    keys = {
        case.id: (frozenset(case.groups.items()), case.weight, case.unit if by_unit else "") for case in cases
    }
    sizes = Counter(keys.values())
    strata: dict[_Key, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for source in {metric.source for metric in metrics if metric.aggregation == "part-mean"}:
        for case in cases:
            parts = (part for part, values in case.parts.items() if values.get(source) is not None)
            # These counts serve for all teams, so one team's false positives must not raise them.
            if isinstance(true_parts := case.revealing.get("true_parts"), list):
                parts = (str(part) for part in true_parts)
            strata[keys[case.id]][source].update(f"part {part}" for part in parts)
    if records:
        if cases:
            classes = list(sizes)
            numbers = {key: number for number, key in enumerate(classes)}
            class_of_case = np.array([numbers[keys[id_]] for id_ in records.ids], np.intp)
        else:
            classes, class_of_case = _classes_of(records)
            sizes.update(dict(zip(classes, np.bincount(class_of_case).tolist(), strict=True)))
        pooled = {source_of(metric): metric.source for metric in metrics if metric.aggregation == "pooled"}
        for source, table in pooled.items():
            for number, stratum, size in _count_strata(records.tables[table], class_of_case):
                strata[classes[number]][source][stratum] = size
    return [
        CaseClass(
            dict(key[0]), key[1], key[2], size, {name: dict(each) for name, each in strata[key].items()}
        )
        for key, size in sizes.items()
    ]


def to_json(classes: Sequence[CaseClass]) -> str:
    rows = (
        [each.groups, each.weight, each.unit, each.size, *filter(None, [each.strata])] for each in classes
    )
    return json.dumps(list(rows))


def from_json(text: str) -> list[CaseClass]:
    return [CaseClass(*row) for row in json.loads(text)]


def _classes_of(records: PooledRecords) -> tuple[list[_Key], Indices]:
    """Return the classes of the cases in some records, and the index of each case's class."""
    weights = records.weights
    if len(np.unique(weights)) > _MAX_EXACT_WEIGHTS:
        # Each case would be a class of its own. Rounding changes a weight by less than a tenth.
        weights = 2 ** (np.round(4 * np.log2(weights)) / 4)
    class_of_case = np.unique(weights, return_inverse=True)[1]
    for labels in records.groups.values():
        combined = class_of_case * (len(labels.names) + 1) + labels.codes
        class_of_case = np.unique(combined, return_inverse=True)[1]
    classes = []
    for case in np.unique(class_of_case, return_index=True)[1].tolist():
        groups = frozenset(
            (grouping, labels.names[labels.codes[case]])
            for grouping, labels in records.groups.items()
            if labels.codes[case] >= 0
        )
        classes.append((groups, float(weights[case]), ""))
    return classes, class_of_case


def _count_strata(rows: Rows, class_of_case: Indices) -> Iterator[tuple[int, str, int]]:
    """Yield a class of cases, a stratum of the records, and how many of those cases are in that stratum."""
    if rows.parts is None and rows.classes is None:
        return
    strata = rows.strata()
    counted = np.ones(len(strata), bool) if rows.sizes is None else rows.sizes > 0
    width = int(strata.max(initial=0)) + 1
    cases, strata = np.divmod(np.unique((rows.case_of_row * width + strata)[counted]), width)
    cells, sizes = np.unique(class_of_case[cases] * width + strata, return_counts=True)
    prefix = "part " if rows.classes is None else CLASS
    for cell, size in zip(cells.tolist(), sizes.tolist(), strict=True):
        yield cell // width, f"{prefix}{cell % width}", size
