"""The types of task and the metrics that organizers can choose from."""

from typing import Literal, NamedTuple

TaskType = Literal["binary", "multi-class", "multi-label", "ordinal", "regression", "survival"]
MetricName = Literal[
    "auroc",
    "average_precision",
    "partial_auc",
    "auc_sens_80",
    "sensitivity_at_specificity",
    "kappa",
    "balanced_accuracy",
    "accuracy",
    "f1",
    "mcc",
    "sensitivity",
    "specificity",
    "log_loss",
    "brier",
    "mae",
    "rmse",
    "c_index",
    "ungradable_kappa",
    "ungradable_auroc",
]
# What a metric needs of a submission. Of `scores`, only their order counts.
Need = Literal["scores", "probabilities", "labels", "numbers", "ungradable scores", "ungradable labels"]


class Definition(NamedTuple):
    label: str
    needs: Need
    tasks: tuple[TaskType, ...]
    higher_is_better: bool = True


_CLASSES: tuple[TaskType, ...] = ("binary", "multi-class", "multi-label")
_CLASSES_OR_GRADES: tuple[TaskType, ...] = (*_CLASSES, "ordinal")
_ONE_LABEL: tuple[TaskType, ...] = ("binary", "multi-class", "ordinal")

DEFINITIONS: dict[MetricName, Definition] = {
    "auroc": Definition("AUROC", "scores", _CLASSES),
    "average_precision": Definition("Average precision", "scores", _CLASSES),
    "partial_auc": Definition("Partial AUC", "scores", _CLASSES),
    "auc_sens_80": Definition("AUC above 80% sensitivity", "scores", _CLASSES),
    "sensitivity_at_specificity": Definition("Sensitivity at a specificity", "scores", _CLASSES),
    "kappa": Definition("Kappa", "labels", _CLASSES_OR_GRADES),
    "balanced_accuracy": Definition("Balanced accuracy", "labels", _CLASSES_OR_GRADES),
    "accuracy": Definition("Accuracy", "labels", _CLASSES_OR_GRADES),
    "f1": Definition("F1", "labels", _CLASSES_OR_GRADES),
    "mcc": Definition("MCC", "labels", _CLASSES_OR_GRADES),
    "sensitivity": Definition("Sensitivity", "labels", _CLASSES_OR_GRADES),
    "specificity": Definition("Specificity", "labels", _CLASSES_OR_GRADES),
    "log_loss": Definition("Log loss", "probabilities", _CLASSES, higher_is_better=False),
    "brier": Definition("Brier score", "probabilities", _CLASSES, higher_is_better=False),
    "mae": Definition("MAE", "numbers", ("ordinal", "regression"), higher_is_better=False),
    "rmse": Definition("RMSE", "numbers", ("ordinal", "regression"), higher_is_better=False),
    "c_index": Definition("C-index", "scores", ("survival",)),
    "ungradable_kappa": Definition("Kappa of ungradability", "ungradable labels", _ONE_LABEL),
    "ungradable_auroc": Definition("AUROC of ungradability", "ungradable scores", _ONE_LABEL),
}

# Log loss and the Brier score are no defaults, since a team can choose probabilities so that the digits of
# either spell out labels.
DEFAULT_METRICS: dict[TaskType, list[MetricName]] = {
    "binary": ["auroc", "average_precision", "balanced_accuracy"],
    "multi-class": ["balanced_accuracy", "accuracy", "f1", "auroc"],
    "multi-label": ["auroc", "average_precision", "f1"],
    "ordinal": ["kappa", "accuracy", "mae"],
    "regression": ["mae", "rmse"],
    "survival": ["c_index"],
}
