"""Search, sort and page through a stored Result's cases, and read only those that are shown."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import NDArray

from challenge.domain.results import sections
from challenge.domain.results.sections import ScoreColumn, ValuePath
from challenge.domain.results.stored_results import StoredResult
from evaluation.contract import CaseResult

Floats = NDArray[np.float64]
Positions = NDArray[np.int32]  # The places of some cases in the Result's list.

_CASES_PER_READ = 256


class CaseList(Sequence[CaseResult]):
    """Some of a Result's cases in some order, as one reader may see them.

    `limit` is the visibility rule: it copies a case without what the reader may not see. Every case passes
    through it, and a column counts as absent unless its values would pass. So neither an order nor a match
    can depend on a hidden value.
    """

    def __init__(
        self,
        stored: StoredResult,
        limit: Callable[[CaseResult], CaseResult],
        positions: Positions | None = None,
    ) -> None:
        self._stored = stored
        self._limit = limit
        self._chosen = positions  # None stands for all cases, as they are listed.

    def __len__(self) -> int:
        return self._stored.catalog.count if self._chosen is None else len(self._chosen)

    @overload
    def __getitem__(self, index: int) -> CaseResult: ...

    @overload
    def __getitem__(self, index: slice) -> list[CaseResult]: ...

    def __getitem__(self, index: int | slice) -> CaseResult | list[CaseResult]:
        places = range(len(self))[index]
        return self.at([places])[0] if isinstance(places, int) else self.at(list(places))

    def at(self, places: list[int]) -> list[CaseResult]:
        """Read the cases at some places of this list, with one query."""
        return self._read(places if self._chosen is None else self._chosen[places].tolist())

    def __iter__(self) -> Iterator[CaseResult]:
        for start in range(0, len(self), _CASES_PER_READ):
            yield from self[start : start + _CASES_PER_READ]

    @cached_property
    def score_columns(self) -> list[ScoreColumn]:
        """List the metrics that any of the Result's cases has, whole or on a part, with their ranges."""
        return [column for column in self._stored.catalog.scores if self._shows(column.path)]

    @property
    def parts(self) -> list[str]:
        """List the parts that any of the Result's cases has."""
        return self._stored.catalog.parts

    @property
    def reveals(self) -> bool:
        """Return whether any of the Result's cases shows `revealing` details."""
        return self._stored.catalog.reveals and self._shows(("revealing", "anything"))

    def column(self, path: ValuePath) -> Floats:
        """Return each case's value at a path: NaN if it has none, and infinity if that is not a number."""
        catalog = self._stored.catalog
        if self._shows(path):
            if place := catalog.place_of(path):
                section, before = place
                content, offset = self._stored.content(section), before * catalog.count * 8
                values = np.frombuffer(content, sections.FLOAT, catalog.count, offset)
                return values if self._chosen is None else values[self._chosen]
            if path[0] in sections.DETAIL_FIELDS and not catalog.has_all_details:
                return np.array([sections.as_number(_value_at(case, path)) for case in self], np.float64)
        return np.broadcast_to(math.nan, len(self))

    def where(self, mask: NDArray[np.bool_]) -> "CaseList":
        """Keep the cases for which `mask` is true."""
        return CaseList(self._stored, self._limit, self._positions()[mask])

    def has_value(self, path: ValuePath) -> NDArray[np.bool_]:
        """Return whether each case has a value at a path, be it a number or not."""
        return ~np.isnan(self.column(path))

    def matching(self, words: Collection[str]) -> "CaseList":
        """Keep the cases whose name or subgroups contain each of some words, in any case."""
        wanted = [word.casefold().encode() for word in words]
        step = sections.SEARCH_LINES_PER_SECTION
        matches = np.zeros(self._stored.catalog.count, bool)
        names = [
            sections.name_of(sections.SEARCH, number) for number in range(math.ceil(len(matches) / step))
        ]
        for number, text in enumerate(self._stored.contents(names)):
            if all(word in text for word in wanted):
                lines = np.array(text.split(b"\n")[:-1])
                found = [np.strings.find(lines, word) >= 0 for word in wanted]
                matches[number * step : (number + 1) * step] = np.all(found, axis=0)
        return self.where(matches if self._chosen is None else matches[self._chosen])

    def sorted_by(self, path: ValuePath, *, descending: bool = False) -> "CaseList":
        """Sort the cases by the number at a path. Those without one go last, and ties keep their order."""
        keys = self.column(path) * (-1 if descending else 1)
        keys[~np.isfinite(keys)] = math.inf
        order = np.argsort(keys, kind="stable")
        del keys
        positions = order.astype(np.int32) if self._chosen is None else self._chosen[order]
        return CaseList(self._stored, self._limit, positions)

    def _positions(self) -> Positions:
        return np.arange(len(self), dtype=np.int32) if self._chosen is None else self._chosen

    def _shows(self, path: ValuePath) -> bool:
        """Return whether the visibility rule would leave a value at this path in a case."""
        if path in (sections.ID, sections.WEIGHT):
            return True
        steps = {"metrics": 2, "parts": 3}.get(path[0])
        if len(path) != steps and (path[0] not in sections.DETAIL_FIELDS or len(path) < 2):
            return False
        example: object = 1.0
        for step in reversed(path[1:]):
            example = {step: example}
        case = CaseResult(id="example").model_copy(update={path[0]: example})
        return _value_at(self._limit(case), path) is not None

    def _read(self, positions: Sequence[int]) -> list[CaseResult]:
        by_section = defaultdict(list)
        for position in positions:
            by_section[sections.name_of(sections.CASES, position // sections.CASES_PER_SECTION)].append(
                position
            )
        cases = {}
        for content, in_section in zip(
            self._stored.contents(list(by_section)), by_section.values(), strict=True
        ):
            lines = content.split(b"\n")
            for position in in_section:
                line = lines[position % sections.CASES_PER_SECTION]
                cases[position] = self._limit(CaseResult.model_validate_json(line))
        return [cases[position] for position in positions]


def _value_at(case: CaseResult, path: ValuePath) -> object:
    value = getattr(case, path[0])
    for step in path[1:]:
        value = value.get(step) if isinstance(value, Mapping) else None
    return value
