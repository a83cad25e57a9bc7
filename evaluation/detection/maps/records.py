"""Keep the matches of detection maps as records, and compute their metrics and curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from evaluation import wording
from evaluation.common import curves
from evaluation.contract import LineChart, Records, Sample
from evaluation.contract.pooling import Floats

if TYPE_CHECKING:
    from evaluation.detection.maps.lesions import CaseMatches

# What a row stands for. Cases and candidates share one table, because the ranking score needs both.
FOUND, FALSE, MISSED, POSITIVE_CASE, NEGATIVE_CASE = range(5)


def records_of(matches: Mapping[str, "CaseMatches"]) -> Records:
    """Build a row for each candidate, missed lesion and case, from the highest score to the lowest."""
    rows: list[tuple[float, int, str]] = []
    for id_, case in matches.items():
        rows += [(score, FOUND, id_) for score in case.found.tolist()]
        rows += [(score, FALSE, id_) for score in case.false.tolist()]
        rows += [(0, MISSED, id_)] * case.missed
        rows.append((case.highest, POSITIVE_CASE if len(case.found) + case.missed else NEGATIVE_CASE, id_))
    scores, kinds, ids = zip(*sorted(rows, reverse=True), strict=True)
    kind = np.array(kinds, np.uint8)
    return Records(
        cases=ids,
        columns={"score": np.array(scores, np.float64), "kind": kind},
        classes=kind == POSITIVE_CASE,
        sizes=kind >= POSITIVE_CASE,
    )


def average_precision(sample: Sample) -> Floats:
    """Compute the lesions' average precision. Missed lesions lower the recall, and add no precision."""
    kind = sample.columns["kind"]
    candidates = sample.where(kind <= FALSE)
    return curves.average_precision(
        candidates.columns["score"],
        candidates.columns["kind"] == FOUND,
        candidates.weights,
        all_positives=sample.total((kind == FOUND) | (kind == MISSED)),
    )


def auroc(sample: Sample) -> Floats:
    """Compute how well the highest score of each map separates the cases with a lesion from the others."""
    cases = sample.where(sample.columns["kind"] >= POSITIVE_CASE)
    return curves.auroc(cases.columns["score"], cases.columns["kind"] == POSITIVE_CASE, cases.weights)


def charts_of(records: Records) -> list[LineChart]:
    """Draw the lesions' precision-recall curve, unless there is no candidate, and the cases' ROC curve."""
    scores, kind = np.asarray(records.columns["score"]), np.asarray(records.columns["kind"])

    def counts(positive: int, negative: int) -> tuple[Floats, Floats]:
        rows = (kind == positive) | (kind == negative)
        true, false = curves.counts_at_thresholds(
            scores[rows], kind[rows] == positive, np.ones((rows.sum(), 1))
        )
        return true[:, 0], false[:, 0]

    true, false = counts(POSITIVE_CASE, NEGATIVE_CASE)
    roc = LineChart(
        title="ROC curve of the cases",
        x_label="False positive rate",
        y_label="Sensitivity",
        lines={"Cases": curves.thinned(false / false[-1], true / true[-1])},
        diagonal=True,
    )
    true, false = counts(FOUND, FALSE)
    if len(true) == 1:
        return [roc]
    lesions = int(np.isin(kind, (FOUND, MISSED)).sum())
    precision_recall = LineChart(
        title="Precision-recall curve of the lesions",
        caption=(
            f"{int(true[-1]):,} of {wording.count(lesions, 'lesion')} found, with "
            f"{wording.count(int(false[-1]), 'false positive')}."
        ),
        x_label="Recall",
        y_label="Precision",
        lines={"Lesions": curves.thinned(true / lesions, curves.ratio(true, true + false))},
    )
    return [precision_recall, roc]
