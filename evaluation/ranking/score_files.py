"""Read per-case scores from a table in challengeR's layout: a row per algorithm, case and optional task."""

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
_MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class ScoreFile:
    """The per-case scores of several algorithms, as read from a file."""

    names: list[str]
    tasks: dict[str, Floats]  # Teams × that task's cases, with NaN for a missing value.
    notes: list[str]  # Notes about names that were spelled in several ways.


def read_scores(files: Bundle) -> ScoreFile:
    """Read an upload's table of per-case scores. Raise IntakeError for a duplicate or ambiguous value."""
    data = find_data(files)
    rows = data.rows(["algorithm|team|alg_name", "case", "value"], ["task"], ())
    if not rows:
        raise IntakeError(
            "empty",
            f"{files.name} has no rows of scores. Add one row for each algorithm and case.",
            files.name,
        )
    # A comma before three digits may separate thousands, unless another value shows that commas are decimal.
    commas = [row.cells["value"] for row in rows if "," in row.cells["value"]]
    decimal_commas = not all(map(_THOUSANDS.fullmatch, commas))
    keys, notes = _row_keys(rows)
    values: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for row, (case, name, task) in zip(rows, keys, strict=True):
        if not (name and case):
            raise _row_error(files, row, f"has no {'case' if name else 'algorithm'}")
        if (name, case) in values[task]:
            raise _row_error(
                files, row, f"gives {name}'s case {case} again. Tell metrics apart in a column `task`"
            )
        values[task][name, case] = _parse_value(files, row, decimal_commas=decimal_commas)
    if "" in values and len(values) > 1:
        raise _row_error(files, next(row for row in rows if not row.cells["task"]), "has no task")
    names = sorted({name for _, name, _ in keys})
    return ScoreFile(
        names, {task: _score_matrix(files, names, values[task]) for task in sorted(values)}, notes
    )


def _row_keys(rows: list[Row]) -> tuple[list[spellings.Key], list[str]]:
    """Return each row's case, algorithm and task, with variant spellings merged, and a note on each merge."""
    columns = ("case", "algorithm", "task")
    keys = [tuple(spellings.normalize_invisible(row.cells[column]) for column in columns) for row in rows]
    notes = []
    for place in range(len(columns)):
        keys, more = spellings.unify(keys, place)
        notes += more
    return keys, notes


def _parse_value(files: Bundle, row: Row, *, decimal_commas: bool) -> float:
    text = row.cells["value"].casefold().replace("\N{MINUS SIGN}", "-")
    if text in _ABSENT:
        return math.nan
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.inf
    if not abs(value) < 1e100:
        raise _row_error(files, row, f"has the value {row.cells['value'][:40]}, which is no finite number")
    if "," in text and not decimal_commas:
        raise _row_error(files, row, f"has the value {text}, whose comma could mean two things. Use a point")
    if decimal_commas and _THOUSANDS.fullmatch(text.replace(".", ",")) and "." in text:
        raise _row_error(
            files, row, f"has the value {text}, whose point may separate thousands. Write all values alike"
        )
    return value


def _score_matrix(files: Bundle, names: list[str], values: dict[tuple[str, str], float]) -> Floats:
    cases = sorted({case for _, case in values})
    if len(names) * len(cases) > _MAX_CELLS:
        message = f"{files.name} has {len(names):,} algorithms and {len(cases):,} cases in one task."
        raise IntakeError(
            "too-large",
            f"{message} That is too many to rank: algorithms times cases may be at most {_MAX_CELLS:,}.",
            files.name,
        )
    return np.array([[values.get((name, case), math.nan) for case in cases] for name in names])


def _row_error(files: Bundle, row: Row, problem: str) -> IntakeError:
    return IntakeError("scores", f"{files.name}, {row.place}, {problem}.", files.name)
