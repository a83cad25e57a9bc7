"""Read teams' scores from a table, for `medalist rank`.

A *long* table has challengeR's layout, with one score in each row, in the column `value`. A *wide* table has
a column for each metric. Either may have columns for the task, the case and the region.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.tables import DataFile, Row, find_data, heading
from evaluation.ranking import spellings
from evaluation.ranking.table import Floats

REGION_COLUMNS = ("region", "part")
_TEAM = "algorithm|team|alg_name"
_CASE = "case|case_id"
_REGION = "|".join(REGION_COLUMNS)
_ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_SUMMARIES = ("total", "sum", "mean", "average", "median", "overall")
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_MAX_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class MetricScores:
    """All teams' values of one metric in one task. A name is empty if the table has no column for it."""

    task: str
    metric: str
    regions: list[str]  # The empty name stands for the case as a whole.
    cases: list[str]
    values: Floats  # Teams × regions × cases, with NaN where there is no value.
    missing: NDArray[np.bool_]  # Where a team owes a value. Any other NaN is a value that does not apply.
    subgroups: dict[str, str]  # By case, its subgroup in the grouping that was asked for.

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.task, self.metric)))


@dataclass(frozen=True)
class ScoreFile:
    """The scores of several algorithms, as read from a file."""

    name: str
    teams: list[str]
    scores: list[MetricScores]
    metrics: list[str]  # The metrics to rank on. `scores` may have more, which only break ties.
    has_cases: bool
    is_wide: bool
    notes: list[str]  # Notes about names that were spelled in several ways.


class _Key(NamedTuple):
    """The names that say what the scores in a row are of. A wide table has no metric here."""

    case: str
    algorithm: str
    task: str
    region: str
    metric: str
    subgroup: str


def read_scores(
    files: Bundle,
    *,
    metrics: Sequence[str] = (),
    further_metrics: Collection[str] = (),
    grouping: str = "",
    empty_is_missing: bool = False,
) -> ScoreFile:
    """Read an upload's table of scores. Raise IntakeError for a duplicate or ambiguous value.

    `metrics` are the metrics to rank on, and `further_metrics` are also read if the table has them.
    `grouping` names the column of the regions, or one that gives each case's subgroup. An empty cell is a
    missing value in a long table. In a wide one it does not apply, unless `empty_is_missing`.
    """
    data = find_data(files)
    required, headings = _find_header(data)
    metrics, grouping = list(dict.fromkeys(map(heading, metrics))), heading(grouping)
    is_wide = "value" not in headings or (bool(metrics) and set(metrics) <= set(headings))
    if is_wide:
        metrics = _metric_columns(data, headings, metrics, grouping)
        further = [name for name in headings if name in map(heading, further_metrics)]
        value_columns = list(dict.fromkeys([*metrics, *further]))
    else:
        value_columns = ["value"]
    subgroup_column = "" if grouping in REGION_COLUMNS else grouping
    if subgroup_column and subgroup_column not in headings:
        raise data.fault(
            f"has no column {grouping} to rank within. It has {wording.listing(filter(None, headings))}"
        )
    optional = ["task", _REGION, *([] if is_wide else ["metric"]), *filter(None, [subgroup_column])]
    rows = data.rows([*required, *value_columns], [*optional, "weight", "unit"], ())
    if not rows:
        message = f"{files.name} has no rows of scores. Add one row for each algorithm and case."
        raise IntakeError("empty", message, files.name)

    if is_wide and {"case", "weight", "unit"} <= set(headings):
        _refuse_weights_and_units(files, rows)
    used = {"case": "case", "algorithm": "algorithm", "task": "task", "subgroup": subgroup_column}
    # In a long table, such columns may be mere remarks, so they count only where they are needed.
    if is_wide or metrics or grouping in REGION_COLUMNS or _has_repeats(rows):
        used |= {"region": "region", "metric": "" if is_wide else "metric"}
    keys, notes = _row_keys(rows, used)
    has_cases = _CASE in required
    _require_complete_keys(files, rows, keys, has_cases=has_cases, subgroup_column=subgroup_column)
    if is_wide:
        _refuse_summary_rows(files, rows, keys)
    teams = sorted({key.algorithm for key in keys})
    scores = [
        _metric_scores(files, teams, metric, cells, is_wide=is_wide, empty_is_missing=empty_is_missing)
        for (_, metric), cells in _cells(files, rows, keys, value_columns, is_wide=is_wide).items()
    ]
    if not is_wide:
        metrics = _named_metrics(data, [each.metric for each in scores], metrics)
    return ScoreFile(files.name, teams, scores, metrics, has_cases, is_wide, notes)


def _find_header(data: DataFile) -> tuple[list[str], list[str]]:
    """Return the columns of teams and cases that the table has, and all its headings."""
    for columns in ([_TEAM, _CASE, "value"], [_TEAM, _CASE]):
        with suppress(IntakeError):
            return [_TEAM, _CASE], data.headings(columns)
    return [_TEAM], data.headings([_TEAM])


def _metric_columns(data: DataFile, headings: list[str], asked: list[str], grouping: str) -> list[str]:
    """Choose the columns of a wide table to rank on. A column such as `fold` must never be ranked unasked."""
    others = {*"|".join([_TEAM, _CASE, _REGION]).split("|"), "task", grouping, ""}
    candidates = [name for name in dict.fromkeys(headings) if name not in others]
    if not candidates:
        raise data.fault("has no column of scores. Add the column `value`, or one for each metric")
    if unknown := [name for name in asked if name not in candidates]:
        raise data.fault(
            f"has no metric {unknown[0]}. Its columns of scores are {wording.listing(candidates)}"
        )
    if not asked and len(candidates) > 1:
        raise data.fault(
            f"has the columns {wording.listing(candidates)}. Name each one to rank on, as in --metric "
            f"{candidates[0]}"
        )
    return asked or candidates


def _named_metrics(data: DataFile, found: list[str], asked: list[str]) -> list[str]:
    """Choose the metrics of a long table to rank on: those that were asked for, or else all."""
    by_heading = {heading(name): name for name in found}
    if unknown := [name for name in asked if name not in by_heading]:
        known = wording.listing(filter(None, by_heading.values())) or "none, for lack of a column `metric`"
        raise data.fault(f"has no metric {unknown[0]}. It has {known}")
    return [by_heading[name] for name in asked] or list(dict.fromkeys(found))


def _has_repeats(rows: list[Row]) -> bool:
    return len({(row.cells.get("case"), row.cells["algorithm"], row.cells["task"]) for row in rows}) < len(
        rows
    )


def _row_keys(rows: list[Row], columns: dict[str, str]) -> tuple[list[_Key], list[str]]:
    """Return the names in each row, with variant spellings merged, and a note on each merge.

    `columns` gives the table's column for each field of a key. The other fields stay empty.
    """
    sources = [columns.get(field, "") for field in _Key._fields]
    keys = [tuple(spellings.normalize_invisible(row.cells.get(name, "")) for name in sources) for row in rows]
    notes = []
    for place in range(len(sources)):
        keys, more = spellings.unify(keys, place)
        notes += more
    return [_Key(*key) for key in keys], notes


def _require_complete_keys(
    files: Bundle, rows: list[Row], keys: list[_Key], *, has_cases: bool, subgroup_column: str
) -> None:
    """Refuse a row that lacks a needed name, repeats another row, or gives its case another subgroup."""
    needed = {
        "algorithm": True,
        "case": has_cases,
        "task": any(key.task for key in keys),
        "metric": any(key.metric for key in keys),
        "subgroup": bool(subgroup_column),
    }
    seen = set()
    subgroups: dict[tuple[str, str], str] = {}
    for row, key in zip(rows, keys, strict=True):
        for field, is_needed in needed.items():
            if is_needed and not getattr(key, field):
                raise _row_error(files, row, f"has no {subgroup_column if field == 'subgroup' else field}")
        if has_cases and subgroups.setdefault((key.task, key.case), key.subgroup) != key.subgroup:
            other = subgroups[key.task, key.case]
            raise _row_error(
                files,
                row,
                f"gives case {key.case} the {subgroup_column} {key.subgroup}, but an earlier row {other}",
            )
        if key in seen and has_cases:
            problem = f"gives {key.algorithm}'s case {key.case} again"
            raise _row_error(
                files, row, f"{problem}. Tell such rows apart in a column `metric`, `region` or `task`"
            )
        if key in seen:
            raise _row_error(
                files, row, f"gives {key.algorithm} again. Name each row's case in a column `case`"
            )
        seen.add(key)


def _refuse_summary_rows(files: Bundle, rows: list[Row], keys: list[_Key]) -> None:
    """Refuse a row such as "Average" below the others, which would count as a further case or team."""
    for row, key in zip(rows, keys, strict=True):
        name = key.case or key.algorithm
        if name.casefold().rstrip(":") in _SUMMARIES:
            raise _row_error(
                files, row, f"is named {name}, like a summary of other rows. Remove it, or rename it"
            )


def _refuse_weights_and_units(files: Bundle, rows: list[Row]) -> None:
    """Refuse a site's export whose cases have unequal weights or belong together, which would be ignored."""
    for row in rows:
        if row.cells["weight"] != rows[0].cells["weight"] or row.cells["unit"] not in ("", row.cells["case"]):
            problem = (
                "has a case with its own weight or unit, but this command treats all cases as equal and "
                "independent. To rank them so, remove the columns `weight` and `unit`"
            )
            raise _row_error(files, row, problem)


def _cells(
    files: Bundle, rows: list[Row], keys: list[_Key], columns: list[str], *, is_wide: bool
) -> dict[tuple[str, str], dict[_Key, float]]:
    """Parse the scores, and sort them by task and metric."""
    # A comma before three digits may separate thousands, unless another value shows that commas are decimal.
    commas = [row.cells[column] for row in rows for column in columns if "," in row.cells[column]]
    decimal_commas = not all(map(_THOUSANDS.fullmatch, commas))
    cells: dict[tuple[str, str], dict[_Key, float]] = defaultdict(dict)
    for row, key in zip(rows, keys, strict=True):
        for column in columns:
            value = _parse_value(files, row, column, decimal_commas=decimal_commas)
            cells[key.task, column if is_wide else key.metric][key] = value
    return dict(sorted(cells.items(), key=lambda item: item[0][0]))


def _parse_value(files: Bundle, row: Row, column: str, *, decimal_commas: bool) -> float:
    text = row.cells[column].casefold().replace("\N{MINUS SIGN}", "-")
    if text in _ABSENT:
        return math.nan
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.inf
    if not abs(value) < 1e100:
        raise _row_error(files, row, f"has the {column} {row.cells[column][:40]}, which is no finite number")
    if "," in text and not decimal_commas:
        raise _row_error(
            files, row, f"has the {column} {text}, whose comma could mean two things. Use a point"
        )
    if decimal_commas and _THOUSANDS.fullmatch(text.replace(".", ",")) and "." in text:
        raise _row_error(
            files, row, f"has the {column} {text}, whose point may separate thousands. Write all values alike"
        )
    return value


def _metric_scores(
    files: Bundle,
    teams: list[str],
    metric: str,
    cells: dict[_Key, float],
    *,
    is_wide: bool,
    empty_is_missing: bool,
) -> MetricScores:
    # Without a column of cases, a row holds a mean over a subgroup's cases, which then stands in for them.
    subgroups = {key.case or key.subgroup: key.subgroup for key in cells}
    cases, regions = sorted(subgroups), sorted({key.region for key in cells})
    shape = (len(teams), len(regions), len(cases))
    if math.prod(shape) > _MAX_CELLS:
        message = (
            f"{files.name} has {len(teams):,} algorithms, {len(cases):,} cases and "
            f"{wording.count(len(regions), 'region')} in one task. That is too many to rank: the product of "
            f"these numbers may be at most {_MAX_CELLS:,}."
        )
        raise IntakeError("too-large", message, files.name)
    team_at, region_at, case_at = (
        {name: at for at, name in enumerate(names)} for names in (teams, regions, cases)
    )
    places = tuple(
        np.array(
            [
                (team_at[key.algorithm], region_at[key.region], case_at[key.case or key.subgroup])
                for key in cells
            ]
        ).T
    )
    values, has_row = np.full(shape, math.nan), np.zeros(shape, bool)
    values[places], has_row[places] = list(cells.values()), True
    has_value = ~np.isnan(values)
    # In a wide table, a cell that is empty for every team applies to none, even if empty cells are missing.
    is_due = has_value.any(axis=0) if is_wide else has_row.any(axis=0)
    missing = is_due & (~has_value if empty_is_missing or not is_wide else ~has_row)
    if regions[0] == "" and has_value[:, 1:].any():
        missing[:, 0] = False  # A case's own value is optional, since its regions can give it.
    takes_part = has_value.any(axis=(1, 2), keepdims=True)
    task = next(iter(cells)).task
    return MetricScores(task, metric, regions, cases, values, missing & takes_part, subgroups)


def _row_error(files: Bundle, row: Row, problem: str) -> IntakeError:
    return IntakeError("scores", f"{files.name}, {row.place}, {problem}.", files.name)
