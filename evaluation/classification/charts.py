"""Build the charts of a submission's page. All of them are revealing, as they count true labels."""

from collections.abc import Mapping

import numpy as np

from evaluation.classification import records
from evaluation.classification.records import Joined
from evaluation.common import curves
from evaluation.common.curves import Booleans
from evaluation.contract import Chart, ConfusionMatrix, LineChart, Records
from evaluation.contract.charts import MAX_CLASSES, MAX_LINES
from evaluation.contract.pooling import Floats
from evaluation.intake.text_arrays import Coded, Indices

_CALIBRATION_BINS = 10

Lines = dict[str, list[tuple[float, float]]]


def charts_of(joined: Joined, tables: Mapping[str, Records], in_split: Booleans) -> list[Chart]:
    """Return the charts that suit the task and the submission, from the cases of one split alone."""
    weights = joined.truth.weights * in_split
    charts: list[Chart] = []
    if joined.task.type in ("binary", "multi-class", "multi-label") and joined.answers.scores is not None:
        source = records.source_of("auroc", joined.task)
        charts += _curves(joined, tables.get(source) or joined.table(source), weights)
    if (
        joined.task.has_one_label
        and joined.answers.labels is not None
        and len(joined.task.classes) <= MAX_CLASSES
    ):
        charts.append(_confusion_matrix(joined, joined.answers.labels[:, 0], weights))
    return charts


def _curves(joined: Joined, table: Records, case_weights: Floats) -> list[Chart]:
    assert isinstance(table.cases, Coded)
    weights = case_weights[table.cases.codes]
    parts = (
        table.parts
        if isinstance(table.parts, Coded)
        else Coded(joined.task.classes[1:], np.zeros(1, np.intp))
    )
    roc: Lines = {}
    precision_recall: Lines = {}
    calibration: Lines = {}
    for code, name in enumerate(parts.names[:MAX_LINES]):
        rows = (parts.codes == code) & (weights > 0)
        scores, positive = (np.asarray(table.columns[column])[rows] for column in ("score", "positive"))
        if positive.all() or not positive.any():
            continue
        true, false = (
            each[:, 0] for each in curves.counts_at_thresholds(scores, positive, weights[rows, None])
        )
        roc[name] = curves.thinned(false / false[-1], true / true[-1])
        precision = true[1:] / (true[1:] + false[1:])
        precision_recall[name] = curves.thinned(true / true[-1], np.concatenate([precision[:1], precision]))
        if joined.answers.are_probabilities:
            calibration[name] = _calibration(scores, positive, weights[rows])
    caption = f"Only the first {MAX_LINES} classes are drawn." if len(parts.names) > MAX_LINES else ""
    described = [
        (roc, "ROC curve", "False-positive rate", "Sensitivity"),
        (precision_recall, "Precision-recall curve", "Recall", "Precision"),
        (calibration, "Calibration", "Mean predicted probability", "Share of positives"),
    ]
    return [
        LineChart(
            title=title,
            caption=caption,
            x_label=x,
            y_label=y,
            lines=lines,
            diagonal=lines is not precision_recall,
        )
        for lines, title, x, y in described
        if lines
    ]


def _calibration(scores: Floats, positive: Booleans, weights: Floats) -> list[tuple[float, float]]:
    """Return the mean probability and the share of positives in each tenth of the range that has cases."""
    bins = np.minimum((scores * _CALIBRATION_BINS).astype(np.intp), _CALIBRATION_BINS - 1)
    totals, predicted, observed = (
        np.bincount(bins, each) for each in (weights, weights * scores, weights * positive)
    )
    used = totals > 0
    return curves.thinned(predicted[used] / totals[used], observed[used] / totals[used])


def _confusion_matrix(joined: Joined, predicted: Indices, weights: Floats) -> ConfusionMatrix:
    classes, truth = joined.task.classes, joined.truth.values[:, 0]
    is_known, width = ~np.isnan(truth), len(classes) + 1
    cells = truth[is_known].astype(np.intp) * width + predicted[is_known]
    counts = np.bincount(cells, weights[is_known], len(classes) * width).reshape(-1, width)
    names = [*classes, "(tie)"] if counts[:, -1].any() else classes
    is_weighted = not ((weights == 0) | (weights == 1)).all()
    return ConfusionMatrix(
        title="Confusion matrix",
        caption="Each case counts with its weight." if is_weighted else "",
        true_classes=classes,
        predicted_classes=names,
        counts=counts[:, : len(names)].tolist(),
    )
