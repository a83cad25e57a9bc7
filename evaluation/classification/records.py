"""Join a submission's predictions with the ground truth, into the tables from which metrics are pooled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.classification.metric_catalog import DEFINITIONS, MetricName
from evaluation.classification.metrics import FAILED_RISK, MISSING_RISK
from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables.cells import label_key
from evaluation.classification.tables.ground_truth import GroundTruth
from evaluation.classification.tables.submissions import Answers
from evaluation.classification.task import Task
from evaluation.common.curves import highest_first
from evaluation.contract import Records
from evaluation.contract.pooling import Floats
from evaluation.intake.text_arrays import Coded

# The names of the tables. In those whose name starts with `class`, each case has exactly one true class, and
# a row for each class that sets it against the rest. Rows are never divided by their true class, since the
# number of rows in a part is public.
SCORES, CLASS_SCORES, LABELS, CLASS_LABELS = "scores", "class_scores", "labels", "class_labels"
GRADES, LOSSES, ERRORS, SURVIVAL = "grades", "losses", "errors", "survival"
UNGRADABLE_SCORES, UNGRADABLE_LABELS = "ungradable_scores", "ungradable_labels"
YES_NO_METRICS = ("balanced_accuracy", "f1", "sensitivity", "specificity")

Numbers = NDArray[np.float64] | NDArray[np.intp] | NDArray[np.int16] | NDArray[np.bool_]


def source_of(metric: MetricName, task: Task) -> str:
    """Return the name of the table from which a metric is computed."""
    has_many_classes = task.type in ("multi-class", "ordinal")
    if task.type == "survival":
        return SURVIVAL
    labels = GRADES if task.type == "ordinal" else LABELS
    return {
        "scores": CLASS_SCORES if has_many_classes else SCORES,
        "labels": CLASS_LABELS if has_many_classes and metric in YES_NO_METRICS else labels,
        "probabilities": LOSSES,
        "numbers": ERRORS,
        "ungradable scores": UNGRADABLE_SCORES,
        "ungradable labels": UNGRADABLE_LABELS,
    }[DEFINITIONS[metric].needs]


def parts_of(source: str, task: Task) -> tuple[str, ...]:
    """Return the parts of a table: the classes or targets that have values of their own."""
    return tuple(task.classes) if source in (CLASS_SCORES, CLASS_LABELS) or task.has_several_targets else ()


@dataclass(frozen=True, eq=False)
class Joined:
    """The ground truth and the predictions of the same cases, in the same order."""

    ids: list[str]
    truth: GroundTruth
    answers: Answers
    task: Task
    settings: ClassificationSettings

    def records(self) -> dict[str, Records]:
        """Build the tables that the task's metrics need.

        A table has no columns if the submission lacks what it needs, such as probabilities. Its rows are the
        same for every submission even then, since they decide which subgroups are withheld.
        """
        sources = dict.fromkeys(source_of(metric, self.task) for metric in self.task.metrics)
        return {source: self.table(source) for source in sources}

    def table(self, source: str) -> Records:
        """Build one table. Within each part, rows of scores are sorted from the highest down."""
        values, scores, labels = self.truth.values, self.answers.scores, self.answers.labels
        is_known, failed = ~np.isnan(values), self.answers.failed
        if source in (UNGRADABLE_SCORES, UNGRADABLE_LABELS):
            values, scores = (
                self.truth.is_ungradable[:, None].astype(np.float64),
                self.answers.ungradable_scores,
            )
            is_known, labels = np.ones(values.shape, bool), self.answers.ungradable_labels
        elif source in (CLASS_SCORES, CLASS_LABELS):
            classes = np.arange(len(self.task.classes))
            values, is_known = (values == classes).astype(np.float64), is_known.repeat(len(classes), axis=1)
            labels = None if labels is None else (labels == classes).astype(np.intp)
            if labels is not None and failed is not None:
                labels[failed] = 1 - values[failed]  # A failed case is wrong about every class.
        columns: Mapping[str, Numbers] = {}
        cells = np.flatnonzero(is_known.T)  # One part after the other.
        if source in (SCORES, CLASS_SCORES, UNGRADABLE_SCORES) and scores is not None:
            columns = {"score": scores, "positive": values == 1}
            in_parts = np.split(cells, np.cumsum(is_known.sum(axis=0))[:-1])
            by_cell = scores.T.ravel()
            cells = np.concatenate([part[highest_first(by_cell[part])] for part in in_parts])
        elif source in (LABELS, GRADES, CLASS_LABELS, UNGRADABLE_LABELS) and labels is not None:
            columns = {"truth": np.nan_to_num(values).astype(np.int16), "predicted": labels.astype(np.int16)}
        elif source == LOSSES and scores is not None and self.answers.are_probabilities:
            columns = self._losses(np.nan_to_num(values), scores)
        elif source == ERRORS:
            predicted = labels if scores is None else scores
            assert predicted is not None
            columns = {"error": predicted - values}
        elif source == SURVIVAL and scores is not None:
            risks = scores[:, 0] if self.settings.survival_prediction == "risk" else -scores[:, 0]
            ranks = np.where(np.isnan(risks), MISSING_RISK, np.unique(risks, return_inverse=True)[1])
            if failed is not None:
                ranks[failed] = FAILED_RISK
            columns = {"time": values, "event": self.truth.events, "risk": ranks}
            cells = cells[np.lexsort((~self.truth.events[cells], values[cells, 0]))]
        part_of_row, case_of_row = np.divmod(cells, len(self.ids))
        parts = parts_of(source, self.task)
        # Metrics that set positives against negatives are only as certain as the rarer of the two allows.
        is_yes_no = source not in (GRADES, LOSSES, ERRORS, SURVIVAL) and (
            source != LABELS or self.task.type in ("binary", "multi-label")
        )
        return Records(
            cases=Coded(self.ids, case_of_row),
            columns={name: column.T.ravel()[cells] for name, column in columns.items()},
            parts=Coded(list(parts), part_of_row) if parts else None,
            classes=(values == 1).T.ravel()[cells] if is_yes_no else None,
        )

    def _losses(self, values: Floats, scores: Floats) -> dict[str, Floats]:
        """Return each row's log loss with its weight, and its squared error."""
        named = {label_key(name): weight for name, weight in self.settings.weight_of_class.items()}
        class_weights = np.array([named.get(label_key(name), 1) for name in self.task.classes], np.float64)
        clip = self.settings.log_loss_clip
        if self.task.type == "multi-class":
            is_true = values == np.arange(len(self.task.classes))
            squared_errors = ((scores - is_true) ** 2).sum(axis=1, keepdims=True)
            # Without dividing by the row's sum, a 1 for every class would have no loss.
            sums = scores.sum(axis=1, keepdims=True)
            of_truth = scores[is_true][:, None] / np.where(sums > 0, sums, 1)
        else:
            squared_errors, of_truth = (scores - values) ** 2, np.where(values == 1, scores, 1 - scores)
        weights = class_weights[values.astype(np.intp)] if self.task.has_one_label else class_weights
        return {
            "log_loss": -np.log(np.clip(of_truth, clip, 1 - clip)),
            "class_weight": np.broadcast_to(weights, values.shape),
            "squared_error": squared_errors,
        }
