"""Export the per-case scores of a leaderboard's submissions, on all cases or on one subgroup."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, TypeVar

from pydantic_core import from_json

from challenge.domain.access import result_sizes, visibility
from challenge.domain.analysis import statistics_job
from challenge.domain.leaderboards.rows import Row
from challenge.http import large_results
from challenge.web.common.spreadsheets import LINE_END, csv_text
from evaluation.contract import Metric, Values
from evaluation.ranking.result_tables import PART, Sheet

T = TypeVar("T")
Cells = list[object]


class CaseExport:
    """One submission at a time is read and sent, since all of them may not fit in memory."""

    def __init__(self, board: visibility.Leaderboard, metrics: Sequence[Metric]) -> None:
        self._board, self._metrics, self._rows = board, metrics, list(board.rows)
        self._subgroup = board.rows.subgroup
        self._names = [metric.name for metric in metrics if metric.of is None]

    @property
    def size(self) -> int:
        """Estimate the characters of all the Results that the export reads."""
        return self._size_of_one * len(self._rows)

    def csv_pieces(self) -> Iterator[str]:
        """Yield a heading, and then a line for each case and each of its parts.

        A large leaderboard has a million lines, so the cells that repeat are formatted only once.
        """
        heading: Cells = ["team", "method", "case", "unit", "groups", "weight", "part", *self._names]
        yield csv_text([[*heading, "subgroup"] if self._subgroup else heading])
        quoted = cache(lambda text: csv_text([[text]], line_end=""))
        ending = f",{quoted(self._subgroup)}{LINE_END}" if self._subgroup else LINE_END
        names, with_whole_cases = self._names, self._part is None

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

        yield from self._each(lines)

    def json_pieces(self) -> Iterator[str]:
        def entry(row: Row, document: str) -> str:
            about = {"name": row.team_name, "method": row.method, "submission": str(row.submission_id)}
            return json.dumps(about | {"cases": [self._as_json(case) for case in self._cases(document)]})

        yield f'{{"format": 1, "only": {json.dumps(self._subgroup or None)}, "entries": ['
        for number, text in enumerate(self._each(entry)):
            yield f", {text}" if number else text
        yield "]}"

    def table_for_challenger(self) -> Iterator[Cells]:
        """Yield the ranked submissions, with a task for each metric that ranks and a case for each unit."""
        ranking = [metric for metric in self._metrics if metric in self._board.rows.scheme.metrics]
        taken: set[str] = set()

        def cells(row: Row, document: str) -> list[Cells]:
            if not row.team_id:
                return []
            name = f"{row.name} {row.submission_id.hex[:8]}" if row.name in taken else row.name
            taken.add(name)
            sheet, found = Sheet([document], self._metrics), list[Cells]()
            for metric in ranking or self._metrics[:1]:
                table = sheet.table(metric, self._subgroup)
                task = f"{metric.name} ({self._subgroup})" if self._subgroup else metric.name
                values = zip(table.names, table.by_unit[0].tolist(), strict=True)
                found += [[task, name, unit, value] for unit, value in values if not math.isnan(value)]
            return found

        yield ["task", "alg_name", "case", "value"]
        yield from chain.from_iterable(self._each(cells))

    @cached_property
    def _size_of_one(self) -> int:
        if not self._rows:
            return 0
        board = self._board
        return result_sizes.under_protocol(board.protocol, board.require_shown(), self._rows[0].submission_id)

    @property
    def _part(self) -> str | None:
        grouping, _, name = self._subgroup.partition(":")
        return name if grouping == PART else None

    def _each(self, convert: Callable[[Row, str], T]) -> Iterator[T]:
        protocol, split = self._board.protocol, self._board.require_shown()
        for row in self._rows:
            with large_results.turn(self._size_of_one):
                converted = convert(
                    row, next(statistics_job.result_documents(protocol, split, [row.submission_id]))
                )
            yield converted

    def _cases(self, document: str) -> Iterator[dict[str, Any]]:
        """Yield the subgroup's cases, each with those of its parts that have an exported metric."""
        grouping, _, name = self._subgroup.partition(":")
        only_part, exported = self._part, set(self._names)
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

    def _as_json(self, case: dict[str, Any]) -> dict[str, Any]:
        def exported(values: Values) -> Values:
            return {name: values[name] for name in self._names if name in values}

        parts = {name: exported(values) for name, values in case["parts"].items()}
        about = {key: case[key] for key in ("id", "unit", "groups", "weight")}
        return about | {"metrics": exported(case["metrics"]), "parts": parts}
