"""Hold one submission's per-case scores as arrays, which are read much faster than the JSON of its Result."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from evaluation.contract import CaseResult, Values

ScoreKey = tuple[str | None, str]  # A part, or None for the whole case, and the name of a metric.


class StoredCase(TypedDict):
    """The JSON of a submission's scores for one test case, reduced to the fields that ranking needs."""

    id: str
    unit: str
    groups: dict[str, str]
    weight: float
    metrics: Values
    parts: dict[str, Values]


class OverallScores(TypedDict):
    """The JSON of a submission's scores over all cases, by subgroup and by part."""

    metrics: Values
    groups: dict[str, dict[str, Values]]
    parts: dict[str, dict[str, Values]]


@dataclass(frozen=True, eq=False)
class CaseValues:
    """All that ranking needs of one Result. The cases are in the order in which the Result lists them."""

    overall: OverallScores
    # JSON with each case's id, unit, groups and weight. It is the same for all submissions as a rule, so
    # comparing these bytes saves parsing them.
    layout: bytes
    keys: Sequence[ScoreKey]  # In the order in which they first occur among the cases, sorted by id.
    values: NDArray[np.float64]  # Keys × cases. NaN where a case has no value.

    @classmethod
    def from_json(cls, document: str) -> Self:
        """Read a Result's JSON."""
        result = from_json(document)
        return cls.of(result, result.pop("cases"))

    @classmethod
    def of(cls, overall: OverallScores, cases: Sequence[StoredCase]) -> Self:
        rows: dict[ScoreKey, list[float | None]] = defaultdict(lambda: [math.nan] * len(cases))
        for index, case in sorted(enumerate(cases), key=lambda pair: pair[1]["id"]):
            for part, values in ((None, case["metrics"]), *case["parts"].items()):
                for name, value in values.items():
                    rows[part, name][index] = value
        layout = to_json([(case["id"], case["unit"], case["groups"], case["weight"]) for case in cases])
        matrix = np.array(list(rows.values()), np.float64).reshape(len(rows), len(cases))
        return cls(overall, layout, list(rows), matrix)

    def cases(self) -> list[CaseResult]:
        """List the cases, without their scores."""
        # Pydantic takes several times as long if it has to copy the empty defaults.
        return [
            CaseResult(
                id=id_,
                unit=unit,
                groups=groups,
                weight=weight,
                metrics={},
                parts={},
                details={},
                revealing={},
            )
            for id_, unit, groups, weight in from_json(self.layout)
        ]
