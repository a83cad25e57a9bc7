"""Read the ground truth's table into arrays that have a row for each case, in the order of the ids."""

from dataclasses import dataclass

import numpy as np

from evaluation import wording
from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables import cells
from evaluation.classification.tables.cells import MISSING, Booleans, cell_fault, label_key
from evaluation.classification.tables.ids import split_long_ids
from evaluation.classification.task import Roles, Task
from evaluation.contract import Problem
from evaluation.contract.pooling import Floats
from evaluation.intake.columns import Columns
from evaluation.intake.text_arrays import Coded, Indices, Texts, decode, distinct, encode

_SUMMARY_ROWS = (b"total", b"sum", b"mean", b"average")
MAX_VALUES = 10_000_000  # Cases times classes.
SPLITS = [
    "public",
    "private",
    "ignored",
]  # Kaggle's words. An ignored case must be predicted, but is not scored.


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """All that is known about each case. A value that is not scored is NaN."""

    ids: Texts
    # Cases × targets: the index of the class, 0 or 1 for each finding, the numbers, or the time.
    values: Floats
    events: Booleans  # For survival, whether the event was observed.
    is_ungradable: Booleans
    weights: Floats
    patients: Coded | None
    subgroups: dict[str, Coded]  # A case in no subgroup has the name "".
    splits: Indices | None  # Indices into SPLITS.
    warnings: list[Problem]

    def rows_of(self, ids: list[str]) -> Indices:
        """Return the row of each of some distinct ids, which are sorted."""
        return np.arange(len(ids)) if len(ids) == len(self.ids) else np.searchsorted(self.ids, encode(ids))

    def take(self, rows: Indices) -> "GroundTruth":
        """Return the ground truth of some cases, given by their rows in rising order."""
        if len(rows) == len(self.ids):
            return self
        return GroundTruth(
            ids=self.ids[rows],
            values=self.values[rows],
            events=self.events[rows],
            is_ungradable=self.is_ungradable[rows],
            weights=self.weights[rows],
            patients=self.patients and Coded(self.patients.names, self.patients.codes[rows]),
            subgroups={name: Coded(each.names, each.codes[rows]) for name, each in self.subgroups.items()},
            splits=None if self.splits is None else self.splits[rows],
            warnings=self.warnings,
        )


def unscored_keys(settings: ClassificationSettings) -> frozenset[str]:
    """Return the `label_key` of each value that means unknown."""
    keys = frozenset(map(label_key, settings.unscored_labels))
    return keys | MISSING if "blank" in keys else keys


def excluded_rows(table: Columns, roles: Roles, settings: ClassificationSettings) -> Booleans:
    """Return which rows the setting `exclude` names by their id, so that their labels need not be usable."""
    ids = table.cells[roles.id]
    return np.isin(ids, encode(settings.exclude)) if settings.exclude else np.zeros(len(ids), bool)


def read_ground_truth(table: Columns, task: Task, settings: ClassificationSettings) -> GroundTruth:
    """Read every column that has a role. Raise IntakeError for the first cell that cannot be used."""
    roles = task.columns
    for column in filter(None, (roles.id, roles.patient)):
        if (is_empty := table.cells[column] == b"").any():
            raise cell_fault(table, column, is_empty, "missing-id", "names no one. Give every row its id")
    ids, case_of_row, rows, warnings = _rows_of_cases(table, task)
    first = rows[:, 0]
    excluded = excluded_rows(table, roles, settings)
    if table.cells[roles.id][-1].lower() in _SUMMARY_ROWS and not excluded[-1]:
        is_last = np.arange(len(excluded)) == len(excluded) - 1
        raise cell_fault(table, roles.id, is_last, "table", "seems to sum up the other rows. Remove that row")
    ungradable_keys = {label_key(settings.ungradable_class)} if settings.ungradable_class else set()
    is_ungradable = cells.rows_with(table, roles.labels[0], ungradable_keys)
    values = _values(table, task, settings, excluded | is_ungradable)[rows].reshape(len(ids), -1)
    events = np.zeros(len(case_of_row), bool)
    if roles.event:
        events = cells.read_labels(table, roles.event, ["0", "1"], skip=np.isnan(values[case_of_row, 0])) == 1
    weights = _weights(table, roles.weight)[first] if roles.weight else np.ones(len(ids))
    splits = _splits(table, roles.split)[first] if roles.split else None
    if splits is not None:
        weights[splits == SPLITS.index("ignored")] = 0
    weights[np.isnan(values).all(axis=1) & ~is_ungradable[first]] = 0
    patients = None
    if roles.patient:
        names, codes = distinct(table.cells[roles.patient][first])
        patients = Coded(decode(names), codes)
        if unknown := MISSING.intersection(map(str.casefold, patients.names)):
            problem = "would make one patient of all unknown ones. Give each an id of its own"
            raise cell_fault(
                table, roles.patient, cells.rows_with(table, roles.patient, unknown), "missing-id", problem
            )
    return GroundTruth(
        ids=ids,
        values=values,
        events=events[first],
        is_ungradable=is_ungradable[first],
        weights=weights,
        patients=patients,
        subgroups={name: _subgroups(table.cells[name][first]) for name in roles.subgroups},
        splits=splits,
        warnings=warnings,
    )


def _rows_of_cases(table: Columns, task: Task) -> tuple[Texts, Indices, Indices, list[Problem]]:
    """Return the sorted ids, each row's case, each case's row (or rows, in a long table), and warnings."""
    roles = task.columns
    texts, class_of_row, width = table.cells[roles.id], np.zeros(1, np.intp), 1
    if task.is_long:
        (texts, class_of_row), width = split_long_ids(table, roles.id, task.classes), len(task.classes)
    ids, case_of_row = distinct(texts)
    if len(ids) * len(task.classes) > MAX_VALUES:
        problem = (
            f"has {len(ids):,} cases and {len(task.classes)} classes, whose product is over {MAX_VALUES:,}"
        )
        raise table.fault("too-large", f"{problem}. Use fewer cases")
    cell_of_row = case_of_row * width + class_of_row
    rows = np.full(len(ids) * width, -1)
    rows[cell_of_row[::-1]] = np.arange(len(texts))[::-1]
    if (rows < 0).any():
        absent = [divmod(cell, width) for cell in np.flatnonzero(rows < 0).tolist()]
        listed = wording.listing((f"{ids[case].decode()}_{task.classes[index]}" for case, index in absent), 5)
        raise table.fault("missing-id", f"has no row for {listed}. Give every case a row for each class")
    warnings = []
    if len(rows) < len(texts):
        fix = "Give each case one row, or name the column of its id in the setting id_column"
        _require_equal(table, roles.id, roles.all, rows[cell_of_row], "repeats the id of", fix)
        repeats = cells.describe_cells(table, roles.id, rows[cell_of_row] != np.arange(len(texts)))
        message = f"{table.file} {repeats} again, with the same values. A repeated row is counted once."
        warnings.append(Problem.warning("repeated-id", message, file=table.file))
    if task.is_long:
        of_case = [name for name in roles.all if name not in (roles.id, *roles.labels)]
        fix = "Give all rows of a case the same value"
        _require_equal(table, roles.id, of_case, rows[case_of_row * width], "is of the same case as", fix)
    return ids, case_of_row, rows.reshape(-1, width), warnings


def _require_equal(
    table: Columns, id_column: str, columns: list[str], twins: Indices, relation: str, fix: str
) -> None:
    """Refuse the table if a row differs, in one of `columns`, from the row that `twins` gives for it."""
    for column in columns:
        if (differs := table.cells[column] != table.cells[column][twins]).any():
            problem = f"{relation} {table.place(int(twins[differs.argmax()]))}, with another {column}. {fix}"
            raise cell_fault(table, id_column, differs, "repeated-id", problem)


def _values(table: Columns, task: Task, settings: ClassificationSettings, left_out: Booleans) -> Floats:
    """Return the true values as rows × targets, with NaN in the rows that are `left_out`."""
    labels = task.columns.labels
    is_one_hot = task.has_one_label and len(labels) > 1
    classes = task.classes if task.has_one_label and not is_one_hot else ["0", "1"]
    columns = []
    for name in labels:
        skip = left_out | cells.rows_with(table, name, unscored_keys(settings))
        if (is_empty := (table.cells[name] == b"") & ~skip).any():
            problem = (
                "is no label. Fill it in, or leave such cells out by adding the word blank to unscored_labels"
            )
            raise cell_fault(table, name, is_empty, "missing-label", problem)
        if task.type in ("regression", "survival"):
            columns.append(cells.read_numbers(table, name, skip=skip))
        else:
            columns.append(np.where(skip, np.nan, cells.read_labels(table, name, classes, skip=skip)))
    values = np.column_stack(columns)
    if not is_one_hot:
        return values
    totals = values.sum(axis=1)
    if (is_wrong := (totals != 1) & ~np.isnan(totals)).any():
        problem = (
            f"does not have a 1 in exactly one of the columns {wording.listing(labels)}. Correct it, or set "
            "task to multi-label"
        )
        raise cell_fault(table, task.columns.id, is_wrong, "unknown-label", problem)
    return np.where(np.isnan(totals), np.nan, values.argmax(axis=1))[:, None]


def _weights(table: Columns, column: str) -> Floats:
    weights = cells.read_numbers(table, column)
    if (is_wrong := (weights != 0) & ((weights < 1e-12) | (weights > 1e12))).any():
        raise cell_fault(
            table, column, is_wrong, "weight", "is no weight. Give 0, or a number from 1e-12 to 1e12"
        )
    return weights


def _splits(table: Columns, column: str) -> Indices:
    if (is_wrong := ~cells.rows_with(table, column, SPLITS)).any():
        problem = "is neither public nor private. Correct it, or add the column to the setting ignore_columns"
        raise cell_fault(table, column, is_wrong, "splits", problem)
    return cells.read_labels(table, column, SPLITS)


def _subgroups(texts: Texts) -> Coded:
    """Name each row's subgroup. Spellings such as Male and male are one subgroup, under the commonest."""
    found, codes = distinct(texts)
    spellings = decode(found)
    keys = list(map(label_key, spellings))
    by_key = {
        keys[index]: spellings[index] for index in np.argsort(np.bincount(codes), kind="stable").tolist()
    }
    by_key |= dict.fromkeys(MISSING, "")
    names = sorted({by_key[key] for key in keys})
    places = {name: place for place, name in enumerate(names)}
    return Coded(names, np.array([places[by_key[key]] for key in keys], np.intp)[codes])
