"""One metric's values for teams and cases, summed by the unit that statistics resample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.pipeline.aggregate import Cells, Layout, mean_of

Floats = NDArray[np.float64]
_SMALL_STRATUM = 5


@dataclass(frozen=True, eq=False)
class Table:
    """NaN is a value that does not apply, and is in no mean. A team with no other has no score."""

    means: Floats  # By team, exactly as its Result has it.
    sums: Floats  # Of weighted values, by team, stratum and unit. A mean is that of its strata's means.
    weights: Floats
    higher_is_better: bool = True
    missing: NDArray[np.bool_] | None = None  # By team and unit: what was not delivered, and ranks last.
    names: Sequence[str] = ()  # Of the units.

    @classmethod
    def of_values(
        cls, values: ArrayLike, *, higher_is_better: bool = True, worst: float | None = None
    ) -> Self:
        """From teams × cases. With `worst`, NaN is a missing case that counts as that value."""
        given = np.array(values, np.float64, ndmin=2)
        missing = None if worst is None else np.isnan(given) & ~np.isnan(given).all(axis=1, keepdims=True)
        if missing is not None:
            given[missing] = worst
        known = ~np.isnan(given)
        sums = np.where(known, given, 0)
        means = _divided(np.array([math.fsum(row) for row in sums.tolist()]), known.sum(axis=1))
        return cls(means, sums[:, None], known[:, None].astype(np.float64), higher_is_better, missing)

    @classmethod
    def of_cases(cls, layout: Layout, values: Floats, *, higher_is_better: bool = True) -> Self:
        """From teams × cases, with the weights, units and aggregation of a Result's cases."""
        rows: list[Cells] = [
            [None if math.isnan(value) else value for value in row] for row in values.tolist()
        ]
        means = np.array([mean_of(layout, row) for row in rows], np.float64)
        counted = np.array([stratum is not None for stratum in layout.strata], bool)
        weights = np.where(np.isnan(values), 0, np.array(layout.weights, np.float64) * counted)
        units, strata = _numbered(layout.units), _numbered(layout.strata)
        if by_unit := list(layout.strata) == list(layout.units):
            strata = np.zeros_like(units)
        totals = np.zeros((2, len(values), strata.max(initial=0) + 1, units.max(initial=-1) + 1))
        places: Any = ..., strata, units
        np.add.at(totals, places, [np.nan_to_num(values) * weights, weights])
        sums, weights = totals[..., used := totals[1].any(axis=(0, 1))]
        if by_unit:
            sums, weights = np.nan_to_num(_divided(sums, weights)), (weights > 0).astype(np.float64)
        return cls(
            means, sums, weights, higher_is_better, names=list(compress(sorted(set(layout.units)), used))
        )

    @classmethod
    def of_sets(cls, scores: ArrayLike, *, higher_is_better: bool = True) -> Self:
        """For a metric such as FID, which has no value for a case."""
        means = np.array(scores, np.float64)
        return cls(means, np.empty((len(means), 1, 0)), np.empty((len(means), 1, 0)), higher_is_better)

    @property
    def units(self) -> int:
        return int(self.sums.shape[2])

    @property
    def sign(self) -> int:
        """Times a value, it gives one of which less is better."""
        return -1 if self.higher_is_better else 1

    @cached_property
    def by_unit(self) -> Floats:
        """Teams × units. The cases of one unit are not independent, so tests take their mean."""
        sums, weights = self.sums, self.weights
        if sums.shape[1] > 1:  # Each stratum weighs the same in all, as it does in the mean.
            totals = np.maximum(weights.sum(axis=2, keepdims=True), np.finfo(np.float64).tiny)
            sums, weights = sums / totals, weights / totals
        return _divided(sums.sum(axis=1), weights.sum(axis=1))

    def resampled_means(self, counts: Floats) -> Floats:
        """Teams × draws, for units × draws of how often each was drawn."""
        teams, strata, units = self.sums.shape
        sums, weights = (
            (each.reshape(-1, units) @ counts).reshape(teams, strata, -1)
            for each in (self.sums, self.weights)
        )
        if strata == 1:
            return _divided(sums[:, 0], weights[:, 0])
        return _divided(np.nansum(_divided(sums, weights), axis=1), (weights > 0).sum(axis=1))

    @cached_property
    def cases_by_team(self) -> NDArray[np.intp]:
        """Count, for each team, the units in which it has a value."""
        return np.asarray((self.weights > 0).any(axis=1).sum(axis=1), np.intp)

    @cached_property
    def effective_cases(self) -> Floats:
        """Return, for each team, the number of equally weighted units that its mean is worth (Kish)."""
        shares = np.nansum(_divided(self.weights, self.weights.sum(axis=2, keepdims=True)), axis=1)
        return _divided(shares.sum(axis=1) ** 2, (shares**2).sum(axis=1))

    def jackknife_deviations(self) -> Floats:
        """Return how far each team's mean moves when one unit is left out, as teams × units.

        They are centred and scaled so that the length of a row is the standard error of that team's mean.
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
        """Return further deviations that stand in for the variance which a small stratum cannot show.

        In a mean of subgroup means, a subgroup of two cases has most of the variance, yet its two values are
        often equal. So each stratum also gets the variance that the values have within all strata together:
        in full up to five units, and less the more it has.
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
        strata, freedom = np.maximum((sizes > 0).sum(axis=1), 1), np.maximum(sizes - 1, 0).sum(axis=1)
        scale = np.sqrt(borrowed.sum(axis=1) / np.maximum(freedom, 1)) / strata
        return np.asarray(residuals[:, has_value.any(axis=0)] * scale[:, None])

    def of_teams(self, teams: Sequence[int] | NDArray[np.intp]) -> Self:
        at = np.asarray(teams, np.intp)
        missing = None if self.missing is None else self.missing[at]
        return replace(
            self, means=self.means[at], sums=self.sums[at], weights=self.weights[at], missing=missing
        )


def _numbered(names: Sequence[str | None]) -> NDArray[np.intp]:
    """By sorted name, so that a seeded draw does not depend on the order of the cases."""
    numbers = {name: number for number, name in enumerate(sorted(set(names), key=str))}
    return np.array([numbers[name] for name in names], np.intp)


def _divided(sums: Floats, weights: NDArray[Any]) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(sums / weights, np.float64)
