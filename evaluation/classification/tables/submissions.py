"""Read a submission's table into arrays that have a row for each case. It needs no ground truth."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from evaluation import wording
from evaluation.classification.metric_catalog import MetricName
from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables import cells
from evaluation.classification.tables.ids import long_ids, match_rows
from evaluation.classification.task import Task
from evaluation.contract import Problem
from evaluation.contract.pooling import Floats
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.columns import Columns, LargeTable
from evaluation.intake.tables import heading
from evaluation.intake.text_arrays import Indices, Texts, decode, distinct, encode

# The first name of each list is the one in the sample. The long ones are those of AIROGS's four answers.
SCORE_NAMES = ("score", "probability", "prob", "y_score", "multiple_referable_glaucoma_likelihoods")
UNGRADABLE_SCORE_NAMES = ("ungradable_score", "multiple_referable_ungradability_scores")
UNGRADABLE_LABEL_NAMES = ("ungradable", "multiple_referable_ungradability_binary_decisions")
_PREDICTION_NAMES = ("prediction", "pred", "predicted", "y_pred", "label", "class", "target")
_OTHER_SCORE_NAMES = ("proba", "y_prob", "y_proba", "pred_prob", "pred_proba", "predicted_probability")
_LIKE_A_PREDICTION = re.compile(r"(^|_)(pred|prob|score|logit|estimate)")


@dataclass(frozen=True, eq=False)
class Answers:
    """A submission's predictions, as cases × classes or cases × 1. What it does not give is None."""

    # Also the numbers of regression, and the risks of survival (NaN if missing).
    scores: Floats | None = None
    labels: Indices | None = None  # An index into the classes, or one past the last for a tie.
    are_probabilities: bool = False
    ungradable_scores: Floats | None = None
    ungradable_labels: Indices | None = None
    problems: list[Problem] = field(default_factory=list)
    states_labels: bool = False  # Whether the labels were submitted, and not derived from the scores.
    failed: cells.Booleans | None = None  # The cases on which an algorithm failed, if there are any.


def required_metrics(task: Task, settings: ClassificationSettings) -> list[MetricName]:
    """Return the metrics without which a submission is invalid. Any other may be left empty."""
    rules = settings.preset_ranking
    return [name for name in task.metrics if name in rules.metrics] if rules else task.metrics[:1]


def read_answers(
    submission: Bundle,
    ids: Texts,
    task: Task,
    settings: ClassificationSettings,
    *,
    allow_unknown: bool = False,
) -> Answers:
    """Read the predictions for the cases `ids`. Any error in the result's `problems` makes them unusable.

    With `allow_unknown`, the rows of other cases are ignored.
    """
    try:
        id_names = [heading(task.columns.id), "id", "case_id", "case"]
        table = LargeTable(submission, id_names)
        in_one_word = {key.replace("_", ""): name for key, name in table.names.items()}
        found = (table.names.get(name) or in_one_word.get(name.replace("_", "")) for name in id_names)
        id_column = next(filter(None, found), None)
        if id_column is None:
            raise _missing_column(table, task.columns.id)
        chosen = _choose_columns(table, id_column, task, settings)
        columns = table.read([id_column, *chosen.all])
        is_long = task.is_long and len(chosen.scores) == 1
        unscored = settings.exclude
        if is_long:
            ids, unscored = long_ids(ids, task.classes), decode(long_ids(encode(unscored), task.classes))
        rows, problems = match_rows(
            columns,
            id_column,
            ids,
            unscored=unscored,
            allow_missing=settings.allow_missing_predictions,
            allow_unknown=allow_unknown,
        )
        if problems:
            return Answers(problems=problems)
        reader = _Reader(columns, rows.reshape(-1, len(task.classes) if is_long else 1), task, settings)
        reader.refuse_unread_predictions([name for name in table.names.values() if name != id_column], chosen)
        return reader.answers(chosen)
    except IntakeError as error:
        return Answers(problems=[Problem.unreadable(error)])


@dataclass(frozen=True)
class _Chosen:
    """The columns of a submission that are read. Those that it lacks are empty."""

    scores: Sequence[str] = ()
    prediction: str = ""  # It has labels. In a binary task without `scores`, it may have scores instead.
    ungradable_score: str = ""
    ungradable_label: str = ""

    @property
    def all(self) -> list[str]:
        return [
            name
            for name in (*self.scores, self.prediction, self.ungradable_score, self.ungradable_label)
            if name
        ]


def _choose_columns(
    table: LargeTable, id_column: str, task: Task, settings: ClassificationSettings
) -> _Chosen:
    free = {key: name for key, name in table.names.items() if name != id_column}

    def take(*names: str, required: bool = False) -> str:
        found = [free.pop(key) for key in dict.fromkeys(map(heading, names)) if key in free]
        if len(found) > 1:
            problem = (
                f"has the columns {wording.listing(found)}, and either could be the prediction. Keep one"
            )
            raise table.fault("columns", problem)
        if required and not found:
            raise _missing_column(table, names[0])
        return "".join(found)

    label = task.columns.labels[0] if len(task.columns.labels) == 1 else "label"
    if task.type == "survival":
        is_risk = settings.survival_prediction == "risk"
        names = ("risk", "risk_score", "score") if is_risk else ("time", label)
        return _Chosen([take(*names, "prediction", required=True)])
    if task.type == "regression" and not task.has_several_targets:
        return _Chosen([take(label, *_PREDICTION_NAMES, required=True)])
    if task.type == "ordinal":
        chosen = _Chosen(prediction=take(label, "grade", *_PREDICTION_NAMES, required=True))
    elif task.type == "binary":
        positive = [task.classes[1]] if heading(task.classes[1]) != heading(label) else []
        score = take(*SCORE_NAMES, *positive) or take(*_OTHER_SCORE_NAMES, *_score_names_of(task.classes[1]))
        chosen = _Chosen([score] if score else [], take(label, *_PREDICTION_NAMES))
        if not chosen.all:
            raise _missing_column(table, SCORE_NAMES[0])
    else:
        by_class = {name: take(name, *_score_names_of(name)) for name in task.classes}
        absent = [name for name, column in by_class.items() if not column]
        if task.is_long and len(absent) == len(by_class):
            return _Chosen([take(label, *SCORE_NAMES, *_PREDICTION_NAMES, required=True)])
        prediction = take(label, *_PREDICTION_NAMES) if task.type == "multi-class" else ""
        if absent and not (prediction and len(absent) == len(by_class)):
            raise _missing_column(table, *absent)
        chosen = _Chosen([] if absent else list(by_class.values()), prediction)
    if task.metrics_needing("ungradable scores"):
        chosen = replace(chosen, ungradable_score=take(*UNGRADABLE_SCORE_NAMES, required=True))
    if task.metrics_needing("ungradable labels"):
        chosen = replace(chosen, ungradable_label=take(*UNGRADABLE_LABEL_NAMES, required=True))
    return chosen


def _score_names_of(class_name: str) -> list[str]:
    return [f"score_{class_name}", f"prob_{class_name}"]


def _missing_column(table: LargeTable, *names: str) -> IntakeError:
    has = wording.listing((name[:40] for name in table.names.values()), 10) or "none"
    return table.fault(
        "missing-column",
        f"has no column {wording.listing(names)}. Its columns are: {has}. Use the header of the sample "
        "submission",
    )


@dataclass
class _Reader:
    """Reads the chosen columns of a submission, and collects what is wrong with them."""

    table: Columns
    rows: Indices  # Each case's row, or its row for each class in a long table.
    task: Task
    settings: ClassificationSettings
    problems: list[Problem] = field(default_factory=list)

    def refuse_unread_predictions(self, names: Sequence[str], chosen: _Chosen) -> None:
        """Refuse columns that may be copied from the ground truth, if predictions seem to lie beside them."""
        unread = [
            name for name in names if name not in chosen.all and _LIKE_A_PREDICTION.search(heading(name))
        ]
        if unread and set(map(heading, chosen.all)) <= set(map(heading, self.task.columns.labels)):
            problem = (
                f"has {wording.listing(chosen.all)} and "
                f"{wording.listing((name[:40] for name in unread), 5)}, and either could be the prediction. "
                "Keep only your predictions, under the header of the sample submission"
            )
            self._report("error", "unread-columns", problem)

    def answers(self, chosen: _Chosen) -> Answers:
        if self.settings.allow_missing_predictions:
            return Answers(self._numbers_or_missing(chosen.scores[0]), problems=self.problems)
        if self.task.type in ("regression", "survival"):
            numbers = self._numbers(chosen.scores, are_scores=self.task.type == "survival")
            return Answers(numbers, problems=self.problems)
        if self.task.type == "binary" and not chosen.scores and self._has_scores(chosen.prediction):
            chosen = replace(chosen, scores=[chosen.prediction], prediction="")
        scores = self._numbers(chosen.scores) if chosen.scores else None
        labels = self._labels(chosen.prediction, self.task.classes) if chosen.prediction else None
        if scores is not None and labels is not None:
            self._warn_if_unrelated(chosen.prediction, scores, labels)
        if scores is None and labels is not None and self.task.type == "binary":
            scores = labels.astype(np.float64)
            if needing := self.task.metrics_needing("scores", "probabilities"):
                problem = (
                    f"has labels only, which count as the scores 0 and 1. For {needing[0]}, add a column "
                    "score"
                )
                self._report("warning", "labels-only", problem)
        are_probabilities = scores is not None and bool(((scores >= 0) & (scores <= 1)).all())
        if scores is None:
            problem = f"has labels, but no column of scores for each of {wording.listing(self.task.classes)}"
            self._leave_out(
                self.task.metrics_needing("scores", "probabilities"), "labels-only", problem, "Add them"
            )
        else:
            if labels is None:
                labels = self._decisions(scores, are_probabilities)
            if not are_probabilities:
                self._leave_out_for_range(chosen.scores, scores, has_labels=labels is not None)
        return Answers(
            scores,
            labels,
            are_probabilities,
            self._numbers([chosen.ungradable_score]) if chosen.ungradable_score else None,
            self._labels(chosen.ungradable_label, ["0", "1"]) if chosen.ungradable_label else None,
            self.problems,
            states_labels=bool(chosen.prediction),
        )

    def _unused_rows(self) -> cells.Booleans | None:
        """Return the rows of excluded cases, which may hold anything."""
        is_unused = np.ones(len(next(iter(self.table.cells.values()))), bool)
        if len(is_unused) == self.rows.size:
            return None
        is_unused[self.rows] = False
        return is_unused

    def _numbers(self, columns: Sequence[str], *, are_scores: bool = True) -> Floats:
        skip = self._unused_rows()
        return np.hstack(
            [
                cells.read_numbers(self.table, name, scores=are_scores, skip=skip)[self.rows]
                for name in columns
            ]
        )

    def _numbers_or_missing(self, column: str) -> Floats:
        """Read a column in which a case may have no row, an empty cell or a word such as NaN."""
        is_used = np.zeros(len(self.table.cells[column]), bool)
        is_used[self.rows[self.rows >= 0]] = True
        is_used &= ~cells.rows_with(self.table, column, cells.MISSING)
        if not is_used.any():
            raise self.table.fault("empty", f"has no prediction in the column {column}. Fill it in")
        numbers = cells.read_numbers(self.table, column, scores=True, skip=~is_used)
        if missing := len(self.rows) - int(is_used.sum()):
            problem = (
                f"has no prediction for {wording.count(missing, 'case')}. Each pair with such a case counts "
                "one half in the C-index"
            )
            self._report("warning", "missing-prediction", problem)
        return np.where(self.rows >= 0, numbers[self.rows], np.nan)

    def _warn_if_unrelated(self, column: str, scores: Floats, labels: Indices) -> None:
        """Warn of labels that do not follow from the scores, as when they are left over from another file."""
        if self.task.type == "binary":
            positives, negatives = scores[labels == 1], scores[labels == 0]
            if len(positives) and len(negatives):
                follow = positives.min() >= negatives.max()
            else:
                follow = ((scores > self.settings.threshold) == labels).all()
        else:
            follow = (np.take_along_axis(scores, labels, axis=1)[:, 0] == scores.max(axis=1)).all()
        if not follow and (metrics := self.task.metrics_needing("labels")):
            problem = (
                f"has labels in the column {column} that do not follow from its scores. These labels were "
                f"used for {wording.listing(metrics)}. If they are not your predictions, remove that column"
            )
            self._report("warning", "labels-and-scores", problem)

    def _labels(self, column: str, classes: Sequence[str]) -> Indices:
        return cells.read_labels(self.table, column, classes, skip=self._unused_rows())[self.rows]

    def _has_scores(self, column: str) -> bool:
        """Return whether a binary task's column with a name like `prediction` has scores, and not labels."""
        numbers = cells.class_numbers(self.task.classes)
        texts, rows = self.table.cells[column], self.rows[:, 0]
        # The first rows nearly always settle it, which saves sorting a million distinct scores.
        others = [key for key in map(cells.label_key, decode(texts[rows[:100]])) if key not in numbers]
        if not others:
            others = [
                key for key in map(cells.label_key, decode(distinct(texts[rows])[0])) if key not in numbers
            ]
        if not any(cells.is_number(key.removesuffix("%").strip()) for key in others):
            return False
        if any(map(cells.is_number, numbers)) and (numbers.get("1") != 1 or "2" in numbers):
            raise self.table.fault(
                "columns",
                f"has numbers in the column {column} that are not the labels "
                f"{wording.listing(self.task.classes)}. If they are scores for the class "
                f"{self.task.classes[1]}, name the column score",
            )
        if numbers.get("1") != 1:
            problem = (
                f"has numbers in the column {column}, which were read as scores for the class "
                f"{self.task.classes[1]}. If that is right, name the column score"
            )
            self._report("warning", "columns", problem)
        return True

    def _decisions(self, scores: Floats, are_probabilities: bool) -> Indices | None:
        """Turn scores into labels. Return None if the threshold is for probabilities, but they are not."""
        if self.task.type != "multi-class":
            fits = are_probabilities or not 0 < self.settings.threshold < 1
            return (scores > self.settings.threshold).astype(np.intp) if fits else None
        is_tied = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) > 1
        if is_tied.any() and self.task.metrics_needing("labels"):
            place = self.table.place(int(self.rows[is_tied].min()))
            problem = (
                f"has a tie for the highest score in {wording.count(int(is_tied.sum()), 'row')}, first in "
                f"{place}. Such a row counts as a wrong prediction"
            )
            self._report("warning", "tie", problem)
        labels: Indices = np.where(is_tied, scores.shape[1], scores.argmax(axis=1))
        return labels[:, None]

    def _leave_out_for_range(self, columns: Sequence[str], scores: Floats, *, has_labels: bool) -> None:
        is_outside = ((scores < 0) | (scores > 1)).reshape(self.rows.size, len(columns))
        column = int(is_outside.any(axis=0).argmax())
        rows = np.zeros(len(self.table.cells[columns[column]]), bool)
        rows[self.rows.ravel()] = is_outside[:, column]
        problem = f"{cells.describe_cells(self.table, columns[column], rows)}, which is outside 0 to 1"
        metrics = self.task.metrics_needing("probabilities", "probabilities" if has_labels else "labels")
        self._leave_out(metrics, "out-of-range", problem, "Give probabilities")

    def _leave_out(self, metrics: Sequence[MetricName], code: str, problem: str, fix: str) -> None:
        """Report metrics that cannot be computed. That is an error only if teams are ranked by one."""
        if required := [name for name in required_metrics(self.task, self.settings) if name in metrics]:
            self._report("error", code, f"{problem}. {fix}, as the metric {required[0]} needs them")
        elif metrics:
            self._report(
                "warning", code, f"{problem}. So it gets no {wording.listing(metrics)}. {fix} for that"
            )

    def _report(self, severity: Literal["error", "warning"], code: str, problem: str) -> None:
        file = self.table.file
        self.problems.append(Problem(severity=severity, code=code, message=f"{file} {problem}.", file=file))
