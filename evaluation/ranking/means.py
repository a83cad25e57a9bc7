"""Average all teams' per-case values at once, to the same last digit as a submission's Result has them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evaluation.pipeline.aggregate import CaseLayout

Floats = NDArray[np.float64]

_MAX_SPLITTABLE = 1e280  # Splitting a larger number could overflow.


@dataclass(frozen=True, eq=False)
class NumberedLayout:
    """The cases' weights, strata and units as arrays. Strata and units are numbered by their sorted names.

    Sorting keeps a seeded bootstrap independent of the order in which test cases are listed.
    """

    weights: Floats  # 0 for a case that is in no mean.
    strata: NDArray[np.intp]
    units: NDArray[np.intp]
    unit_names: list[str]
    strata_are_units: bool

    @classmethod
    def of(cls, layout: "CaseLayout | Self") -> Self:
        if not isinstance(layout, CaseLayout):
            return layout
        counted = np.array([stratum is not None for stratum in layout.strata], bool)
        unit_names = sorted(set(layout.units))
        return cls(
            weights=np.array(layout.weights, np.float64) * counted,
            strata=_numbered(layout.strata, sorted(set(layout.strata), key=str)),
            units=_numbered(layout.units, unit_names),
            unit_names=unit_names,
            strata_are_units=list(layout.strata) == list(layout.units),
        )

    def means(self, values: Floats) -> Floats:
        """Compute each team's weighted mean in each stratum, and then the plain mean of those.

        `values` is teams × cases, with NaN where a value does not apply. A team without values gets NaN.
        """
        known = ~np.isnan(values)
        weighted, weights = np.where(known, values * self.weights, 0), known * self.weights
        by_stratum = np.full((len(values), sum(len(cases) for cases in self._strata_by_size)), math.nan)
        start = 0
        with np.errstate(invalid="ignore"):
            for cases in self._strata_by_size:
                sums, totals = (exact_sums(each.take(cases, axis=1)) for each in (weighted, weights))
                by_stratum[:, start : start + len(cases)] = sums / totals
                start += len(cases)
        return plain_means(by_stratum)

    @cached_property
    def _strata_by_size(self) -> list[NDArray[np.intp]]:
        """Return, for each size that a stratum has, the indexes of such strata's cases, as strata × cases."""
        order = np.argsort(self.strata, kind="stable")
        sizes = np.bincount(self.strata)[self.strata[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes).tolist()]


def plain_means(values: Floats) -> Floats:
    """Average along the last axis, without the NaNs. The mean of no values is NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(exact_sums(np.where(known, values, 0)) / known.sum(axis=-1))


def exact_sums(values: Floats) -> Floats:
    """Sum along the last axis with a single rounding, as `math.fsum` does.

    Each round splits off the values' leading bits, on a grid so coarse that they add up without any rounding
    (Rump, Ogita and Oishi's ExtractVector). Two rounds mostly use up all the bits.
    """
    count = values.shape[-1]
    rest = values.reshape(math.prod(values.shape[:-1]), count)
    partial_sums = []
    while largest := float(np.abs(rest).max(initial=0)):
        if not largest < _MAX_SPLITTABLE:
            partial_sums = list(rest.T)
            break
        shift = math.ldexp(1, math.frexp(largest)[1] + (count + 2).bit_length())
        leading = rest + shift
        leading -= shift
        partial_sums.append(leading.sum(axis=1))
        rest = rest - leading
    if len(partial_sums) > 2:
        sums = np.array([math.fsum(row) for row in np.transpose(partial_sums).tolist()])
    else:
        sums = sum(partial_sums, np.zeros(len(rest)))
    return sums.reshape(values.shape[:-1])


def _numbered(names: Sequence[str | None], distinct: Sequence[str | None]) -> NDArray[np.intp]:
    numbers = {name: number for number, name in enumerate(distinct)}
    return np.array([numbers[name] for name in names], np.intp)
