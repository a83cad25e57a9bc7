"""The table of one metric's values for all teams, summed per independent unit (such as a scan) for
resampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.pipeline.aggregate import CaseLayout
from evaluation.ranking.means import NumberedLayout, plain_means

Floats = NDArray[np.float64]
PART = "part"  # A subgroup is named like `part:liver`, or by its grouping, like `modality:CT`.
_SMALL_STRATUM = 5


@dataclass(frozen=True, eq=False)
class Table:
    """One metric's values for all teams and cases.

    NaN is a value that does not apply, and is in no mean. A team that has only NaN has no score.
    """

    means: Floats  # Each team's score, exactly as its Result has it.
    sums: Floats  # Weighted sums by team, stratum and unit. A team's score is the mean of its strata's means.
    weights: Floats
    higher_is_better: bool = True
    # By team and unit: the cases that were not delivered, and rank last.
    missing: NDArray[np.bool_] | None = None
    names: Sequence[str] = ()  # The names of the units.

    @classmethod
    def of_values(
        cls, values: ArrayLike, *, higher_is_better: bool = True, worst: float | None = None
    ) -> Self:
        """Build a table from an array of teams × cases.

        With `worst`, NaN is a missing case that gets that value.
        """
        matrix = np.array(values, np.float64, ndmin=2)
        missing = None if worst is None else np.isnan(matrix) & ~np.isnan(matrix).all(axis=1, keepdims=True)
        if missing is not None:
            matrix[missing] = worst
        known = ~np.isnan(matrix)
        sums = np.where(known, matrix, 0)
        means = plain_means(matrix)
        return cls(means, sums[:, None], known[:, None].astype(np.float64), higher_is_better, missing)

    @classmethod
    def of_cases(
        cls, layout: CaseLayout | NumberedLayout, values: Floats, *, higher_is_better: bool = True
    ) -> Self:
        """Build a score table from an array of teams × cases, with the cases' own weights and grouping for
        averages.
        """
        layout = NumberedLayout.of(layout)
        strata = np.zeros_like(layout.units) if layout.strata_are_units else layout.strata
        sums, weights, names = _summed_by_unit(layout, values[:, None], strata)
        if layout.strata_are_units:
            sums, weights = np.nan_to_num(_divided(sums, weights)), (weights > 0).astype(np.float64)
        return cls(layout.means(values), sums, weights, higher_is_better, names=names)

    @classmethod
    def of_sets(cls, scores: ArrayLike, *, higher_is_better: bool = True) -> Self:
        """Build a table from one score per team, for a metric such as FID that has no per-case values."""
        means = np.array(scores, np.float64)
        return cls(means, np.empty((len(means), 1, 0)), np.empty((len(means), 1, 0)), higher_is_better)

    @property
    def units(self) -> int:
        """Return the number of independent units, such as scans, that the statistics resample."""
        return int(self.sums.shape[2])

    @property
    def has_case_values(self) -> bool:
        """Return whether there is a value for each case, which medians and Wilcoxon tests need."""
        return self.units > 0

    @property
    def interval_tail(self) -> float:
        """Return the share of the bootstrap draws that a score's 95% interval leaves out at each end."""
        return 0.025

    @property
    def sign(self) -> int:
        """Return -1 if higher values of the metric are better, and 1 if lower ones are."""
        return -1 if self.higher_is_better else 1

    @cached_property
    def by_unit(self) -> Floats:
        """Return each team's mean within each unit, as teams × units.

        The cases of one unit, such as the questions about one scan, are not independent, so tests use their
        mean.
        """
        sums, weights = self.sums, self.weights
        # Each stratum gets the same total weight, as it does in the team's score.
        if sums.shape[1] > 1:
            totals = np.maximum(weights.sum(axis=2, keepdims=True), np.finfo(np.float64).tiny)
            sums, weights = sums / totals, weights / totals
        return _divided(sums.sum(axis=1), weights.sum(axis=1))

    def resampled_means(self, counts: Floats) -> Floats:
        """Compute each team's mean score in each bootstrap sample, given how often each case or scan was
        drawn.
        """
        _, strata, units = self.sums.shape
        # As a rule, all teams have values on the same cases, and so have the same weights.
        distinct = self.weights[:1] if (self.weights == self.weights[:1]).all() else self.weights
        sums, weights = (
            (each.reshape(-1, units) @ counts).reshape(len(each), strata, -1)
            for each in (self.sums, distinct)
        )
        if strata == 1:
            with np.errstate(invalid="ignore", divide="ignore"):
                return np.divide(sums[:, 0], weights[:, 0], out=sums[:, 0])
        return _divided(np.nansum(_divided(sums, weights), axis=1), (weights > 0).sum(axis=1))

    @cached_property
    def cases_by_team(self) -> NDArray[np.intp]:
        """Count, for each team, the independent units (such as scans) in which it has a score."""
        return np.asarray((self.weights > 0).any(axis=1).sum(axis=1), np.intp)

    @cached_property
    def effective_cases(self) -> Floats:
        """Return each team's effective sample size (Kish): how many equally weighted
        cases its mean is worth.
        """
        shares = np.nansum(_divided(self.weights, self.weights.sum(axis=2, keepdims=True)), axis=1)
        return _divided(shares.sum(axis=1) ** 2, (shares**2).sum(axis=1))

    def jackknife_deviations(self) -> Floats:
        """Return how far each team's mean score moves when each case or scan in turn is left out (the
        jackknife).

        Each team's row is centred and scaled so that its Euclidean norm is the standard error of the team's
        mean.
        """
        other_sums = self.sums.sum(axis=2, keepdims=True) - self.sums
        other_weights = self.weights.sum(axis=2, keepdims=True) - self.weights
        has_value = self.weights > 0
        # A stratum that consists of one unit drops out of the mean along with that unit.
        remains = has_value.sum(axis=2, keepdims=True) > has_value
        means_of_strata = np.where(remains, _divided(other_sums, other_weights), 0)
        without_unit = np.nan_to_num(_divided(means_of_strata.sum(axis=1), remains.sum(axis=1)))
        counted, cases = has_value.any(axis=1), np.maximum(self.cases_by_team, 1)[:, None]
        centre = (without_unit * counted).sum(axis=1, keepdims=True) / cases
        return np.asarray((without_unit - centre) * counted * np.sqrt((cases - 1) / cases))

    def pooled_deviations(self) -> Floats:
        """Return extra error terms for each team's mean score, which widen its interval if a subgroup has few
        cases.

        In a mean of subgroup means, a subgroup of two cases causes most of the variance, yet its two values
        are often equal. So each subgroup also gets the pooled variance of all subgroups: in full if it has up
        to five independent cases, and less the more it has.
        """
        has_value = self.weights > 0
        if has_value.shape[1] == 1:
            return np.zeros((len(self.means), 0))
        sizes = has_value.sum(axis=2)
        means_of_strata = _divided(self.sums.sum(axis=2), self.weights.sum(axis=2))
        residuals = np.nan_to_num(_divided(self.sums, self.weights) - means_of_strata[:, :, None])
        borrowed = np.where(
            sizes > 0, 1 / np.maximum(sizes, 1) * _SMALL_STRATUM / np.maximum(sizes, _SMALL_STRATUM), 0
        )
        strata = np.maximum((sizes > 0).sum(axis=1), 1)
        freedom = np.maximum(sizes - 1, 0).sum(axis=1)
        scale = np.sqrt(borrowed.sum(axis=1) / np.maximum(freedom, 1)) / strata
        return np.asarray(residuals[:, has_value.any(axis=0)] * scale[:, None])

    def of_teams(self, teams: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return a copy of this score table with only the rows of `teams`, in the order given."""
        rows = np.asarray(teams, np.intp)
        missing = None if self.missing is None else self.missing[rows]
        return replace(
            self, means=self.means[rows], sums=self.sums[rows], weights=self.weights[rows], missing=missing
        )


class PartMeanTable(Table):
    """A table whose strata are the parts of a case, such as organs, so that each case is in many strata."""

    @classmethod
    def of_parts(
        cls, layout: CaseLayout | NumberedLayout, parts: Sequence[Floats], *, higher_is_better: bool = True
    ) -> Self:
        """Build a table from one array of teams × cases for each part. Each part is averaged first."""
        layout = NumberedLayout.of(layout)
        means = plain_means(np.stack([layout.means(values) for values in parts], axis=1))
        sums, weights, names = _summed_by_unit(layout, np.stack(parts, axis=1), np.zeros_like(layout.units))
        return cls(means, sums, weights, higher_is_better, names=names)

    @cached_property
    def by_unit(self) -> Floats:
        """Return each team's plain mean over the parts of each unit, as a result page shows it for a case."""
        return _divided(self.sums.sum(axis=1), self.weights.sum(axis=1))


def _summed_by_unit(
    layout: NumberedLayout, values: Floats, strata: NDArray[np.intp]
) -> tuple[Floats, Floats, list[str]]:
    """Sum the weighted values and the weights, from teams × parts × cases to teams × strata × units.

    Each part has strata of its own. Return also the names of the units, without those that have no weight.
    """
    known = ~np.isnan(values)
    weights = known * layout.weights
    used = np.zeros(len(layout.unit_names), bool)
    used[layout.units[weights.any(axis=(0, 1))]] = True
    cases = np.flatnonzero(used[layout.units])
    teams, parts, _ = values.shape
    strata_count, units_count = int(strata.max(initial=0)) + 1, int(used.sum())
    width = strata_count * units_count
    places = strata[cases] * units_count + (np.cumsum(used) - 1)[layout.units[cases]]

    def summed(by_case: Floats) -> Floats:
        totals: NDArray[np.number]
        if np.array_equal(places, np.arange(width)):  # Each case is a unit of its own.
            totals = by_case.take(cases, axis=2)
        else:
            flat_places = (np.arange(teams * parts)[:, None] * width + places).ravel()
            totals = np.bincount(flat_places, by_case.take(cases, axis=2).ravel(), teams * parts * width)
        return totals.astype(np.float64, copy=False).reshape(teams, parts * strata_count, units_count)

    names = list(compress(layout.unit_names, used.tolist()))
    return summed(np.where(known, values, 0) * weights), summed(weights), names


def _divided(sums: Floats, weights: NDArray[np.number]) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(sums / weights, np.float64)
