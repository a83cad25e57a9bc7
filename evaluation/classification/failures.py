"""Give the cases on which an algorithm failed the worst predictions, so that failing never helps a team."""

from dataclasses import replace

import numpy as np

from evaluation.classification.tables.cells import Booleans
from evaluation.classification.tables.ground_truth import GroundTruth
from evaluation.classification.tables.submissions import Answers
from evaluation.classification.task import Task
from evaluation.contract.pooling import Floats, Indices


def with_worst_answers(answers: Answers, failed: Booleans, truth: GroundTruth, task: Task) -> Answers:
    """Extend the predictions of the cases that did not fail to all cases."""
    values, scores, labels = truth.values, answers.scores, answers.labels
    if scores is not None:
        scores = _all_scores(scores, failed, values, task)
    if labels is not None:
        labels = _merged(labels, _wrong_labels(truth, task), failed).astype(np.intp)
    is_ungradable = truth.is_ungradable[:, None]
    ungradable_scores, ungradable_labels = answers.ungradable_scores, answers.ungradable_labels
    if ungradable_scores is not None:
        worst = _wrong_scores(ungradable_scores, is_ungradable)
        ungradable_scores = _merged(ungradable_scores, worst, failed)
    if ungradable_labels is not None:
        ungradable_labels = _merged(ungradable_labels, np.where(is_ungradable, 0.0, 1.0), failed).astype(
            np.intp
        )
    return replace(
        answers,
        scores=scores,
        labels=labels,
        ungradable_scores=ungradable_scores,
        ungradable_labels=ungradable_labels,
        failed=failed,
    )


def _merged(given: Floats | Indices, worst: Floats, failed: Booleans) -> Floats:
    merged = worst.astype(np.float64)
    merged[~failed] = given
    return merged


def _all_scores(scores: Floats, failed: Booleans, values: Floats, task: Task) -> Floats:
    if task.type == "survival":
        worst = np.full(values.shape, np.nan)  # No one risk is wrong in every pair, so the C-index decides.
    elif task.type == "regression":
        # An error has no upper bound. This one is as large as any prediction within the true range can have,
        # and as the algorithm's own largest.
        span = np.fmax.reduce(values) - np.fmin.reduce(values)
        worst = values + np.fmax(span, np.fmax.reduce(np.abs(scores - values[~failed])))
    elif task.type == "multi-class":
        worst = _wrong_scores(scores, values == np.arange(len(task.classes)))
    else:
        worst = _wrong_scores(scores, values == 1)
    return _merged(scores, worst, failed)


@np.errstate(over="ignore")  # Infinity is above the largest float, and ranks as it should.
def _wrong_scores(scores: Floats, is_positive: Booleans) -> Floats:
    """Score each positive just below all scores and 0, and each negative just above all scores and 1."""
    lowest = np.nextafter(min(float(scores.min()), 0), -np.inf)
    highest = np.nextafter(max(float(scores.max()), 1), np.inf)
    return np.where(is_positive, float(lowest), float(highest))


def _wrong_labels(truth: GroundTruth, task: Task) -> Floats:
    """Return the farthest grade, or else the commonest other class, which lowers kappa the most."""
    values, last = np.nan_to_num(truth.values), len(task.classes) - 1
    if task.type == "ordinal":
        return np.where(values > last / 2, 0.0, last)
    if task.type != "multi-class":
        return 1 - values
    weights = truth.weights * ~np.isnan(truth.values[:, 0])
    totals = np.bincount(values[:, 0].astype(np.intp), weights, last + 1)
    commonest, second = np.argsort(-totals, kind="stable")[:2]
    return np.where(values == commonest, float(second), float(commonest))
