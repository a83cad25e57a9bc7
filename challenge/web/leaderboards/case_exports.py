"""Export the per-case scores of a leaderboard's submissions, on all cases or on one subgroup."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import TypedDict, TypeVar

from pydantic_core import from_json

from challenge.domain.access import result_sizes, visibility
from challenge.domain.leaderboards.rows import Row
from challenge.domain.results import stored_results
from challenge.http import large_results
from challenge.infrastructure.csv_text import LINE_END, csv_text
from evaluation.contract import Metric, Values
from evaluation.ranking.result_tables import PART, ResultTables

T = TypeVar("T")
Cells = list[object]


class _Case(TypedDict):
    """The fields that an export includes for one case of a scored submission."""

    id: str
    unit: str
    groups: dict[str, str]
    weight: float
    metrics: Values
    parts: dict[str, Values]


class CaseExport:
    """An export of the per-case scores of every submission on a leaderboard.

    It reads and sends one submission at a time, because all of them may not fit in memory.
    """

    def __init__(self, leaderboard: visibility.Leaderboard, metrics: Sequence[Metric]) -> None:
        self._leaderboard = leaderboard
        self._metrics = metrics
        self._rows = list(leaderboard.rows)
        self._subgroup = leaderboard.rows.subgroup
        self._names = [metric.name for metric in metrics if metric.of is None]

    @property
    def size(self) -> int:
        """Estimate the total length, in characters, of the stored scores that this export reads."""
        return self._size_of_one * len(self._rows)

    def csv_chunks(self) -> Iterator[str]:
        """Yield the per-case scores as CSV text: a heading, then a line for each case and each part (such as
        an organ).

        A large leaderboard has a million lines, so the cells that repeat are formatted only once.
        """
        heading: Cells = ["team", "method", "case", "unit", "groups", "weight", "part", *self._names]
        yield csv_text([[*heading, "subgroup"] if self._subgroup else heading])
        quoted = cache(lambda text: csv_text([[text]], line_end=""))
        ending = f",{quoted(self._subgroup)}{LINE_END}" if self._subgroup else LINE_END
        names = self._names
        with_whole_cases = self._part is None

        def lines(row: Row, document: str) -> str:
            found = []
            for case in self._cases(document):
                groups = "; ".join(f"{grouping}: {name}" for grouping, name in case["groups"].items())
                about = [row.team_name or "Baseline", row.method, case["id"], case["unit"], groups]
                start = csv_text([[*about, case["weight"]]], line_end=",")
                whole = [("", case["metrics"])] if with_whole_cases else []
                for part, values in (*whole, *case["parts"].items()):
                    scores = ['""' if score is None else repr(score) for score in map(values.get, names)]
                    found.append(start + ",".join([quoted(part), *scores]) + ending)
            return "".join(found)

        yield from self._convert_each(lines)

    def json_chunks(self) -> Iterator[str]:
        """Yield the per-case scores as the text of one JSON document, one submission at a time."""

        def entry(row: Row, document: str) -> str:
            about = {"name": row.team_name, "method": row.method, "submission": str(row.submission_id)}
            return json.dumps(about | {"cases": [self._as_json(case) for case in self._cases(document)]})

        yield f'{{"format": 1, "only": {json.dumps(self._subgroup or None)}, "entries": ['
        for number, text in enumerate(self._convert_each(entry)):
            yield f", {text}" if number else text
        yield "]}"

    def table_for_challenger(self) -> Iterator[Cells]:
        """Yield the rows of a table of the ranked submissions' scores for the R package challengeR.

        Each ranking metric becomes a challengeR task. Cases that are not independent, such as those from one
        scan, are combined into one challengeR case.
        """
        ranking = [metric for metric in self._metrics if metric in self._leaderboard.rows.scheme.metrics]
        used_names: set[str] = set()

        def cells(row: Row, document: str) -> list[Cells]:
            if not row.competes:
                return []
            name = f"{row.name} {row.submission_id.hex[:8]}" if row.name in used_names else row.name
            used_names.add(name)
            sheet = ResultTables([document], self._metrics)
            found: list[Cells] = []
            for metric in ranking or self._metrics[:1]:
                table = sheet.table(metric, self._subgroup)
                task = f"{metric.name} ({self._subgroup})" if self._subgroup else metric.name
                values = zip(table.names, table.by_unit[0].tolist(), strict=True)
                found += [[task, name, unit, value] for unit, value in values if not math.isnan(value)]
            return found

        yield ["task", "alg_name", "case", "value"]
        yield from chain.from_iterable(self._convert_each(cells))

    @cached_property
    def _size_of_one(self) -> int:
        if not self._rows:
            return 0
        leaderboard = self._leaderboard
        return result_sizes.under_protocol(
            leaderboard.protocol, leaderboard.require_shown(), self._rows[0].submission_id
        )

    @property
    def _part(self) -> str | None:
        grouping, _, name = self._subgroup.partition(":")
        return name if grouping == PART else None

    def _convert_each(self, convert: Callable[[Row, str], T]) -> Iterator[T]:
        protocol, split = self._leaderboard.protocol, self._leaderboard.require_shown()
        for row in self._rows:
            with large_results.parsing_lock(self._size_of_one):
                converted = convert(row, next(stored_results.documents(protocol, split, [row.submission_id])))
            yield converted

    def _cases(self, document: str) -> Iterator[_Case]:
        """Yield a scored submission's cases that belong to the subgroup that is being exported.

        Each case keeps only those of its parts (such as organs) that the export includes.
        """
        grouping, _, name = self._subgroup.partition(":")
        only_part = self._part
        exported = set(self._names)
        for case in from_json(document)["cases"]:
            case["parts"] = {
                part: values
                for part, values in case["parts"].items()
                if only_part in (None, part) and not exported.isdisjoint(values)
            }
            if only_part is not None:
                if case["parts"]:
                    yield case | {"metrics": {}}
            elif not self._subgroup or case["groups"].get(grouping) == name:
                yield case

    def _as_json(self, case: _Case) -> dict[str, object]:
        def exported(values: Values) -> Values:
            return {name: values[name] for name in self._names if name in values}

        return {
            "id": case["id"],
            "unit": case["unit"],
            "groups": case["groups"],
            "weight": case["weight"],
            "metrics": exported(case["metrics"]),
            "parts": {name: exported(values) for name, values in case["parts"].items()},
        }
