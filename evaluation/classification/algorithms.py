"""Take a row of predictions for each case from an algorithm.

Each run's table is read as an upload would be, and written again under fixed column names. So runs may differ
in their format, separator and header.
"""

import math
from collections.abc import Sequence

from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables import submissions
from evaluation.classification.task import Task
from evaluation.contract import Algorithms, Manifest, Predictions, TableRow
from evaluation.contract.pooling import Floats
from evaluation.intake import Bundle
from evaluation.intake.columns import MAX_CSV_BYTES
from evaluation.intake.tables import data_file_name, heading
from evaluation.intake.text_arrays import encode


class ClassificationAlgorithms(Algorithms[ClassificationSettings]):
    table_bytes = MAX_CSV_BYTES

    def scores_failures(self, manifest: Manifest, settings: ClassificationSettings) -> bool:
        return True

    def answer_files(self, truth: Bundle, manifest: Manifest, settings: ClassificationSettings) -> list[str]:
        return [data_file_name(truth)]

    def pick(self, outputs: Bundle, manifest: Manifest, settings: ClassificationSettings) -> Predictions:
        task = Task.of(manifest)
        answers = submissions.read_answers(outputs, encode(manifest.ids), task, settings, allow_unknown=True)
        if any(problem.severity == "error" for problem in answers.problems):
            return Predictions(problems=answers.problems)
        columns = {task.columns.id: manifest.ids}
        if answers.scores is not None:
            columns |= dict(zip(_score_columns(task), map(_as_texts, answers.scores.T), strict=True))
        if answers.labels is not None and answers.states_labels:
            columns[_label_column(task)] = [task.classes[label] for label in answers.labels[:, 0].tolist()]
        if answers.ungradable_scores is not None:
            columns[submissions.UNGRADABLE_SCORE_NAMES[0]] = _as_texts(answers.ungradable_scores[:, 0])
        if answers.ungradable_labels is not None:
            flags = answers.ungradable_labels[:, 0].tolist()
            columns[submissions.UNGRADABLE_LABEL_NAMES[0]] = list(map(str, flags))
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        return Predictions(rows=rows, problems=answers.problems)

    def join(
        self, rows: Sequence[TableRow], manifest: Manifest, settings: ClassificationSettings
    ) -> Sequence[TableRow]:
        """If only some runs gave labels, derive the others'. Then keep the columns that all rows have."""
        task = Task.of(manifest)
        label = _label_column(task)
        if task.has_one_label and any(label in row for row in rows):
            rows = [row if label in row else {**row, **_decision(row, task, settings)} for row in rows]
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        return [{name: row[name] for name in shared} for row in rows]


def _score_columns(task: Task) -> list[str]:
    if task.type == "binary":
        return [submissions.SCORE_NAMES[0]]
    if task.type == "survival" or (task.type == "regression" and not task.has_several_targets):
        return ["prediction"]
    return [f"score_{name}" for name in task.classes]


def _label_column(task: Task) -> str:
    """Choose a name for the column of labels that is not also a class, whose scores it would pass for."""
    taken = set(map(heading, [task.columns.id, *task.classes]))
    return next((name for name in ("label", "prediction", "predicted") if name not in taken), "y_pred")


def _as_texts(numbers: Floats) -> list[str]:
    return ["" if math.isnan(number) else repr(number) for number in numbers.tolist()]


def _decision(row: TableRow, task: Task, settings: ClassificationSettings) -> TableRow:
    """Return the label that a row's scores stand for, or nothing if they tie."""
    scores = [float(row[name]) for name in _score_columns(task)]
    if task.type == "binary":
        return {_label_column(task): task.classes[scores[0] > settings.threshold]}
    if scores.count(max(scores)) > 1:
        return {}
    return {_label_column(task): task.classes[scores.index(max(scores))]}
