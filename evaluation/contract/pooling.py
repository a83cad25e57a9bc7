"""The data types for pooled metrics, such as AUROC, which are functions of all cases together.

`Verifier.score` returns `Records`, and `Verifier.pool` computes the metric from a `Sample` of them. Medalist
calls that one function for the score itself, for each subgroup and part, and for each bootstrap draw.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Column = NDArray[np.float64]  # A column keeps the type that it was given, so it may hold integers too.


@dataclass(frozen=True, kw_only=True, eq=False)
class Records:
    """A table of numbers from which pooled metrics are computed. A case may have none, one or many rows.

    Records may hold the ground truth, since no participant ever sees them. The rows keep their order, so a
    metric that needs sorted scores can sort them once, here.
    """

    cases: Sequence[str]  # The id of each row's case.
    columns: Mapping[str, ArrayLike]  # Each column has a number or a boolean for each row, and no NaN.
    parts: Sequence[str] | None = None  # Each row's part, such as an organ or a column of labels.
    # The last two fields change no score. They come from the ground truth, and tell the significance tests
    # when a metric rests on fewer cases than there are, because a class is rare or a few tumours are huge.
    classes: ArrayLike | None = None  # Each row's class, as an integer or a boolean, for a metric like AUROC.
    sizes: ArrayLike | None = None  # How much each row weighs, such as the true volume for pooled Dice.


@dataclass(frozen=True, kw_only=True, eq=False)
class CaseColumns:
    """The ids, units, weights and subgroups of all cases, in place of one `CaseResult` for each.

    A kind whose metrics are all pooled can give these to keep its Results small. They mean the same as the
    fields of `CaseResult`, and must be the same for every submission.
    """

    ids: Sequence[str]
    units: Sequence[str] | None = None  # By default, each case is resampled alone.
    weights: ArrayLike | None = None  # By default, 1.
    groups: Mapping[str, Sequence[str | None]] = field(default_factory=dict)  # None is in no subgroup.


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Some rows of a submission's records, with how much each row counts in each of several draws.

    A draw is one bootstrap sample of the cases. The score itself is a single draw that has every case once.
    Use `columns`, `weights`, `cases` and the methods. The other fields are Medalist's own.
    """

    columns: Mapping[str, Column]
    case_weights: Floats  # Cases × draws: each case's weight, times how often it was drawn.
    case_of_row: Indices
    part_of_row: Indices | None = None
    part_names: Sequence[str] = ()

    @cached_property
    def weights(self) -> Floats:
        """Return how much each row counts in each draw, as rows × draws.

        That is how often its case was drawn, times the case's weight.
        """
        return self.case_weights.take(self.case_of_row, axis=0)

    @property
    def cases(self) -> Floats:
        """Return the weighted number of cases in each draw, which includes the cases without a row."""
        return _sums(np.ones(len(self.case_weights)), self.case_weights)

    def total(self, values: str | ArrayLike) -> Floats:
        """Return the weighted sum, in each draw, of a named column or of an array with a value for each row.

        For the score itself the sum is exactly rounded, so equal totals tie in any order of the rows.
        """
        by_row = np.asarray(self.columns[values] if isinstance(values, str) else values, np.float64)
        if self.case_weights.shape[1] == 1:
            return _sums(by_row, self.weights)
        by_case = np.bincount(self.case_of_row, by_row, len(self.case_weights))
        return _sums(np.asarray(by_case, np.float64), self.case_weights)

    def where(self, rows: NDArray[np.bool_] | Indices) -> "Sample":
        """Return the same draws with only some of the rows, or with the rows in another order."""
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            case_of_row=self.case_of_row[rows],
            part_of_row=None if self.part_of_row is None else self.part_of_row[rows],
        )

    def parts(self) -> dict[str, "Sample"]:
        """Return the rows of each part that has any, by the part's name."""
        if self.part_of_row is None:
            raise ValueError("These records have no parts. Give each row's part in `Records.parts`.")
        present = np.flatnonzero(np.bincount(self.part_of_row)).tolist()
        return {self.part_names[part]: self.where(self.part_of_row == part) for part in present}

    def mean_over_parts(self, of_part: Callable[["Sample"], Floats], *, skip_undefined: bool) -> Floats:
        """Compute a value for each part, and return the plain mean of those values in each draw.

        A part whose value is NaN is left out of the mean with `skip_undefined`, as an organ that is in no
        mask is for Dice. Otherwise it makes the draw undefined, as a class without positives does for AUROC.
        """
        by_part = [of_part(part) for part in self.parts().values()]
        # Sorting makes the sum the same in any order of the parts, so that equal means tie.
        values = np.sort(np.reshape(by_part, (len(by_part), self.case_weights.shape[1])), axis=0)
        counted = ~np.isnan(values) | (not skip_undefined)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.where(counted, values, 0).sum(axis=0) / counted.sum(axis=0))


def _sums(values: Floats, weights: Floats) -> Floats:
    if weights.shape[1] == 1:
        return np.array([math.fsum((values * weights[:, 0]).tolist())])
    return values @ weights
