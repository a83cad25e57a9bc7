"""Search and sort all of a submission's cases, before they are divided into pages.

The cases come from a Result that holds only what its reader may see. A hidden value is simply not there, so
neither the order nor the matches can depend on it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.contract import CaseResult, Metric

MAX_SEARCH_LENGTH = 200


class SortOption(NamedTuple):
    value: str
    label: str


@dataclass(frozen=True)
class CaseSelection:
    """The cases that a reader asked for, and their order.

    `sort` is "id", "metrics.NAME", "parts.NAME", or the path of a number in a case's details, such as
    "revealing.counts.missed". With a "-" in front, the highest value comes first.
    """

    search: str
    sort: str
    part_metric: Metric | None  # The metric by which "parts.NAME" sorts.

    def apply(self, cases: Sequence[CaseResult]) -> list[CaseResult]:
        """Return the matching cases in order. Those without a value go last, in their own order."""
        words = set(self.search[:MAX_SEARCH_LENGTH].casefold().split())
        found = [case for case in cases if _matches(case, words)] if words else list(cases)
        key, descending = self.sort.removeprefix("-"), self.sort.startswith("-")
        if key == "id":
            return sorted(found, key=lambda case: _natural_key(case.id), reverse=descending)
        if not key:
            return found
        sign = -1 if descending else 1

        def sort_key(case: CaseResult) -> tuple[bool, float]:
            value = self._value(case, key)
            return value is None, sign * (value or 0)

        return sorted(found, key=sort_key)

    def options(self, metrics: Sequence[Metric], parts: Sequence[str]) -> list[SortOption]:
        """List the orders that a menu offers for these per-case metrics and parts, and the present order."""
        options = [SortOption("", "As listed"), SortOption("id", "By name")]
        for metric in metrics:
            options += _both_ways(f"metrics.{metric.name}", metric.label, metric)
        if self.part_metric:
            for part in parts:
                options += _both_ways(
                    f"parts.{part}", f"{self.part_metric.label} on {part}", self.part_metric
                )
        if all(option.value != self.sort for option in options):
            options.append(SortOption(self.sort, "By the chosen column"))
        return options

    def _value(self, case: CaseResult, key: str) -> float | None:
        field, _, name = key.partition(".")
        if field == "metrics":
            return case.metrics.get(name)
        if field == "parts":
            return case.parts.get(name, {}).get(self.part_metric.name) if self.part_metric else None
        value: object = {"details": case.details, "revealing": case.revealing}.get(field)
        for step in name.split("."):
            if not isinstance(value, Mapping):
                return None
            value = value.get(step)
        return value if isinstance(value, int | float) else None


def worst_first(key: str, metric: Metric) -> str:
    """Return the order that sorts by `key` with the worst value of a metric first."""
    return key if metric.higher_is_better else f"-{key}"


def _both_ways(key: str, label: str, metric: Metric) -> Iterator[SortOption]:
    yield SortOption(worst_first(key, metric), f"{label}, worst first")
    yield SortOption(f"-{key}" if metric.higher_is_better else key, f"{label}, best first")


def _matches(case: CaseResult, words: set[str]) -> bool:
    """Return whether each word occurs in a case's name or in one of its subgroups."""
    text = " ".join([case.id, *case.groups.values()]).casefold()
    return all(word in text for word in words)


def _natural_key(name: str) -> list[tuple[int, str]]:
    """Return a key that sorts "case2" before "case10"."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if at % 2 else (0, piece)
        for at, piece in enumerate(pieces)
    ]
