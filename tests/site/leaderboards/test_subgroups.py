"""Whatever subgroups are shown, no sum or difference of their scores covers fewer than ten cases."""

from itertools import combinations

import numpy as np
import pytest

from challenge.domain.leaderboards import case_classes
from challenge.domain.leaderboards.subgroups import choose_withheld
from evaluation.contract import CaseColumns, CaseResult, Metric, Scores
from evaluation.pipeline.pooled_records import PooledRecords

ACCURACY = Metric(name="accuracy", label="Accuracy")


def cases_of(**groupings):
    rows = zip(*groupings.values(), strict=True)
    return [
        CaseResult(id=str(n), groups=dict(zip(groupings, row, strict=True))) for n, row in enumerate(rows)
    ]


def test_two_large_subgroups_that_differ_in_one_case_are_not_both_shown():
    cases = cases_of(site=["x"] * 20 + ["y"] * 20, scanner=["p"] * 21 + ["q"] * 19)
    assert choose_withheld(cases, [ACCURACY], ["accuracy"]).subgroups == {("site", "x"), ("site", "y")}


def test_crossing_subgroups_with_a_rare_combination_are_shown_since_it_cannot_be_isolated():
    cases = cases_of(site=["x"] * 61 + ["y"] * 80, sex=["f"] * 60 + ["m"] * 41 + ["f"] * 40)
    assert choose_withheld(cases, [ACCURACY], ["accuracy"]).subgroups == set()


def test_a_subgroup_that_one_heavy_case_outweighs_is_withheld():
    cases = cases_of(site=["x"] * 12 + ["y"] * 2_000)
    assert choose_withheld(cases, [ACCURACY], ["accuracy"]).subgroups == set()
    cases[0] = cases[0].model_copy(update={"weight": 10})
    assert ("site", "x") in choose_withheld(cases, [ACCURACY], ["accuracy"]).subgroups


@pytest.mark.parametrize("seed", range(30))
def test_no_combination_of_shown_scores_isolates_a_few_cases(seed):
    """Some combination lies within a set of cases exactly if dropping their columns lowers the rank."""
    rng = np.random.default_rng(seed)
    first = rng.choice(list("abc"), 80, p=rng.dirichlet([1, 1, 1]))
    second = np.where(rng.random(80) < 0.9, first, rng.choice(list("abc"), 80))
    cases = cases_of(site=first.tolist(), scanner=second.tolist())
    hidden = choose_withheld(cases, [ACCURACY], ["accuracy"]).subgroups
    shown = {pair for case in cases for pair in case.groups.items()} - hidden
    sums = np.array(
        [[True] * 80, *([case.groups[by] == name for case in cases] for by, name in shown)], float
    )
    cells = [(first == one) & (second == other) for one in "abc" for other in "abc"]
    small = [cell for cell in cells if 0 < cell.sum() < 10]
    for count in range(1, len(small) + 1):
        for chosen in combinations(small, count):
            if (few := np.any(chosen, axis=0)).sum() < 10:
                assert np.linalg.matrix_rank(sums[:, ~few]) == np.linalg.matrix_rank(sums)


def test_cases_with_weights_of_their_own_form_few_classes():
    ids, weights = [str(number) for number in range(3_000)], np.linspace(1, 4, 3_000)
    columns = CaseColumns(ids=ids, weights=weights, groups={"site": ["x", "y", None] * 1_000})
    classes = case_classes.count([], [], PooledRecords.of(Scores(case_columns=columns), ids))
    assert len(classes) == 3 * 9  # The weights from 1 to 4 span eight quarters of an octave.
    for groups in ({"site": "x"}, {"site": "y"}, {}):
        alike = [each for each in classes if each.groups == groups]
        assert sum(each.size for each in alike) == 1_000
        assert sum(each.size * each.weight for each in alike) == pytest.approx(2_500, rel=0.01)
