"""The bootstrap values of pooled metrics and of means of parts, against plain loops."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from evaluation.contract import CaseResult, Metric
from evaluation.ranking import Table, differences
from evaluation.ranking.pooled import draws
from evaluation.ranking.pooled.samples import counts_in_blocks
from evaluation.ranking.pooled.table import PooledTable, draw_together, table_of
from evaluation.ranking.result_tables import ResultTables
from tests.support import pooled
from tests.support.pooled import AUROC, DICE, auroc_records, dice_records


def counts_of(drawn):
    """Return how often each unit is in each draw, as draws × units."""
    return np.hstack(list(counts_in_blocks(drawn.layout, drawn.units, 0, len(drawn.values)))).T.astype(int)


def test_the_draws_are_the_raw_bits_of_pcg64_however_they_are_divided_into_blocks():
    # NumPy's own test data for PCG64 begin with these values for the seed 0xdeadbeaf.
    bits = [0x60D24054E17A0698, 0xD5E79D89856E4F12, 0xD254972FE64BD782]
    [first] = counts_in_blocks("deadbeaf", 3, 0, 1)
    assert first[:, 0].tolist() == np.bincount([each % 3 for each in bits], minlength=3).tolist()
    [whole] = counts_in_blocks("1f", 7, 0, 30)
    blocks = list(counts_in_blocks("1f", 7, 11, 30, rows=10**6))
    assert max(block.shape[1] for block in blocks) == 4
    assert np.array_equal(np.hstack(blocks), whole[:, 11:])


def test_drawn_auroc_is_scikit_learns_on_the_drawn_patients_overall_and_in_a_subgroup():
    random = np.random.default_rng(1)
    positive, weights = random.random(80) < 0.4, random.integers(1, 3, 80)
    scores, patient = (random.normal(size=80) + positive).round(1), np.arange(80) // 2
    site = np.where(patient < 15, "x", "y")
    records = auroc_records(
        positive, scores, units=[f"p{n:02}" for n in patient], weights=weights, groups={"site": site.tolist()}
    )
    computed = draws.compute(AUROC, records)
    assert {key: drawn.units for key, drawn in computed.items()} == {
        ("auroc", ""): 40,
        ("auroc", "site:x"): 15,
        ("auroc", "site:y"): 25,
    }
    for subgroup, first_patient in (("", 0), ("site:y", 15)):
        drawn = computed["auroc", subgroup]
        for counts, value in zip(counts_of(drawn)[::40], drawn.values[::40], strict=True):
            patients = first_patient + np.repeat(np.arange(len(counts)), counts)
            cases = np.concatenate([2 * patients, 2 * patients + 1])
            expected = roc_auc_score(positive[cases], scores[cases], sample_weight=weights[cases])
            assert value == pytest.approx(expected, abs=1e-12)


def test_drawn_pooled_dice_is_a_plain_loops_overall_and_for_each_part(tmp_path):
    random = np.random.default_rng(2)
    summed = random.lognormal(0, 2, (12, 3))
    summed[2:, 2] = 0  # Some draws lack this organ.
    shared = summed * random.random((12, 3)) / 2
    draws.write(draws.compute(DICE, dice_records(shared, summed)), tmp_path / "draws")
    computed = draws.read(tmp_path / "draws", ["pooled_dice"])
    overall, rare = computed["pooled_dice", ""], computed["pooled_dice", "part:organ2"]
    assert (overall.units_with_data, rare.units_with_data, np.sum(~np.isnan(rare.values)) >= 1000) == (
        12,
        2,
        True,
    )
    for number, counts in enumerate(counts_of(overall)[:100]):
        cases = np.repeat(np.arange(12), counts)
        dice = [2 * sum(shared[cases, n]) / sum(summed[cases, n]) for n in range(3) if summed[cases, n].any()]
        assert overall.values[number] == pytest.approx(np.mean(dice), abs=1e-12)
        assert rare.values[number] == pytest.approx(dice[2] if len(dice) == 3 else np.nan, nan_ok=True)


def test_a_draw_that_lacks_a_class_is_replaced_for_every_team_and_for_an_ordinary_metric_too():
    random, positive = np.random.default_rng(3), np.arange(20) < 2
    teams = [auroc_records(positive, random.normal(size=20)) for _ in range(2)]
    values = random.random((2, 19))
    ordinary = replace(Table.of_values(values), names=pooled.case_ids(20)[1:])
    together = draw_together([pooled.table(AUROC, teams), ordinary], 1_000)
    drawn_auroc, drawn_means = (table.resampled_means(counts) for table, counts in together)
    own = [draws.compute(AUROC, team)["auroc", ""] for team in teams]
    counts = counts_of(own[0])
    usable = np.flatnonzero(counts[:, :2].any(axis=1))[:1_000]
    assert usable[-1] > 1_050
    assert np.array_equal(drawn_auroc, [each.values[usable] for each in own])
    assert drawn_means == pytest.approx(values @ counts[usable, 1:].T / counts[usable, 1:].sum(axis=1))


def test_draws_that_cannot_be_paired_leave_only_the_scores():
    positive, scores = np.arange(20) < 10, np.arange(20.0) % 7
    one, other = (
        draws.compute(AUROC, auroc_records(positive, scores, weights=weights))["auroc", ""]
        for weights in (np.ones(20), np.arange(1, 21))
    )
    assert isinstance(table_of(np.array([0.5, np.nan]), [one, None]), PooledTable)
    for second in (other, None, replace(one, values=np.full(1_000, np.nan))):
        table = table_of(np.array([0.5, 0.6]), [one, second])
        assert (table.means.tolist(), table.units) == ([0.5, 0.6], 0)


@pytest.mark.parametrize(("positives", "freedom"), [(1, 0), (5, 4.2), (100, 198)])
def test_a_rare_class_leaves_few_degrees_of_freedom(positives, freedom):
    records = auroc_records(np.arange(200) < positives, np.arange(200.0) % 7)
    assert draws.compute(AUROC, records)["auroc", ""].freedom == pytest.approx(freedom, abs=0.01)


def test_the_standard_error_of_a_difference_in_auroc_agrees_with_delongs():
    random, positive = np.random.default_rng(4), np.arange(500) < 150
    scores = random.normal(size=500) + random.normal(size=(2, 500)) + 1.5 * positive
    in_order = (scores[:, positive, None] > scores[:, None, ~positive]).astype(float)
    gains = in_order[0] - in_order[1]
    delong = np.sqrt(gains.mean(axis=1).var(ddof=1) / 150 + gains.mean(axis=0).var(ddof=1) / 350)
    table = pooled.table(AUROC, [auroc_records(positive, own) for own in scores])
    leads = differences.paired_t(table)
    assert leads.standard_errors(np.array([0]))[0, 1] == pytest.approx(delong, rel=0.07)


@pytest.mark.parametrize("subgroup", ["", "site:x", "part:2"])
def test_a_mean_of_parts_is_resampled_by_case(subgroup):
    random = np.random.default_rng(5)
    values = np.where(random.random((2, 12, 3)) < 0.3, np.nan, random.random((2, 12, 3)))
    values[:, :, 2] = random.random((2, 12))

    def plainly(own):
        own = own[:, 2:] if subgroup == "part:2" else own
        return np.mean([np.nanmean(column) for column in own.T if not np.isnan(column).all()])

    def document(own):
        cases = [
            CaseResult(
                id=f"{number:02}",
                groups={"site": "x" if number < 8 else "y"},
                metrics={"dice": np.nanmean(row)},
                parts={str(part): {"dice": None if np.isnan(v) else v} for part, v in enumerate(row)},
            ).model_dump()
            for number, row in enumerate(own)
        ]
        return json.dumps({"cases": cases, "metrics": {"dice": plainly(own)}})

    metric = Metric(name="dice", label="Dice", aggregation="part-mean")
    table = ResultTables(map(document, values), [metric]).table(metric, subgroup)
    values = values[:, :8] if subgroup == "site:x" else values
    count = values.shape[1]
    assert table.means == pytest.approx([plainly(own) for own in values])
    for cases in random.integers(count, size=(20, count)):
        counts = np.bincount(cases, minlength=count)[:, None].astype(float)
        assert table.resampled_means(counts)[:, 0] == pytest.approx([plainly(own[cases]) for own in values])
    left_out = np.array([plainly(np.delete(values[0], case, axis=0)) for case in range(count)])
    assert np.linalg.norm(table.jackknife_deviations()[0]) == pytest.approx(
        np.sqrt((count - 1) * left_out.var())
    )
    if subgroup != "part:2":
        assert table.by_unit == pytest.approx(np.nanmean(values, axis=2))


@pytest.mark.long
@pytest.mark.parametrize("model", pooled.MODELS)
def test_equal_teams_seldom_get_a_verdict_and_a_far_worse_one_does(model):
    equal = pooled.simulate(pooled.MODELS[model], 30, [0.8] * 10, 200)
    # The limits are 5% and two standard errors of the simulation.
    assert equal.any_verdict < 0.081
    assert equal.pair_verdict < 0.064
    assert pooled.simulate(pooled.MODELS[model], 200, [0.9, 0.5], 30).last_is_behind >= 0.9
