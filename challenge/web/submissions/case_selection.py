"""Search and sort all of a submission's cases, before they are divided into pages.

A `CaseList` has only what its reader may see, so neither the order nor the matches can depend on a hidden
value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from challenge.domain.results.case_list import CaseList
from challenge.domain.results.sections import ValuePath
from evaluation.contract import Metric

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

    def apply(self, cases: CaseList) -> CaseList:
        """Return the matching cases in order. Those without a value go last, in their own order."""
        if words := set(self.search[:MAX_SEARCH_LENGTH].split()):
            cases = cases.matching(words)
        if path := self._sort_path():
            cases = cases.sorted_by(path, descending=self.sort.startswith("-"))
        return cases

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

    def _sort_path(self) -> ValuePath | None:
        """Return where in a case the value is that `sort` names."""
        key = self.sort.removeprefix("-")
        field, _, name = key.partition(".")
        if field == "metrics":
            return field, name
        if field == "parts":
            return (field, name, self.part_metric.name) if self.part_metric else None
        if field in ("details", "revealing"):
            return field, *name.split(".")
        return ("id",) if key == "id" else None


def worst_first(key: str, metric: Metric) -> str:
    """Return the order that sorts by `key` with the worst value of a metric first."""
    return key if metric.higher_is_better else f"-{key}"


def _both_ways(key: str, label: str, metric: Metric) -> Iterator[SortOption]:
    yield SortOption(worst_first(key, metric), f"{label}, worst first")
    yield SortOption(f"-{key}" if metric.higher_is_better else key, f"{label}, best first")
