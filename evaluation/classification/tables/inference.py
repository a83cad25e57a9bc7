"""Work out a task's type and classes from its ground truth, or say which setting must tell them."""

from collections.abc import Sequence

import numpy as np

from evaluation import wording
from evaluation.classification.metric_catalog import DEFAULT_METRICS, DEFINITIONS, MetricName, Need, TaskType
from evaluation.classification.settings import MAX_CLASSES, ClassificationSettings
from evaluation.classification.tables import cells
from evaluation.classification.tables.cells import MISSING, NO, YES, label_key
from evaluation.classification.tables.ground_truth import excluded_rows, unscored_keys
from evaluation.classification.tables.ids import classes_in_ids
from evaluation.classification.tables.roles import key_names
from evaluation.classification.task import Roles, Task
from evaluation.contract import BadTruth, Problem
from evaluation.intake.columns import Columns
from evaluation.intake.tables import heading
from evaluation.intake.text_arrays import decode, distinct


def infer_task(table: Columns, roles: Roles, settings: ClassificationSettings) -> Task:
    """Return the task that a table and the settings describe, or raise IntakeError or BadTruth."""
    is_long = settings.task == "multi-label" and len(roles.labels) == 1
    type_: TaskType
    if roles.event:
        type_, classes = "survival", []
        if settings.task not in ("auto", "survival") or len(roles.labels) > 1:
            raise _bad_settings(
                "With event_column, the task is survival, and label_columns names only the time"
            )
    elif is_long:
        type_, classes = "multi-label", settings.classes or classes_in_ids(table.cells[roles.id])
        if len(classes) < 2:
            raise table.fault(
                "unclear-task",
                "has one column of labels, but the task is multi-label. Give each class a column of 0 and 1, "
                "or a row with an id like image_class for every case, and list them in the setting classes",
            )
    elif len(roles.labels) > 1:
        type_, classes = _type_of_columns(table, roles.labels, settings), roles.labels
    else:
        type_, classes = _task_of_column(table, roles, settings)
    task = Task(
        type=type_, metrics=_metrics(type_, settings), columns=roles, classes=classes, is_long=is_long
    )
    _check_class_settings(task, settings)
    return task


def _type_of_columns(table: Columns, labels: Sequence[str], settings: ClassificationSettings) -> TaskType:
    if settings.task in ("binary", "ordinal"):
        raise _bad_settings(
            f"A {settings.task} task has one column of labels. Name just one in label_columns"
        )
    if settings.task != "auto":
        return settings.task
    if _needs(settings) == {"numbers"}:
        return "regression"
    if not all(
        cells.rows_with(table, name, YES | NO | MISSING | unscored_keys(settings)).all() for name in labels
    ):
        problem = (
            f"has other values than 0 and 1 in the columns {wording.listing(labels)}. If they are numbers, "
            "set task to regression. If some mean unknown, list those in the setting unscored_labels"
        )
        raise table.fault("unclear-task", problem)
    classes_per_row = np.sum([cells.rows_with(table, name, YES) for name in labels], axis=0)
    return "multi-class" if (classes_per_row == 1).all() else "multi-label"


def _task_of_column(
    table: Columns, roles: Roles, settings: ClassificationSettings
) -> tuple[TaskType, list[str]]:
    [column] = roles.labels
    if settings.task == "regression":
        return "regression", [column]
    found = _labels_in(table, roles, settings)
    looks_like_a_label = label_key(column) in found or cells.is_number(label_key(column))
    if looks_like_a_label and heading(roles.id) not in key_names(settings):
        problem = (
            f"seems to have no header, since its first row has “{column}”. Add a first row such as id,label"
        )
        raise table.fault("missing-column", problem)
    labels = {label_key(name): name for name in settings.classes} or found
    has = f"has {wording.listing(labels.values(), 8) or 'no label'} in the column {column}"
    type_ = (
        _type_of_labels(table, column, has, list(labels), settings)
        if settings.task == "auto"
        else settings.task
    )
    if type_ == "regression":
        return type_, [column]
    if len(labels) < 2:
        raise table.fault("one-class", f"{has}, and so fewer than two classes. Add cases of another class")
    if len(labels) > MAX_CLASSES:
        problem = (
            f"{has}, which is more than {MAX_CLASSES} classes. Check the settings label_columns and task"
        )
        raise table.fault("too-large", problem)
    if type_ == "binary":
        if settings.task == "auto" and (in_ids := classes_in_ids(table.cells[roles.id])):
            raise table.fault(
                "unclear-task",
                f"has ids that end in {wording.listing(in_ids)}. If these are classes, with a row for each, "
                "set task to multi-label. If every row is a case, set task to binary",
            )
        return type_, _negative_and_positive(table, has, labels, settings.positive_class)
    if type_ == "ordinal" and not settings.classes:
        grades = sorted(map(int, labels)) if all(map(cells.is_whole_number, labels)) else []
        if not grades or grades[-1] - grades[0] >= MAX_CLASSES:
            raise table.fault(
                "unclear-task", f"{has}. List the grades from the lowest up in the setting classes"
            )
        return type_, [str(grade) for grade in range(grades[0], grades[-1] + 1)]
    return type_, settings.classes or list(labels.values())


def _labels_in(table: Columns, roles: Roles, settings: ClassificationSettings) -> dict[str, str]:
    """Return the scored rows' labels by their `label_key`, sorted so that their order reveals nothing."""
    names = decode(distinct(table.cells[roles.labels[0]][~excluded_rows(table, roles, settings)])[0])
    no_class = MISSING | unscored_keys(settings) | {label_key(settings.ungradable_class)}
    labels = {key: name for name in reversed(names) if (key := label_key(name)) not in no_class}
    if all(map(cells.is_whole_number, labels)):
        return {key: key for key in sorted(labels, key=int)}
    return dict(sorted(labels.items()))


def _type_of_labels(
    table: Columns, column: str, has: str, keys: Sequence[str], settings: ClassificationSettings
) -> TaskType:
    numbers = [key for key in keys if cells.is_number(key)]
    has_fractions = len(numbers) == len(keys) and not all(map(cells.is_whole_number, keys))
    has_numbers = has_fractions or (len(numbers) == len(keys) and _needs(settings) == {"numbers"})
    if has_numbers and not (settings.classes or settings.positive_class):
        return "regression"
    if len(keys) <= 2 or settings.positive_class or set(keys) <= YES | NO:
        return "binary"
    if numbers and (is_word := cells.rows_with(table, column, set(keys) - set(numbers))).any():
        problem = (
            "is not a number, unlike other labels. Correct it, or list it in the setting unscored_labels. If "
            "it is a class or a grade, set task to multi-class or ordinal"
        )
        raise cells.cell_fault(table, column, is_word, "unclear-task", problem)
    if numbers and settings.metrics and (settings.classes or _is_a_scale(keys)):
        wants_order = "kappa" in settings.metrics or "numbers" in _needs(settings)
        has_scores = _needs(settings) & {"scores", "probabilities"}
        return "ordinal" if wants_order and not has_scores else "multi-class"
    if numbers or (YES.intersection(keys) and NO.intersection(keys)):
        raise table.fault(
            "unclear-task",
            f"{has}, which could be classes, grades or numbers. Set task to multi-class, ordinal or "
            "regression. If a value means unknown, list it in the setting unscored_labels",
        )
    return "multi-class"


def _needs(settings: ClassificationSettings) -> set[Need]:
    """Return what the chosen metrics need of a submission, which tells something about the task."""
    return {DEFINITIONS[name].needs for name in settings.metrics}


def _is_a_scale(keys: Sequence[str]) -> bool:
    """Return whether whole numbers lie so close together that none looks like a code for unknown.

    Such codes are negative, like -1, or far from the other labels, like 9 or 99.
    """
    numbers = sorted(map(int, keys))
    unused = numbers[-1] - numbers[0] + 1 - len(numbers)
    return numbers[0] >= 0 and unused <= 2


def _negative_and_positive(table: Columns, has: str, labels: dict[str, str], positive: str) -> list[str]:
    classes = list(labels.values())
    if set(labels) <= YES | NO and YES.intersection(labels) and NO.intersection(labels):
        classes = [next(name for key, name in labels.items() if key in words) for words in (NO, YES)]
        positive = positive or classes[1]
    if len(classes) > 2:
        problem = (
            f"{has}, but a binary task has two classes. Correct the others, or list them in unscored_labels"
        )
        raise table.fault("unknown-label", problem)
    index = cells.class_numbers(classes).get(label_key(positive))
    if index is None:
        problem = f"{has}. Fill in the setting positive_class with the one that a high score stands for"
        raise table.fault("positive-class", problem)
    return [classes[1 - index], classes[index]]


def _metrics(type_: TaskType, settings: ClassificationSettings) -> list[MetricName]:
    suitable = [name for name, definition in DEFINITIONS.items() if type_ in definition.tasks]
    if unsuitable := [name for name in settings.metrics if name not in suitable]:
        raise _bad_settings(
            f"The task is {type_}, which has no {wording.listing(unsuitable)}. Change the setting task, or "
            f"choose metrics from {wording.listing(suitable)}"
        )
    return settings.metrics or DEFAULT_METRICS[type_]


def _check_class_settings(task: Task, settings: ClassificationSettings) -> None:
    """Refuse settings about classes that would silently have no effect, or not the one that was meant."""
    keys = set(map(label_key, task.classes))
    listed = wording.listing(task.classes)
    if min(len(keys), len(set(map(heading, task.classes)))) < len(task.classes) or "" in keys:
        raise _bad_settings(
            f"Of the classes {listed}, one is empty or two are spelt almost alike. Keep one of each"
        )
    if unknown := [name for name in settings.weight_of_class if label_key(name) not in keys]:
        raise _bad_settings(f"The setting class_weights names {unknown[0]}, but the classes are {listed}")
    if settings.classes and task.type != "binary" and set(map(label_key, settings.classes)) != keys:
        raise _bad_settings(
            f"The setting classes does not fit this {task.type} task's columns. Leave it empty"
        )
    if settings.positive_class and task.type != "binary":
        raise _bad_settings(
            f"The task is {task.type}, and only a binary task has a positive_class. Leave it empty"
        )
    if settings.kappa_weights == "linear" and task.type != "ordinal":
        raise _bad_settings(
            f"The task is {task.type}, so its kappa has no weights. Set task to ordinal, or kappa_weights to "
            "unweighted"
        )
    if settings.allow_missing_predictions and task.type != "survival":
        raise _bad_settings(
            f"The task is {task.type}, and only survival has allow_missing_predictions. Switch it off"
        )
    has_label_column = task.has_one_label and len(task.columns.labels) == 1
    if settings.ungradable_class and (not has_label_column or label_key(settings.ungradable_class) in keys):
        raise _bad_settings(
            "The setting ungradable_class needs one column of labels, and must not be in classes"
        )


def _bad_settings(message: str) -> BadTruth:
    return BadTruth(Problem.error("settings", f"{message}."))
