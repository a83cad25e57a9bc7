"""Build tables of pooled metrics from arrays, with the toy kinds' functions, and simulate challenges."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from evaluation.contract import CaseColumns, Records, Scores, Settings
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.pooled_values import Pooler, pooled_metrics
from evaluation.ranking import differences, standings
from evaluation.ranking.pooled import draws
from evaluation.ranking.pooled.table import table_of
from tests.toy_kind.toy_kind.pooled import Screening, Volumes


def pooler_of(verifier):
    return Pooler(verifier, Settings(), pooled_metrics(verifier.metrics(None, None)))


AUROC, DICE = pooler_of(Screening()), pooler_of(Volumes())


def case_ids(count):
    return [f"case{number:06}" for number in range(count)]


def auroc_records(positive, scores, **case_columns):
    ids, order = case_ids(len(scores)), np.argsort(scores)
    columns = {"score": scores[order], "positive": positive[order]}
    rows = Records(cases=[ids[n] for n in order], columns=columns, classes=positive[order])
    return PooledRecords.of(
        Scores(case_columns=CaseColumns(ids=ids, **case_columns), records={"auroc": rows}), ids
    )


def dice_records(shared, summed, **case_columns):
    """The arrays are cases × organs."""
    ids, organs = case_ids(len(shared)), shared.shape[1]
    rows = Records(
        cases=[id_ for id_ in ids for _ in range(organs)],
        parts=[f"organ{number}" for number in range(organs)] * len(ids),
        columns={"shared": shared.ravel(), "summed": summed.ravel()},
        sizes=summed.ravel(),
    )
    return PooledRecords.of(
        Scores(case_columns=CaseColumns(ids=ids, **case_columns), records={"overlap": rows}), ids
    )


def table(pooler, teams):
    """Build the table of the teams' records, as scoring and then a leaderboard do."""
    name = pooler.metrics[0].name
    scores = np.array([pooler.overall(records)[name] for records in teams], np.float64)
    drawn = [draws.compute(pooler, records).get((name, "")) for records in teams]
    return table_of(scores, drawn, names=teams[0].units.names)


def screening(share_positive):
    """Return a model of teams whose scores are normal, correlated by 0.5, with the given true AUROCs."""

    def challenge(random, cases, levels):
        positive = np.zeros(cases, bool)
        while positive.all() or not positive.any():
            positive = random.random(cases) < share_positive
        noise = (random.normal(size=cases) + random.normal(size=(len(levels), cases))) / np.sqrt(2)
        scores = noise + np.sqrt(2) * stats.norm.ppf(levels)[:, None] * positive
        return table(AUROC, [auroc_records(positive, own) for own in scores])

    return challenge


def tumours(sigma, lesions=2):
    """Return a model of teams with the given true pooled Dice, on two lesions with log-normal volumes.

    A team misses one lesion in twenty wholly, and a fifth of the cases lack the second lesion.
    """

    def challenge(random, cases, levels):
        summed = random.lognormal(0, sigma, (cases, lesions))
        summed[:, 1:] *= random.random((cases, 1)) < 0.8
        means = np.array(levels)[:, None, None] / 0.95
        shape = (len(levels), cases, lesions)
        dice = random.beta(10 * means, 10 * (1 - means), shape) * (random.random(shape) < 0.95)
        return table(DICE, [dice_records(own * summed / 2, summed) for own in dice])

    return challenge


MODELS = {
    "pooled Dice, log-normal volumes with sigma 1": tumours(1),
    "pooled Dice, log-normal volumes with sigma 2": tumours(2),
    "AUROC, 50% positive": screening(0.5),
    "AUROC, 10% positive": screening(0.1),
}


class Rates(NamedTuple):
    any_verdict: float  # The share of challenges in which some pair of teams differs significantly.
    pair_verdict: float  # The same for challenges of only two of the teams: 1 and 2, 3 and 4, and so on.
    last_pair_verdict: float  # The same for the last two teams.
    last_is_behind: (
        float  # The share of challenges in which the last team is significantly behind the leader.
    )
    coverage: float  # The share of the teams' intervals that hold their true scores.


def simulate(model, cases, levels, challenges):
    """Simulate challenges between an even number of teams, whose true scores are `levels`."""
    random, levels = np.random.default_rng(cases), np.array(levels)
    outcomes = []
    for _ in range(challenges):
        scores = model(random, cases, levels)

        def is_ahead(teams, scores=scores):
            leads = differences.paired_t(scores.of_teams(teams))
            return leads.bounds(np.arange(len(teams)))[0] > 0

        teams = np.arange(len(levels))
        ahead, pairs = is_ahead(teams), [is_ahead(pair).any() for pair in teams.reshape(-1, 2)]
        covered = np.nan
        if scores.units:
            low, high = standings.score_intervals(scores, 1_000)
            covered = np.mean((low <= levels) & (levels <= high))
        outcomes.append([ahead.any(), np.mean(pairs), pairs[-1], ahead[scores.means.argmax(), -1], covered])
    return Rates(*np.nanmean(outcomes, axis=0).tolist())
