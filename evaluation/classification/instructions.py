"""Tell participants and organizers what a task expects: its notes, its sample and its metrics' labels."""

import csv  # noqa: TID251 (It only writes.)
from collections.abc import Iterable
from pathlib import Path

from evaluation import wording
from evaluation.classification import records
from evaluation.classification.metric_catalog import DEFINITIONS, MetricName
from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables import submissions
from evaluation.classification.task import Task
from evaluation.contract import Manifest, Metric


def leaderboard_metrics(task: Task, settings: ClassificationSettings) -> list[Metric]:
    """Return the task's metrics, with labels that name their variants."""
    specificity = f"{settings.at_specificity * 100:g}%"
    labels: dict[MetricName, str] = {
        "sensitivity_at_specificity": f"Sensitivity at {specificity} specificity",
        "partial_auc": f"Partial AUC above {100 - settings.max_false_positive_rate * 100:g}% specificity",
    }
    if task.type == "ordinal":
        labels["kappa"] = f"{settings.kappa_weights.capitalize()} kappa"
    elif task.type == "multi-class":
        labels["kappa"] = "Unweighted kappa"
    if settings.class_weights:
        labels["log_loss"] = "Weighted log loss"
    return [
        Metric(
            name=name,
            label=labels.get(name, DEFINITIONS[name].label),
            higher_is_better=DEFINITIONS[name].higher_is_better,
            aggregation="pooled",
            of=records.source_of(name, task),
            parts=records.parts_of(records.source_of(name, task), task),
        )
        for name in task.metrics
    ]


def sample_answer(task: Task, settings: ClassificationSettings) -> dict[str, str]:
    """Return the columns of a submission after the id, each with a valid value that knows nothing."""
    label = task.columns.labels[0] if len(task.columns.labels) == 1 else "label"
    if task.type == "survival":
        return {settings.survival_prediction: "0"}
    if task.type == "regression":
        return dict.fromkeys(task.classes, "0")
    if task.type == "multi-label":
        return dict.fromkeys([label] if task.is_long else task.classes, "0.5")
    if task.type == "ordinal" or not task.metrics_needing("scores", "probabilities"):
        answer = {label if task.type == "ordinal" else "label": task.classes[0]}
    elif task.type == "binary":
        answer = {submissions.SCORE_NAMES[0]: "0.5"}
    else:
        share = 1 / (len(task.classes) + 1)  # The first class gets two shares, since a tie is wrong.
        answer = dict.fromkeys(task.classes, f"{share:.4f}") | {task.classes[0]: f"{2 * share:.4f}"}
    if task.metrics_needing("ungradable scores"):
        answer[submissions.UNGRADABLE_SCORE_NAMES[0]] = "0"
    if task.metrics_needing("ungradable labels"):
        answer[submissions.UNGRADABLE_LABEL_NAMES[0]] = "0"
    return answer


def write_sample(manifest: Manifest, settings: ClassificationSettings, folder: Path) -> None:
    task = Task.of(manifest)
    answer = sample_answer(task, settings)
    suffixes = [f"_{name}" for name in task.classes] if task.is_long else [""]
    with (folder / "predictions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([task.columns.id, *answer])
        writer.writerows([id_ + suffix, *answer.values()] for id_ in manifest.ids for suffix in suffixes)


def notes(manifest: Manifest, settings: ClassificationSettings) -> str:
    """Return Markdown that says what the task is, what to send, and how the cases are grouped."""
    task = Task.of(manifest)
    header = _names([task.columns.id, *sample_answer(task, settings)])
    rows = "each case and class" if task.is_long else "each case"
    about = [f"The task is **{task.type}**, with {wording.count(len(manifest.ids), 'case')}.", _truth(task)]
    to_send = [
        f"Send a table with the columns {header}, and a row for {rows}.",
        *_predictions(task, settings),
    ]
    if task.columns.patient:
        cases = [
            f"Intervals and tests resample whole patients, by the column {_names([task.columns.patient])}."
        ]
    else:
        cases = ["Intervals and tests treat each case as a patient of its own."]
    if task.columns.weight:
        cases.append(f"Cases are weighted by the column {_names([task.columns.weight])}.")
    if manifest.groupings:
        cases.append(f"Scores are also given by {_names(manifest.groupings)}.")
    return "\n\n".join(" ".join(sentences) for sentences in (about, to_send, cases))


def _truth(task: Task) -> str:
    classes, column = _names(task.classes), _names(task.columns.labels)
    if task.type == "binary":
        negative, positive = (_names([name]) for name in task.classes)
        return f"In the ground truth's column {column}, {positive} is positive and {negative} is negative."
    if task.type == "survival":
        event = _names([task.columns.event])
        return f"The time is in the column {column}, and {event} is 1 for an observed event."
    return {
        "multi-class": f"Each case has one of the classes {classes}, which have no order.",
        "multi-label": f"Each case has any number of the labels {classes}.",
        "ordinal": f"The grades of {column} are, from the lowest up, {classes}.",
        "regression": f"Each case has a number for {classes}.",
    }[task.type]


def _predictions(task: Task, settings: ClassificationSettings) -> list[str]:
    if task.type == "survival":
        when = "an earlier" if settings.survival_prediction == "risk" else "a later"
        direction = f"A higher number means {when} event."
        if settings.allow_missing_predictions:
            return [direction, "You may leave a case out. Each pair with that case then counts one half."]
        return [direction]
    if task.type == "regression":
        return []
    sentences = []
    if task.is_long:
        sentences.append(
            "An id is the case's id, an underscore and the class, as in "
            f"{_names([f'CASE_{task.classes[0]}'])}."
        )
    has_scores = task.type == "multi-label" or task.metrics_needing("scores", "probabilities")
    if not has_scores:
        sentences.append("Give one of these labels for each case.")
    elif task.type == "multi-class":
        sentences.append(
            "Give a score for each class. The highest is your prediction, and a tie for it counts as wrong. "
            "A column **label** can name the predicted class instead."
        )
    else:
        sentences.append("A higher score means that the case is more likely positive.")
        if task.metrics_needing("labels"):
            other_way = ", unless you add a column **label**" if task.type == "binary" else ""
            sentences.append(f"A score above {settings.threshold:g} counts as positive{other_way}.")
    if has_scores:
        uses_threshold = task.type != "multi-class" and 0 < settings.threshold < 1
        in_range = task.metrics_needing("probabilities", "labels" if uses_threshold else "probabilities")
        if set(in_range) & set(submissions.required_metrics(task, settings)):
            sentences.append("Scores must be probabilities, from 0 to 1.")
        else:
            unless = f", but only scores from 0 to 1 also get {_names(in_range)}" if in_range else ""
            sentences.append(f"Scores may be any finite numbers{unless}.")
    if settings.ungradable_class:
        sentences.append("Cases that cannot be graded are left out of the metrics of these predictions.")
    if task.metrics_needing("ungradable scores"):
        sentences.append("A higher **ungradable\\_score** means that a case is more likely ungradable.")
    if task.metrics_needing("ungradable labels"):
        sentences.append("Set **ungradable** to 1 for such a case, and otherwise to 0.")
    return sentences


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"**{wording.as_markdown(name)}**" for name in names)
