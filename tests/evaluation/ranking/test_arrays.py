"""The sums, tests and draws that work on all teams at once give the digits of their plain definitions."""

import math

import numpy as np
import pytest
from scipy import stats

from evaluation.contract import CaseResult, Metric
from evaluation.pipeline.aggregate import aggregate
from evaluation.ranking import Table, means, schemes, significance, standings
from evaluation.ranking.result_tables import ResultTables


@pytest.mark.parametrize("exponents", [(0, 1), (-30, 30), (-320, -300), (-300, 300)])
def test_sums_are_rounded_once(exponents):
    rng = np.random.default_rng(0)
    for count in (0, 1, 2, 7, 500):
        values = rng.normal(size=(20, count)) * 10.0 ** rng.integers(*exponents, size=(20, count))
        values[:10, count // 2 : count // 2 * 2] = -values[:10, : count // 2]  # These cancel.
        assert means.exact_sums(values).tolist() == [math.fsum(row) for row in values.tolist()]


@pytest.mark.parametrize("aggregation", ["mean", "unit-mean", "group-mean", "part-mean"])
def test_a_subgroups_mean_has_the_digits_that_scoring_gives_it(aggregation):
    rng = np.random.default_rng(1)
    grouping = {"grouping": "scope"} if aggregation == "group-mean" else {}
    metric = Metric(name="m", label="M", aggregation=aggregation, **grouping)
    weights = rng.choice([0, 0.1, 1, 3], 60).tolist()

    def values():
        return {"m": None if rng.random() < 0.2 else rng.random()}

    def case(number):
        groups = {"site": "ab"[number % 2]} | ({"scope": str(number % 3)} if number % 7 else {})
        layout = {"id": f"c{number}", "unit": f"u{number % 13}", "groups": groups, "weight": weights[number]}
        return CaseResult(**layout, metrics=values(), parts={"x": values(), "y": values()})

    teams = [[case(number) for number in rng.permutation(60).tolist()] for _ in range(5)]
    documents = [
        f'{{"metrics": {{}}, "cases": [{",".join(case.model_dump_json() for case in own)}]}}' for own in teams
    ]
    expected = [aggregate(metric, [case for case in own if case.groups["site"] == "a"]) for own in teams]
    assert ResultTables(documents, [metric]).means(metric, "site:a").tolist() == expected
    table = ResultTables(documents, [metric]).table(metric, "site:a")
    assert table.means.tolist() == expected
    assert table.resampled_means(np.ones((table.units, 1)))[:, 0] == pytest.approx(expected, abs=1e-12)


def test_wilcoxons_test_on_the_real_data_is_scipys_with_ties_zeros_and_gaps():
    rng = np.random.default_rng(2)
    gains = rng.normal(0.2, size=(12, 40))
    gains[2:6] = gains[2:6].round(1)
    gains[6:8] = np.sign(gains[6:8].round())
    gains[8, :5], gains[9, 0], gains[10, 0] = math.nan, -0.0, -gains[10, 1]
    z = significance.observed_z_scores(gains)
    for direction, alternative in enumerate(("greater", "less")):
        expected = stats.wilcoxon(
            gains, axis=1, alternative=alternative, correction=True, method="approx", nan_policy="omit"
        )
        assert stats.norm.sf(z[direction]) == pytest.approx(expected.pvalue, abs=1e-12)
    assert (z == significance.z_scores(gains, np.ones((40, 1)))[..., 0]).all()
    assert significance.observed_z_scores(np.zeros((1, 5))).tolist() == [[-math.inf], [-math.inf]]


@pytest.mark.parametrize("units", [1, 141, 1_001])
def test_the_draws_are_those_of_one_call_of_the_generator(units):
    picks = np.random.default_rng([20_211_028, 3]).integers(units, size=(1_000, units))
    expected = np.transpose([np.bincount(row, minlength=units) for row in picks])
    standings.draw(units, 1_000, task=3)[:] = 0  # A caller's change does not reach the next caller.
    assert (standings.draw(units, 1_000, task=3) == expected).all()


def test_intervals_and_medians_are_numpys():
    values = np.random.default_rng(3).random((6, 1_000))
    for draws in (1, 2, 41, 1_000):
        expected = np.quantile(values[:, :draws], (0.025, 0.975), axis=1)
        assert (standings.interval(values[:, :draws]) == expected).all()
    values[1, 3:], values[2, 4:] = math.nan, math.nan
    medians = schemes.scores(Table.of_values(values), "median-then-rank")[:, 0]
    assert medians.tolist() == np.nanmedian(values, axis=1).tolist()
