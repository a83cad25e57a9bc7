"""The interval of AUROC that a leaderboard shows covers the true value, and agrees with DeLong's."""

import numpy as np
import pytest
from scipy import stats

from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.ranking import standings
from evaluation.ranking.pooled import draws
from evaluation.ranking.pooled.table import table_of
from evaluation.runtime.local_context import local_context
from tests.evaluation.classification.support import table

CHALLENGES, CASES = 1_000, 500


def delong(positive, scores):
    """Return the normal 95% interval from the variance of DeLong, DeLong and Clarke-Pearson."""
    in_order = np.sign(scores[positive, None] - scores[~positive]) / 2 + 0.5
    variance = sum(in_order.mean(axis).var(ddof=1) / in_order.shape[1 - axis] for axis in (0, 1))
    return in_order.mean() + np.array([-1, 1]) * stats.norm.ppf(0.975) * np.sqrt(variance)


def shown_interval(tables, context, ids, positive, scores):
    sent = tables.file("sent.csv", table(ids, score=scores))
    with open_bundle(tables.file("truth.csv", table(ids, label=positive))) as files:
        rubric = make_rubric("classification", files, {"metrics": ["auroc"]}, context)
        split = scoring.score_with_records(rubric, sent, files, context)["all"]
    drawn = draws.compute(scoring.pooler_of(rubric), split.records)["auroc", ""]
    return standings.score_intervals(table_of(np.array([split.result.metrics["auroc"]]), [drawn]), 1_000)[
        :, 0
    ]


@pytest.mark.long
@pytest.mark.parametrize(("share_positive", "true_auroc"), [(0.5, 0.75), (0.3, 0.85), (0.1, 0.9)])
def test_coverage_and_agreement_with_delong(tables, share_positive, true_auroc):
    random, ours, theirs = np.random.default_rng(19), [], []
    with local_context("classification") as context:
        for number in range(CHALLENGES):
            positive = random.random(CASES) < share_positive
            scores = random.normal(size=CASES) + np.sqrt(2) * stats.norm.ppf(true_auroc) * positive
            ids = [f"{number}-{case}" for case in range(CASES)]  # Other ids get other draws.
            ours.append(shown_interval(tables, context, ids, positive, scores))
            theirs.append(delong(positive, scores))
    ours, theirs = np.array(ours), np.array(theirs)
    covered = [np.mean((each[:, 0] <= true_auroc) & (true_auroc <= each[:, 1])) for each in (ours, theirs)]
    widths = np.diff(ours).ravel() / np.diff(theirs).ravel()
    print(
        f"\nCoverage {covered[0]:.1%}, DeLong's {covered[1]:.1%}. Width over DeLong's: mean "
        f"{widths.mean():.3f}, SD {widths.std():.3f}. The ends differ by {np.abs(ours - theirs).mean():.4f} "
        "on average."
    )
    assert 0.93 <= covered[0] <= 0.97
    assert abs(covered[0] - covered[1]) < 2 * np.sqrt(0.95 * 0.05 / CHALLENGES)
    # From 1,000 draws, the width between two 2.5% quantiles has a standard error of 3%.
    assert widths.mean() == pytest.approx(1, abs=0.03)
    assert widths.std() < 0.04
