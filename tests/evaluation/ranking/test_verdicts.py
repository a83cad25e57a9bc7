"""Verdicts, rank intervals and intervals of differences: against SciPy, each other, and simulation."""

import math

import numpy as np
import pytest
from scipy import stats

from evaluation.contract import CaseResult, Metric
from evaluation.pipeline.aggregate import CaseLayout, mean_of
from evaluation.ranking import SCHEMES, Table, rank
from tests.evaluation.ranking.test_ranking import column, command, ranked
from tests.support.files import write

DISTRIBUTIONS = {
    "Beta(18, 2)": lambda rng, size: rng.beta(18, 2, size),
    "with 5% zeros": lambda rng, size: rng.beta(18, 2, size) * (rng.random(size) >= 0.05),
    "0 or 1, evenly": lambda rng, size: (rng.random(size) < 0.5) * 1.0,
    "0 or 1, 80% right": lambda rng, size: (rng.random(size) < 0.8) * 1.0,
}


def judgements(values, scheme="mean-then-rank", **options):
    draws = 0 if "mean" in scheme else 1_000
    return rank(Table.of_values(values, **options), scheme, bootstrap=draws).judgements


def interval(difference):
    return difference.low, difference.high


@pytest.mark.parametrize(("teams", "higher"), [(2, True), (7, True), (7, False)])
def test_differences_of_means_are_scipys_paired_t_intervals_with_bonferronis_correction(teams, higher):
    values = np.random.default_rng(teams).beta(np.linspace(4, 18, teams)[:, None], 2, (teams, 12))
    found = rank(Table.of_values(values, higher_is_better=higher), bootstrap=0)
    confidence, leader = 1 - 0.05 / math.comb(teams, 2), found.order[0]
    for team in found.order[1:]:
        test = stats.ttest_rel(values[team], values[leader])
        judgement = found.judgements[team]
        assert interval(judgement.to_leader) == pytest.approx(test.confidence_interval(confidence), abs=1e-9)
        assert judgement.verdict == ("behind" if test.pvalue < 1 - confidence else "level")


@pytest.mark.parametrize(
    "how", [{}, {"aggregation": "group-mean", "grouping": "g"}, {"aggregation": "unit-mean"}]
)
def test_the_standard_error_is_that_of_leaving_out_each_unit_in_turn(how):
    rng = np.random.default_rng(0)
    groups = [*rng.choice(["x", "y"], 39), "alone"]
    cases = [
        CaseResult(id=str(n), unit=f"u{n // 3:02}", groups={"g": str(group)}, weight=1 + n % 4)
        for n, group in enumerate(groups)
    ]
    metric, values = Metric(name="m", label="M", **how), rng.random((2, 40))

    def gap_without(unit):
        kept = [n for n, case in enumerate(cases) if case.unit != unit]
        layout = CaseLayout.of(metric, [cases[n] for n in kept])
        return mean_of(layout, values[0, kept].tolist()) - mean_of(layout, values[1, kept].tolist())

    gaps = np.array([gap_without(unit) for unit in sorted({case.unit for case in cases})])
    deviations = Table.of_cases(CaseLayout.of(metric, cases), values).jackknife_deviations()
    assert np.linalg.norm(deviations[0] - deviations[1]) == pytest.approx(math.sqrt(13 * gaps.var()))


@pytest.mark.parametrize("teams", [7, 50])
def test_a_score_of_zero_is_significantly_worse_than_the_leader_on_twelve_cases(teams):
    values = np.random.default_rng(0).beta(18, 2, (teams, 12))
    values[-1] = 0
    last = judgements(values)[-1]
    assert (last.verdict, last.rank_low, last.rank_high) == ("behind", teams, teams)


def test_copies_and_a_difference_in_the_last_digit_are_not_significantly_different():
    values = np.tile(np.random.default_rng(0).random(40), (4, 1))
    values[2, 0] -= 1e-9
    values[3] = np.nextafter(values[3], 0)
    assert {(each.rank_low, each.rank_high) for each in judgements(values)} == {(1, 4)}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_too_few_cases_get_the_verdict_too_few(scheme):
    values = np.array([[0.9], [0.1]]) + np.random.default_rng(0).normal(0, 0.01, (2, 30))
    few = judgements(values[:, :9], scheme)
    assert [(each.verdict, each.rank_low, each.to_leader.low) for each in few] == [
        ("leads", None, None),
        ("too-few", None, None),
    ]
    assert [(each.verdict, each.rank_low, each.rank_high) for each in judgements(values, scheme)] == [
        ("leads", 1, 1),
        ("behind", 2, 2),
    ]


def test_a_team_with_few_values_is_not_compared_and_spoils_nothing_for_the_others():
    values = np.array([[0.9], [0.5], [0.7]]) + np.random.default_rng(0).normal(0, 0.01, (3, 12))
    values[2, 2:] = math.nan
    assert [(each.verdict, each.rank_low, each.rank_high) for each in judgements(values)] == [
        ("leads", 1, 2),
        ("behind", 2, 3),
        ("too-few", None, None),
    ]


def test_by_mean_rank_a_team_is_behind_only_if_the_tasks_together_say_so():
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 3, 20))
    clear, other_way = np.array([[3], [2], [1]]), np.array([[2], [3], [1]])
    found = rank([Table.of_values(clear + noise[0]), Table.of_values(other_way + noise[1])], bootstrap=0)
    assert [(each.verdict, each.rank_low, each.rank_high) for each in found.judgements] == [
        ("leads", 1, 2),
        ("leads", 1, 2),
        ("behind", 3, 3),
    ]
    # Where one task is all chance, the last team could be first in it: (3 + 1) / 2 against (1 + 3) / 2.
    found = rank([Table.of_values(clear + noise[0]), Table.of_values(noise[2])], bootstrap=0)
    assert "behind" not in {each.verdict for each in found.judgements}


def random_leaderboard(seed):
    rng = np.random.default_rng(seed)
    teams, cases, scheme = rng.integers(2, 9), rng.integers(8, 45), SCHEMES[seed % len(SCHEMES)]

    def table():
        skill = rng.normal(0, rng.choice([0.01, 0.3, 3]), (teams, 1))
        values = skill + rng.normal(size=cases) + rng.normal(size=(teams, cases)) * rng.random((teams, 1))
        values = np.round(values) if rng.random() < 0.3 else values
        values[rng.integers(teams)] = values[0]
        values[rng.random(values.shape) < rng.choice([0, 0.05])] = math.nan
        return Table.of_values(values, higher_is_better=bool(rng.integers(2)))

    return rank([table() for _ in range(rng.choice([1, 1, 2, 3]))], scheme, bootstrap=200)


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 5_000), marks=pytest.mark.long)], ids=str
)
def test_no_verdict_contradicts_a_rank_interval_or_an_interval_of_a_difference(seeds):
    seen = set()
    for found in map(random_leaderboard, seeds):
        ranks, teams = [each.rank for each in found.standings], range(len(found.order))
        leaders = [team for team in teams if ranks[team] == 1]
        differences = [found.differences_of(team) for team in teams]
        apart = [[differences[one][other].is_significant for other in teams] for one in teams]
        for team, own in enumerate(found.judgements):
            seen.add(own.verdict)
            assert (own.verdict == "leads") == (ranks[team] == 1)
            assert (own.verdict == "behind") == all(apart[team][leader] for leader in leaders)
            assert (own.verdict == "behind") == own.to_leader.is_significant
            if own.rank_low is None:
                assert not any(apart[team])
                continue
            assert own.rank_low == 1 + sum(
                apart[team][other] and ranks[other] < ranks[team] for other in teams
            )
            assert own.rank_high == len(teams) - sum(apart[team][o] and ranks[o] > ranks[team] for o in teams)
            assert own.rank_low <= ranks[team] <= own.rank_high
            for other, difference in differences[team].items():
                assert apart[team][other] == apart[other][team]
                assert (
                    difference.low is None
                    or difference.low <= difference.value + 1e-9 <= difference.high + 2e-9
                )
            if own.verdict == "level":  # Then it could share a rank with a leader.
                assert own.rank_low <= max(found.judgements[leader].rank_high or 0 for leader in leaders)
    assert seen == {"leads", "level", "behind", "too-few"}


def false_verdicts(distribution, cases, teams, *, scheme="mean-then-rank", challenges=2_000):
    """Return the share of challenges among equal teams in which some pair is told apart."""
    rng = np.random.default_rng([cases, teams])
    found = (judgements(DISTRIBUTIONS[distribution](rng, (teams, cases)), scheme) for _ in range(challenges))
    return np.mean([any((team.rank_low or 1) > 1 for team in each) for each in found])


def power(challenges=2_000):
    """Return how often a team 0.10 ± 0.03 behind the leader of 50 is called worse, on 12 cases."""
    rng, called = np.random.default_rng(0), 0
    for _ in range(challenges):
        values = rng.beta(18, 2, (50, 12))
        values[-1] = values[values[:-1].mean(axis=1).argmax()] - rng.normal(0.10, 0.03, 12)
        called += judgements(values)[-1].verdict == "behind"
    return called / challenges


def test_equal_teams_are_seldom_called_different_and_a_real_gap_is_found():
    assert false_verdicts("Beta(18, 2)", 12, 10, challenges=500) <= 0.065
    assert power(200) >= 0.9


@pytest.mark.long
@pytest.mark.parametrize("teams", [2, 10, 50])
@pytest.mark.parametrize("cases", [12, 100])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_equal_teams_are_called_different_in_at_most_one_challenge_of_fifteen(distribution, cases, teams):
    assert false_verdicts(distribution, cases, teams) <= 0.065


@pytest.mark.long
@pytest.mark.parametrize("scheme", SCHEMES[1:])
@pytest.mark.parametrize(("cases", "teams"), [(12, 2), (13, 2), (12, 5)])
def test_the_other_schemes_hold_their_error_rate_on_few_cases(scheme, cases, teams):
    assert false_verdicts("Beta(18, 2)", cases, teams, scheme=scheme, challenges=1_000) <= 0.065


@pytest.mark.parametrize(
    ("sizes", "teams", "challenges"),
    [
        ((100, 100, 2), 10, 200),
        *(
            pytest.param(sizes, teams, 2_000, marks=pytest.mark.long)
            for sizes in ((100, 100, 2), (100, 100, 10), (50, 50, 2, 2, 1), (1,) * 40)
            for teams in (2, 10)
        ),
    ],
)
def test_a_small_subgroup_in_a_mean_of_subgroup_means_brings_no_false_verdicts(sizes, teams, challenges):
    groups = [str(group) for group, size in enumerate(sizes) for _ in range(size)]
    layout, rng = (
        CaseLayout([1] * len(groups), groups, list(map(str, range(len(groups))))),
        np.random.default_rng(0),
    )
    tables = (
        Table.of_cases(layout, (rng.random((teams, len(groups))) < 0.5) * 1.0) for _ in range(challenges)
    )
    told_apart = [any(each.rank_low > 1 for each in rank(table, bootstrap=0).judgements) for table in tables]
    assert np.mean(told_apart) <= 0.065


@pytest.mark.long
def test_a_team_a_tenth_behind_the_leader_of_fifty_is_called_worse():
    assert power() >= 0.9


def test_the_command_keeps_its_keys_and_adds_and_prints_the_verdict(tmp_path):
    gaps = {"A": [0] * 12, "B": [0.01, -0.03] * 6, "C": [-0.5, -0.7] * 6}
    rows = [f"{name},{n},{0.8 + gap}" for name, own in gaps.items() for n, gap in enumerate(own)]
    path = write(tmp_path / "s.csv", "\n".join(["team,case,value", *rows]).encode())
    found = ranked(path)
    assert column(found, "verdict") == {"A": "leads", "B": "level", "C": "behind"}
    assert column(found, "verdict_rank_high") == {"A": 2, "B": 2, "C": 3}
    margin = stats.t.isf(0.05 / 6, 11) * 0.1 / math.sqrt(11)
    assert column(found, "difference_low")["C"] == pytest.approx(-0.6 - margin)
    assert {"rank_low", "rank_high", "p_first", "score_low", "score_high"} < found["ranking"][0].keys()
    assert column(ranked(path, "--bootstrap", 0), "verdict") == column(found, "verdict")
    printed = " ".join(command(path).stdout.split())
    assert "3–3 Significantly worse" in printed
    assert "1–2 Not significantly" in printed
