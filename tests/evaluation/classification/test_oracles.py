"""Random tables, with ties, weights and patients, are held to scikit-learn and to plain loops."""

import itertools

import numpy as np
import pytest
from sklearn import metrics as sk

from evaluation.classification.metric_catalog import DEFINITIONS
from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.ranking.pooled import draws
from evaluation.ranking.pooled.samples import counts_in_blocks
from evaluation.runtime.local_context import local_context
from tests.evaluation.classification.support import table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
CASES = 80


def area_above_80(truth, scores, weights):
    x, y, _ = sk.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    first = np.searchsorted(y, 0.8)
    start = np.interp(0.8, y[first - 1 : first + 1], x[first - 1 : first + 1])
    return np.trapezoid([0.8, *y[first:]], [start, *x[first:]])


def of_scores(truth, scores, weights):
    x, y, _ = sk.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    return {
        "auroc": sk.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": sk.average_precision_score(truth, scores, sample_weight=weights),
        "partial_auc": sk.roc_auc_score(truth, scores, sample_weight=weights, max_fpr=0.1),
        "auc_sens_80": area_above_80(truth, scores, weights),
        "sensitivity_at_specificity": y[1 - x >= 0.95 - np.finfo(float).eps].max(),
    }


def of_labels(truth, labels, weights, average="binary"):
    classes = [1] if average == "binary" else np.unique(truth)
    return {
        "accuracy": sk.accuracy_score(truth, labels, sample_weight=weights),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, labels, sample_weight=weights),
        "f1": sk.f1_score(truth, labels, sample_weight=weights, average=average),
        "mcc": sk.matthews_corrcoef(truth, labels, sample_weight=weights),
        "kappa": sk.cohen_kappa_score(truth, labels, sample_weight=weights),
        "sensitivity": sk.recall_score(truth, labels, sample_weight=weights, average=average, labels=classes),
        "specificity": np.mean(
            [np.average(labels[truth != k] != k, weights=weights[truth != k]) for k in classes]
        ),
    }


def of_yes_no(truth, scores, weights):
    losses = {
        "log_loss": sk.log_loss(truth, scores, sample_weight=weights),
        "brier": sk.brier_score_loss(truth, scores, sample_weight=weights),
    }
    return of_scores(truth, scores, weights) | of_labels(truth, (scores > 0.5).astype(int), weights) | losses


def of_numbers(truth, numbers, weights):
    return {
        "mae": sk.mean_absolute_error(truth, numbers, sample_weight=weights),
        "rmse": sk.root_mean_squared_error(truth, numbers, sample_weight=weights),
    }


def mean_of(by_part):
    return {name: np.mean([part[name] for part in by_part]) for name in by_part[0]}


# Each task returns the columns of the ground truth and of a submission, its settings, and a function that
# gives the expected metrics for some rows and their weights.
def binary(random):
    truth = random.integers(0, 2, CASES)
    scores = (random.integers(1, 8, CASES) + 2 * truth) / 10
    return {"label": truth}, {"score": scores}, {}, lambda rows, w: of_yes_no(truth[rows], scores[rows], w)


def multi_label(random):
    truth = random.integers(0, 2, (2, CASES))
    scores = (random.integers(1, 8, (2, CASES)) + 2 * truth) / 10
    truth[1, :5] = -1

    def expected(rows, weights):
        known = truth[:, rows] >= 0
        parts = [
            of_yes_no(truth[k, rows][known[k]], scores[k, rows][known[k]], weights[known[k]]) for k in (0, 1)
        ]
        cells, cell_weights = (truth[:, rows][known], scores[:, rows][known]), np.tile(weights, (2, 1))
        return mean_of(parts) | {
            "log_loss": sk.log_loss(*cells, sample_weight=(cell_weights * [[1], [3]])[known]),
            "brier": sk.brier_score_loss(*cells, sample_weight=cell_weights[known]),
        }

    settings = {"unscored_labels": ["-1"], "class_weights": ["b=3"]}
    return dict(zip("ab", truth, strict=True)), dict(zip("ab", scores, strict=True)), settings, expected


def multi_class(random):
    truth = random.integers(0, 3, CASES)
    scores = random.dirichlet([1, 1, 1], 12)[random.integers(0, 12, CASES)]

    def expected(rows, weights):
        true, given = truth[rows], scores[rows]
        return {
            **mean_of([of_scores(true == k, given[:, k], weights) for k in range(3)]),
            **of_labels(true, given.argmax(axis=1), weights, "macro"),
            "log_loss": sk.log_loss(true, given, sample_weight=weights * np.where(true == 2, 0.5, 1)),
            "brier": sk.brier_score_loss(true, given, sample_weight=weights),
        }

    columns = dict(zip("abc", scores.T, strict=True))
    return {"label": np.array(list("abc"))[truth]}, columns, {"class_weights": ["c=0.5"]}, expected


def ordinal(random):
    truth, grades = random.choice([0, 1, 4], CASES), random.integers(0, 6, CASES)
    weighting = str(random.choice(["quadratic", "linear", "unweighted"]))

    def expected(rows, weights):
        pair = truth[rows], grades[rows]
        by_distance = None if weighting == "unweighted" else weighting
        kappa = sk.cohen_kappa_score(*pair, labels=range(6), weights=by_distance, sample_weight=weights)
        return of_labels(*pair, weights, "macro") | of_numbers(*pair, weights) | {"kappa": kappa}

    return (
        {"label": truth},
        {"label": grades},
        {"classes": list("012345"), "kappa_weights": weighting},
        expected,
    )


def regression(random):
    truth, numbers = random.normal(size=(2, 2, CASES))
    columns = (dict(zip("ab", each, strict=True)) for each in (truth, numbers))
    return (
        *columns,
        {"label_columns": ["a", "b"]},
        lambda rows, weights: of_numbers(truth.T[rows], numbers.T[rows], weights),
    )


def survival(random):
    times, events = random.integers(1, 15, CASES), random.integers(0, 2, CASES)
    risks = random.integers(-5, int(random.choice([-3, 5, 500])), CASES)

    def expected(rows, weights):
        pairs = [
            (w * v, np.sign(risks[i] - risks[j]) / 2 + 0.5)
            for (i, w), (j, v) in itertools.permutations(zip(rows, weights, strict=True), 2)
            if events[i] and (times[i] < times[j] or (times[i] == times[j] and not events[j]))
        ]
        return {
            "c_index": sum(weight * right for weight, right in pairs) / sum(weight for weight, _ in pairs)
        }

    return {"time": times, "event": events}, {"risk": risks}, {}, expected


TASKS = [binary, multi_label, multi_class, ordinal, regression, survival]


def scored(tables, task, seed):
    """Score a random table by every metric of its task. Odd seeds have weights, and the rows are shuffled."""
    random = np.random.default_rng(seed)
    truth, sent, settings, expected = task(random)
    weights = random.choice([0, 0.3, 1, 1.7, 2.9], CASES) if seed % 2 else np.ones(CASES)
    patients, sites = random.integers(100, 150, CASES), random.choice(["north", "south"], CASES)
    name = task.__name__.replace("_", "-")
    metrics = [
        metric for metric, each in DEFINITIONS.items() if name in each.tasks and "ungrad" not in metric
    ]
    header, *rows = table(**sent).splitlines()
    submission = tables.file("sent.csv", "\n".join([header, *random.permutation(rows)]))
    truth = table(**truth, sample_weight=weights, patient=patients, site=sites)
    rubric = tables.rubric(truth, task=name, metrics=metrics, **settings)
    with local_context(rubric.kind) as context, open_bundle(tables.folder / "truth.csv") as files:
        split = scoring.score_with_records(rubric, submission, files, context)["all"]
    return rubric, split, expected, weights, patients, sites


@pytest.mark.parametrize("seed", [0, 1, 3, *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 30))])
@pytest.mark.parametrize("task", TASKS)
def test_every_metric_equals_its_oracle_overall_and_in_a_subgroup(tables, task, seed):
    _, split, expected, weights, _, sites = scored(tables, task, seed)
    rows = np.flatnonzero(weights)
    assert split.result.metrics == pytest.approx(expected(rows, weights[rows]), abs=1e-12, rel=0)
    rows = rows[sites[rows] == "south"]
    assert split.result.groups["site"]["south"] == pytest.approx(
        expected(rows, weights[rows]), abs=1e-12, rel=0
    )


@pytest.mark.parametrize("task", TASKS)
def test_drawn_values_equal_a_loop_over_resampled_patients(tables, task):
    rubric, split, expected, weights, patients, _ = scored(tables, task, 1)
    drawn = {
        name: each
        for (name, part), each in draws.compute(scoring.pooler_of(rubric), split.records).items()
        if not part
    }
    names = np.unique(patients[weights > 0])
    [counts] = counts_in_blocks(next(iter(drawn.values())).layout, len(names), 0, 2)
    for number, of_patient in enumerate(counts.T):
        chosen = np.repeat(names, of_patient)
        rows = np.concatenate([np.flatnonzero((patients == name) & (weights > 0)) for name in chosen])
        values = {name: each.values[number] for name, each in drawn.items()}
        assert values == pytest.approx(expected(rows, weights[rows]), abs=1e-12, rel=0)
