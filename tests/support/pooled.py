"""Build tables of pooled metrics from arrays, with the toy kinds' functions, and simulate challenges."""

import numpy as np
from scipy import stats

from evaluation.contract import CaseColumns, Records, Scores, Settings
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.pooled_values import Pooler, pooled_metrics
from evaluation.ranking import differences, standings
from evaluation.ranking.pooled import draws
from evaluation.ranking.pooled.table import resampled_together, table_of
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


def simulate(model, cases, levels, challenges):
    """Return the shares of challenges with any significant pair and with a significantly worse last team.

    Also return the share of the teams' intervals that cover their true scores. With ten teams, the share of
    significant pairs is given for the first two teams alone too.
    """
    random, levels = np.random.default_rng(cases), np.array(levels)
    outcomes = []
    for _ in range(challenges):
        scores = model(random, cases, levels)
        [drawn] = resampled_together([scores], 1_000)
        least = differences.paired_t_of_draws(scores, drawn).bounds(np.arange(len(levels)))[0]
        pair = differences.paired_t_of_draws(scores.of_teams([0, 1]), drawn[:2]).bounds(np.arange(2))[0]
        low, high = standings.interval(drawn)
        covered = np.mean((low <= levels) & (levels <= high))
        outcomes.append([(least > 0).any(), (pair > 0).any(), (least[:, -1] > 0).any(), covered])
    return dict(zip(("any", "first two", "last", "coverage"), np.mean(outcomes, axis=0), strict=True))
