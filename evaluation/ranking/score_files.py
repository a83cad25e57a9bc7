"""Per-case scores from a file in challengeR's layout: a row for each algorithm, case and perhaps task."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.tables import Row, find_data
from evaluation.ranking import spellings
from evaluation.ranking.table import Floats

_ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Scores:
    names: list[str]
    tasks: dict[str, Floats]  # Teams × that task's cases, with NaN for a missing value.
    notes: list[str]  # On names that were spelled in several ways.


def read_scores(files: Bundle) -> Scores:
    data = find_data(files)
    rows = data.rows(["algorithm|team|alg_name", "case", "value"], ["task"], ())
    if not rows:
        raise IntakeError("empty", f"{files.name} has no scores.", files.name)
    # A comma before three digits may part thousands, unless another value shows that commas are decimal.
    commas = [text for row in rows if "," in (text := row.cells["value"])]
    decimal_commas = not all(map(_THOUSANDS.fullmatch, commas))
    keys, notes = _keys(rows)
    found: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for row, (case, name, task) in zip(rows, keys, strict=True):
        if not (name and case):
            raise _fault(files, row, f"has no {'case' if name else 'algorithm'}")
        if (name, case) in found[task]:
            raise _fault(
                files, row, f"gives {name}'s case {case} again. Tell metrics apart in a column `task`"
            )
        found[task][name, case] = _value(files, row, decimal_commas=decimal_commas)
    if "" in found and len(found) > 1:
        raise _fault(files, next(row for row in rows if not row.cells["task"]), "has no task")
    names = sorted({name for _, name, _ in keys})
    return Scores(names, {task: _grid(files, names, found[task]) for task in sorted(found)}, notes)


def _keys(rows: list[Row]) -> tuple[list[spellings.Key], list[str]]:
    """Return each row's case, algorithm and task, each under one spelling, and notes on what was unified."""
    columns = ("case", "algorithm", "task")
    keys = [tuple(spellings.as_it_looks(row.cells[column]) for column in columns) for row in rows]
    notes = []
    for place in range(len(columns)):
        keys, more = spellings.unify(keys, place)
        notes += more
    return keys, notes


def _value(files: Bundle, row: Row, *, decimal_commas: bool) -> float:
    text = row.cells["value"].casefold().replace("\N{MINUS SIGN}", "-")
    if text in _ABSENT:
        return math.nan
    if not _NUMBER.fullmatch(text) or not abs(value := float(text.replace(",", "."))) < 1e100:
        raise _fault(files, row, f"has the value {row.cells['value'][:40]}, which is no finite number")
    if "," in text and not decimal_commas:
        raise _fault(files, row, f"has the value {text}, whose comma could mean two things. Use a point")
    if decimal_commas and _THOUSANDS.fullmatch(text.replace(".", ",")) and "." in text:
        raise _fault(
            files, row, f"has the value {text}, whose point may part thousands. Write all values alike"
        )
    return value


def _grid(files: Bundle, names: list[str], values: dict[tuple[str, str], float]) -> Floats:
    cases = sorted({case for _, case in values})
    if len(names) * len(cases) > _MOST_CELLS:
        message = f"{files.name} has {len(names):,} algorithms and {len(cases):,} cases in one task."
        raise IntakeError("too-large", f"{message} Their product may be {_MOST_CELLS:,}.", files.name)
    return np.array([[values.get((name, case), math.nan) for case in cases] for name in names])


def _fault(files: Bundle, row: Row, words: str) -> IntakeError:
    return IntakeError("scores", f"{files.name}, {row.place}, {words}.", files.name)
