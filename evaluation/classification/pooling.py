"""Compute a metric from a sample of the records, for each class or target and then as their mean."""

from functools import partial

import numpy as np

from evaluation.classification import metrics, records
from evaluation.classification.settings import ClassificationSettings
from evaluation.common import curves
from evaluation.contract import Metric, Sample
from evaluation.contract.pooling import Floats


def pool(metric: Metric, sample: Sample, settings: ClassificationSettings) -> Floats:
    """Return a metric's value in each draw, or NaN where it is undefined."""
    if not (sample.columns and len(sample.case_of_row)):
        return np.full(sample.case_weights.shape[1], np.nan)
    of_part = partial(_of_one_target, metric.name, metric.source, settings=settings)
    if not metric.parts or metric.source == records.LOSSES:
        return of_part(sample)
    if metric.source not in (records.CLASS_SCORES, records.CLASS_LABELS):
        return sample.mean_over_parts(of_part, skip_undefined=False)
    if metric.name == "f1":  # As in scikit-learn, a class counts if it is in the truth or is predicted.
        return sample.mean_over_parts(of_part, skip_undefined=True)
    if metric.name == "balanced_accuracy":
        of_part = partial(_of_one_target, "sensitivity", metric.source, settings=settings)
    # A class that no case has is left out. One that is only missing from a draw makes that draw undefined.
    is_true = "positive" if metric.source == records.CLASS_SCORES else "truth"
    values = [of_part(part) for part in sample.parts().values() if part.columns[is_true].any()]
    return (
        np.asarray(np.sort(values, axis=0).mean(axis=0))
        if values
        else np.full(sample.case_weights.shape[1], np.nan)
    )


def _of_one_target(name: str, source: str, sample: Sample, settings: ClassificationSettings) -> Floats:
    columns = sample.columns
    if "score" in columns:
        return _of_scores(name, sample, settings)
    if "predicted" in columns:
        return _of_labels(name, source, sample, settings)
    if name == "c_index":
        events, risks = columns["event"].astype(bool), columns["risk"].astype(np.intp)
        return metrics.c_index(columns["time"], events, risks, sample.weights)
    if name == "log_loss":
        return curves.ratio(
            sample.total(columns["log_loss"] * columns["class_weight"]), sample.total("class_weight")
        )
    rows = sample.total(np.ones(len(sample.case_of_row)))
    if name == "brier":
        return curves.ratio(sample.total("squared_error"), rows)
    if name == "mae":
        return curves.ratio(sample.total(np.abs(columns["error"])), rows)
    return np.sqrt(curves.ratio(sample.total(columns["error"] ** 2), rows))


def _of_scores(name: str, sample: Sample, settings: ClassificationSettings) -> Floats:
    rows = sample.columns["score"], sample.columns["positive"].astype(bool), sample.weights
    if name == "average_precision":
        return curves.average_precision(*rows)
    if name == "partial_auc":
        return metrics.partial_auc(*rows, settings.max_false_positive_rate)
    if name == "auc_sens_80":
        return metrics.auc_above_sensitivity(*rows, 0.8)
    if name == "sensitivity_at_specificity":
        return metrics.sensitivity_at_specificity(*rows, settings.at_specificity)
    return curves.auroc(*rows)


def _of_labels(name: str, source: str, sample: Sample, settings: ClassificationSettings) -> Floats:
    rows = (
        sample.columns["truth"].astype(np.intp),
        sample.columns["predicted"].astype(np.intp),
        sample.weights,
    )
    if name in records.YES_NO_METRICS:
        values = metrics.yes_no_metrics(*rows)
        if name == "f1" and source == records.LABELS:
            # Without positives, F1 would be 0 for a team with a false alarm, and undefined for a better one.
            return np.where(np.isnan(values["sensitivity"]), np.nan, values[name])
        return values[name]
    if name == "accuracy":
        return metrics.accuracy(*rows)
    if name == "mcc":
        return metrics.mcc(*rows)
    return metrics.kappa(*rows, settings.kappa_weights if source == records.GRADES else "unweighted")
