"""Assign Lung-RADS v2022 categories to lung nodules, from their mean diameters in millimetres.

Atypical cysts and the S modifier are not covered.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

Category = Literal["0", "1", "2", "3", "4A", "4B", "4X"]
Growth = Literal["stable", "growing", "new"]
Kind = Literal[
    "solid",
    "part-solid",
    "non-solid",
    "juxtapleural",  # Solid and smooth, and oval, lentiform or triangular.
    "subsegmental airway",
    "airway",  # Segmental, or more proximal.
    "benign",  # By its calcification or fat.
]
_ORDER = get_args(Category)


@dataclass(frozen=True)
class Nodule:
    """A lung nodule's type and its mean diameter in millimetres."""

    kind: Kind
    mean: float
    solid: float = 0  # The mean diameter of the solid part, if the nodule is part-solid.


def rank(category: Category) -> int:
    """Return a Lung-RADS category's position in the order from 0 to 4X, for comparing categories."""
    return _ORDER.index(category)


def mean_diameter(long: float, short: float) -> float:
    """Return a nodule's mean diameter. Round each axis and then the mean to 0.1 mm, with halves going up."""
    return (_tenths(long) + _tenths(short) + 1) // 2 / 10


def _tenths(size: float) -> int:
    return math.floor(size * 10 + 0.5 + 1e-9)


def _has_grown(now: float, before: float) -> bool:
    return _tenths(now) - _tenths(before) > 15


def _solid_part_has_grown(now: Nodule, before: Nodule) -> bool:
    previous_size = before.solid if before.kind == "part-solid" else before.mean
    return now.kind == "part-solid" and (before.kind == "non-solid" or _has_grown(now.solid, previous_size))


def growth(now: Nodule, before: Nodule | None) -> Growth:
    """Classify a nodule as new, growing or stable since a scan up to 12 months earlier.

    Shrinking is stable.
    """
    if before is None:
        return "new"
    return "growing" if _has_grown(now.mean, before.mean) or _solid_part_has_grown(now, before) else "stable"


def _category_by_size(size: float, *limits: float) -> Category:
    """Return the Lung-RADS category for a size, given the sizes at which categories 3, 4A and 4B begin."""
    bands: tuple[Category, ...] = "2", "3", "4A", "4B"
    return bands[sum(_tenths(size) >= 10 * limit for limit in limits)]


def at_baseline(nodule: Nodule) -> Category:
    """Return the Lung-RADS category of a nodule at a first screening."""
    match nodule.kind:
        case "benign":
            return "1"
        case "subsegmental airway":
            return "2"
        case "airway":
            return "4A"
        case "non-solid":
            return _category_by_size(nodule.mean, 30)
        case "part-solid":
            return "2" if _tenths(nodule.mean) < 60 else _category_by_size(nodule.solid, 0, 6, 8)
    return "2" if _is_small_and_juxtapleural(nodule) else _category_by_size(nodule.mean, 6, 8, 15)


def _is_small_and_juxtapleural(nodule: Nodule) -> bool:
    return nodule.kind == "juxtapleural" and _tenths(nodule.mean) < 100


def _when_new(nodule: Nodule) -> Category:
    if nodule.kind == "part-solid":
        return "3" if _tenths(nodule.mean) < 60 else _category_by_size(nodule.solid, 0, 0, 4)
    if nodule.kind in ("solid", "juxtapleural") and not _is_small_and_juxtapleural(nodule):
        return _category_by_size(nodule.mean, 4, 6, 8)
    return at_baseline(nodule)


def _when_growing(now: Nodule, before: Nodule) -> Category:
    if now.kind in ("solid", "juxtapleural"):
        return _category_by_size(now.mean, 0, 0, 8)
    if _solid_part_has_grown(now, before):
        return _category_by_size(now.solid, 0, 0, 4)
    # The table has no row for a large non-solid one that grows fast, or for growth around a solid part.
    return "4B" if now.kind == "airway" else at_baseline(now)


def _when_stable(now: Nodule, before: Nodule, prior_category: Category, months: float) -> Category:
    if now.kind == "airway":
        return "4B"
    if now.kind == "non-solid":
        return "2"
    if rank(at_baseline(now)) > rank(at_baseline(before)):  # It has crossed a size threshold.
        return max(at_baseline(now), prior_category, key=rank)
    if prior_category == "3" and months >= 6:
        return "2"
    return "3" if prior_category == "4A" and months >= 3 else prior_category


def at_follow_up(
    now: Nodule, before: Nodule | None, prior_category: Category, months: float = 12
) -> Category:
    """Return the Lung-RADS category of a nodule at a follow-up screening. `before` is None if it is new.

    `prior_category` is the earlier exam's category, which caps the category that the nodule had then.
    """
    if before is None:
        return _when_new(now)
    if growth(now, before) == "growing":
        return _when_growing(now, before)
    return _when_stable(now, before, min(at_baseline(before), prior_category, key=rank), months)


def when_slowly_growing(nodule: Nodule) -> Category:
    """Return the Lung-RADS category of a nodule that grows over several exams, by at most 1.5 mm a year."""
    if nodule.kind in ("non-solid", "subsegmental airway", "benign"):
        return at_baseline(replace(nodule, mean=0))
    return "4B"


def overall(
    categories: Iterable[Category], *, incomplete: bool = False, suspicious: bool = False
) -> Category:
    """Return an exam's Lung-RADS category, which is the highest of its nodules' categories.

    `incomplete` (which includes a suspected infection) gives 0. `suspicious` is for features such as
    spiculation, and turns 3 or higher into 4X.
    """
    if incomplete:
        return "0"
    none: Category = "1"
    highest = max([none, *categories], key=rank)
    return "4X" if suspicious and rank(highest) >= rank("3") else highest
