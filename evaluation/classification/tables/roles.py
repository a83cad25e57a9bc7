"""Decide what each column of the ground truth is for, from the settings and the columns' names."""

from collections.abc import Sequence

import numpy as np

from evaluation import wording
from evaluation.classification.settings import MAX_CLASSES, ClassificationSettings
from evaluation.classification.tables.cells import MISSING, NO, YES, label_key, rows_with
from evaluation.classification.task import Roles
from evaluation.contract import Problem
from evaluation.intake.columns import LargeTable
from evaluation.intake.tables import heading
from evaluation.intake.text_arrays import decode, distinct

PATIENT_NAMES = ("patient", "patient_id", "patientid", "subject", "subject_id")
ID_NAMES = (
    *("id", "case_id", "case", "challenge_id", "row_id", "prediction_id", "image_id", "image", "image_name"),
    *("filename", "file_name", "file", "path", "slide_id", "sample_id", "scan_id", "study_id", "study"),
)
LABEL_NAMES = ("label", "labels", "target", "class", "y_true", "truth", "ground_truth", "diagnosis")
# Only these become subgroups unasked. Any other column might give labels away, as a Gleason score does.
_SUBGROUP_NAMES = (
    *("site", "centre", "center", "hospital", "institution", "data_provider", "country", "scanner"),
    *("vendor", "manufacturer", "device", "modality", "sex", "gender", "age_group"),
)
_TIME_NAMES = ("time", "duration", "survival_time", "time_to_event", "days", "months")
_REMARK_NAMES = ("remark", "remarks", "note", "notes", "comment", "comments")
_ROW_NUMBERS = ("index", "unnamed:_0")  # pandas adds these.


def key_names(settings: ClassificationSettings) -> list[str]:
    """Return the names of columns by which the ground truth's header can be recognized."""
    if settings.id_column:
        return [heading(settings.id_column)]
    return [*ID_NAMES, *PATIENT_NAMES, *LABEL_NAMES, *map(heading, settings.label_columns)]


def choose_roles(table: LargeTable, settings: ClassificationSettings) -> tuple[Roles, list[Problem]]:
    """Return the role of each column, with a warning if some have none. Raise IntakeError if unclear."""
    ignored = set(map(heading, settings.ignore_columns))
    free = {key: name for key, name in table.names.items() if key not in ignored}

    def named(setting: str, *names: str) -> list[str]:
        for name in filter(None, names):
            if heading(name) not in table.names:
                problem = f"has no column {name}, which the setting {setting} names. Its columns are"
                raise table.fault("missing-column", f"{problem} {wording.listing(table.names.values())}")
            if free.pop(heading(name), None) is None:
                raise table.fault(
                    "columns", f"has the column {name} in {setting} and in another setting. Keep one"
                )
        return [table.names[heading(name)] for name in names if name]

    def usual(names: Sequence[str]) -> list[str]:
        return [free.pop(name) for name in [name for name in names if name in free][:1]]

    labels = named("label_columns", *settings.label_columns)
    subgroups = named("subgroup_columns", *settings.subgroup_columns)
    id_, event, patient, weight, split = (
        named(setting, getattr(settings, setting))
        for setting in ("id_column", "event_column", "patient_column", "weight_column", "split_column")
    )
    id_ = (
        id_
        or usual(ID_NAMES)
        or usual(_first_as_id(free))
        or usual(PATIENT_NAMES)
        or usual(["index"])
        or patient
    )
    if not id_:
        raise table.fault(
            "missing-column", "has no column of ids. Name it id, or fill in the setting id_column"
        )
    patient = patient or usual(PATIENT_NAMES)
    weight = weight or usual(["sample_weight", "score_weight"])
    split = split or usual(["split", "usage"])
    if settings.task == "survival" or (
        settings.task == "auto" and (event or _is_survival(table, free, labels, settings))
    ):
        event, labels = event or usual(["event"]), labels or usual(_TIME_NAMES)
        if not event:
            problem = "has no column event. Name the column that is 1 for an observed event in event_column"
            raise table.fault("missing-column", problem)
    for name in _ROW_NUMBERS:
        free.pop(name, None)
    others = [name for key, name in free.items() if key not in (*_SUBGROUP_NAMES, *_REMARK_NAMES)]
    labels = labels or _choose_labels(table, id_[0], others or list(free.values()), settings)
    unused = [name for name in free.values() if name not in labels]
    subgroups = subgroups or [name for name in unused if heading(name) in _SUBGROUP_NAMES]
    roles = Roles(
        id=id_[0],
        labels=labels,
        event="".join(event),
        patient="" if patient == id_ else "".join(patient),
        weight="".join(weight),
        split="".join(split),
        subgroups=subgroups,
    )
    return roles, _unused_warnings(table, [name for name in unused if name not in subgroups])


def _is_survival(
    table: LargeTable, free: dict[str, str], labels: list[str], settings: ClassificationSettings
) -> bool:
    """Return whether a column `event` stands beside one of times. Raise IntakeError if that is unclear."""
    if "event" not in free:
        return False
    if "c_index" in settings.metrics:
        return True
    if not set(map(heading, labels or free)).isdisjoint(_TIME_NAMES):
        return bool(labels) or free.keys().isdisjoint(LABEL_NAMES)
    if labels:
        problem = (
            f"has a column event. If {labels[0]} is the time to it, set task to survival. Else set another "
            "task"
        )
        raise table.fault("unclear-task", problem)
    return False


def _first_as_id(free: dict[str, str]) -> list[str]:
    """Return the first column, unless its name says that it has another role."""
    first = [key for key in free if key not in _ROW_NUMBERS][:1]
    taken = (*PATIENT_NAMES, *LABEL_NAMES, *_SUBGROUP_NAMES, *_TIME_NAMES, "event", "split", "usage")
    return [key for key in first if key not in taken]


def _choose_labels(
    table: LargeTable, id_column: str, candidates: list[str], settings: ClassificationSettings
) -> list[str]:
    """Choose the columns that teams predict, among those that have no other role."""
    if not candidates:
        problem = f"has no column of labels beside {wording.listing(table.names.values())}. Add one"
        raise table.fault("missing-column", problem)
    by_name = [name for name in candidates if heading(name) in LABEL_NAMES]
    if len(by_name) == 1 or len(candidates) == 1:
        return by_name or candidates
    by_heading = {heading(name): name for name in candidates}
    if (
        settings.task == "multi-label"
        and settings.classes
        and set(map(heading, settings.classes)) <= set(by_heading)
    ):
        return [by_heading[heading(name)] for name in settings.classes]
    if settings.task in ("auto", "multi-class", "multi-label") and len(candidates) <= MAX_CLASSES:
        columns = table.read([id_column, *candidates])
        allowed = YES | NO | MISSING | set(map(label_key, settings.unscored_labels))
        values = (decode(distinct(columns.cells[name])[0]) for name in candidates)
        if all(label_key(value) in allowed for column in values for value in column):
            classes_per_row = np.sum([rows_with(columns, name, YES) for name in candidates], axis=0)
            if settings.task != "auto" or (classes_per_row == 1).all():
                return candidates
    raise table.fault(
        "unclear-labels",
        f"has the columns {wording.listing(candidates)}, and it is unclear which of them teams predict. Name "
        "those in the setting label_columns, and any subgroups in subgroup_columns",
    )


def _unused_warnings(table: LargeTable, unused: list[str]) -> list[Problem]:
    if not unused:
        return []
    message = (
        f"These columns of {table.name} are not used: {wording.listing(unused)}. To use one, name it in a "
        "setting such as label_columns, subgroup_columns, patient_column or weight_column."
    )
    return [Problem.warning("unused-columns", message, file=table.name)]
