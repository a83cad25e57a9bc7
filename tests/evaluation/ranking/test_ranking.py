"""The ranking library and its command, against challengeR, SciPy and simulation."""

import json
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from challenge.cli import app
from evaluation.contract import CaseResult, Metric
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.ranking import SCHEMES, Table, orders, rank, schemes, significance
from evaluation.ranking.standings import draw
from tests.support.data import real_data
from tests.support.files import write

TASKS = [("challenger_example", f"c_{name}") for name in ("ideal", "random", "worstcase")]
TASKS.append(("ties_missing", "synthetic"))
METHODS = {scheme.replace("-", "_"): ["--scheme", scheme] for scheme in SCHEMES[:4]} | {
    "test_then_rank_unadjusted": ["--scheme", "test-then-rank"],
    "test_then_rank_holm": ["--scheme", "test-then-rank", "--holm"],
}


def command(*arguments):
    return CliRunner().invoke(app, ["rank", *map(str, arguments)])


def ranked(*arguments):
    done = command(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def column(found, key):
    return {row["name"]: row[key] for row in found["ranking"]}


@cache
def by_challenger(name, task):
    return json.loads(real_data(f"ranking/{name}_expected.json").read_text())[task]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("name", "task"), TASKS)
def test_ranks_and_significance_equal_challengers(name, task, method):
    found = ranked(real_data(f"ranking/{name}.csv"), "--task", task, "--bootstrap", 0, *METHODS[method])
    expected = by_challenger(name, task)
    assert column(found, "rank") == {row["algorithm"]: row["rank"] for row in expected[method]}
    assert column(found, "score") == pytest.approx(
        {row["algorithm"]: row["score"] for row in expected[method]}
    )
    assert found["beats"] == expected["significance_map_holm_beats"]


@pytest.mark.parametrize(("name", "task"), TASKS)
def test_the_bootstrap_agrees_with_challengers_within_sampling_error(name, task):
    found = ranked(real_data(f"ranking/{name}.csv"), "--task", task, "--bootstrap", 10_000)
    expected, rows = (
        by_challenger(name, task)["bootstrap_mean_then_rank"],
        {r["name"]: r for r in found["ranking"]},
    )
    for theirs in expected["ranks"]:
        ours, share = rows[theirs["algorithm"]], max(theirs["p_first"], 0.002)
        assert abs(ours["p_first"] - theirs["p_first"]) <= 4 * math.sqrt(share * (1 - share) / 1_000)
        assert max(abs(ours["rank_low"] - theirs["q025"]), abs(ours["rank_high"] - theirs["q975"])) <= 1
    tau = expected["tau_median"]
    assert found["tau_median"] == (pytest.approx(tau, abs=0.01) if isinstance(tau, int | float) else None)


def tied_values(seed, teams=4, cases=12):
    values = np.random.default_rng(seed).integers(0, 6, (teams, cases)) / 4
    return values + np.arange(teams)[:, None] / 4


def plainly(values, scheme):
    """Each scheme's scores, by SciPy."""
    if scheme == "test-then-rank":
        options = {"alternative": "greater", "method": "approx", "correction": True}
        beaten = [
            [(a != b).any() and stats.wilcoxon(a, b, **options).pvalue <= 0.05 for b in values]
            for a in values
        ]
        return np.sum(beaten, axis=1) / (len(values) - 1)
    values = stats.rankdata(-values, "min", axis=0) if scheme.startswith("rank") else values
    return np.mean(values, axis=1) if "mean" in scheme else np.median(values, axis=1)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("seed", range(3))
def test_each_draw_repeats_the_whole_scheme(scheme, seed):
    values, counts = tied_values(seed), draw(12, 4)
    expected = [plainly(np.repeat(values, each.astype(int), axis=1), scheme) for each in counts.T]
    assert (counts.sum(axis=0) == 12).all()
    assert pytest.approx(np.array(expected)) == schemes.scores(Table.of_values(values), scheme, counts).T


def test_four_equal_gains_have_the_p_value_of_challenger_and_not_scipys_exact_one():
    z = significance.z_scores(np.full((1, 4), 0.5), np.ones((4, 1)))[0, 0, 0]
    assert significance.p_value(z) == pytest.approx(0.0359, abs=5e-5)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=2, max_size=9))
def test_ranks_and_tau_equal_scipys(pairs):
    full, drawn = np.array(pairs, np.int32).T
    assert orders.ranks(full[:, None] * 1.0)[:, 0].tolist() == stats.rankdata(full, "min").tolist()
    expected = stats.kendalltau(full, drawn).statistic
    assert orders.kendall_tau(full, drawn[:, None])[0] == pytest.approx(expected, nan_ok=True)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from(SCHEMES))
def test_copies_tie_in_every_draw_and_the_other_direction_mirrors(seed, scheme):
    values = np.random.default_rng(seed).random((3, 23))[[0, 1, 2, 1, 0]]
    found = rank(Table.of_values(values), scheme, bootstrap=50).standings
    mirrored = rank(Table.of_values(-values, higher_is_better=False), scheme, bootstrap=50).standings
    ranks = [
        [replace(each, score=0, score_low=0, score_high=0) for each in side] for side in (found, mirrored)
    ]
    assert ranks[0] == ranks[1]
    assert ranks[0][:2] == ranks[0][:2:-1]


CASES = [
    CaseResult(id="1", unit="a", groups={"scope": "x"}, weight=1),
    CaseResult(id="2", unit="a", groups={"scope": "y"}, weight=3),
    CaseResult(id="3", unit="b", groups={"scope": "y"}, weight=1),
    CaseResult(id="4", unit="c", weight=2),
    CaseResult(id="5", unit="d", groups={"scope": "y"}, weight=0),
]


@pytest.mark.parametrize(
    ("how", "whole", "a_twice_and_b"),
    [
        ({}, (1 + 1.5 + 0 + 0.5) / 7, (2 + 3 + 0) / 9),
        ({"aggregation": "group-mean", "grouping": "scope"}, (1 + 1.5 / 4) / 2, (1 + 3 / 7) / 2),
        ({"aggregation": "unit-mean"}, (2.5 / 4 + 0 + 0.25) / 3, (2 * 2.5 / 4 + 0) / 3),
    ],
)
def test_means_follow_the_contract_and_resample_whole_units(how, whole, a_twice_and_b):
    layout = CaseLayout.of(Metric(name="m", label="M", **how), CASES)
    table = Table.of_cases(layout, np.array([[1, 0.5, 0, 0.25, 9]]))
    assert table.units == (2 if "grouping" in how else 3)
    assert [table.means[0], table.resampled_means(np.ones((table.units, 1)))[0, 0]] == pytest.approx(
        [whole] * 2
    )
    assert table.resampled_means(np.array([[2.0], [1], [0]])[: table.units])[0, 0] == pytest.approx(
        a_twice_and_b
    )


def test_a_units_value_weighs_groups_as_the_mean_does():
    cases = [CaseResult(id=f"{u}{n}", unit=u, groups={"scope": "xyyyy"[n]}) for u in "ab" for n in range(5)]
    layout = CaseLayout.of(Metric(name="m", label="M", aggregation="group-mean", grouping="scope"), cases)
    table = Table.of_cases(layout, np.array([[1, 1, 0, 0, 0] * 2, [0, 1, 1, 1, 1] * 2], float))
    assert table.by_unit.tolist() == [pytest.approx([(1 + 1 / 4) / 2] * 2), pytest.approx([1 / 2] * 2)]


@pytest.mark.parametrize("scheme", ["rank-then-mean", "rank-then-median"])
def test_inventing_an_organ_wins_no_case(scheme):
    found = rank(Table.of_values([[0.9, math.nan, math.nan], [0.3, 0, 0]]), scheme)
    assert [(each.rank, each.score) for each in found.standings] == [(1, 1), (2, 2)]


@pytest.mark.parametrize("higher", [True, False])
def test_a_set_metric_has_no_interval_and_no_score_is_never_ranked(higher):
    found = rank(Table.of_sets([5, math.nan, 7], higher_is_better=higher))
    assert [each.rank for each in found.standings] == ([2, None, 1] if higher else [1, None, 2])
    assert ({each.rank_low for each in found.standings}, found.tau_median) == ({None}, None)
    assert found.beats == {0: [], 2: []}
    with pytest.raises(ValueError, match="needs a value for each case"):
        rank(Table.of_sets([5, 7]), "rank-then-mean")


def test_only_the_best_200_are_tested():
    values = np.arange(203)[:, None] + np.zeros(40)
    found = rank(Table.of_values(values), "test-then-rank", bootstrap=0)
    assert [each.rank for each in found.standings[:5]] == [201, 201, 201, 200, 199]
    assert (found.order[-3:], len(found.beats), len(found.beats[202])) == ([2, 1, 0], 200, 199)


def test_tasks_combine_by_mean_rank_and_a_team_that_skips_one_is_last_there(tmp_path):
    rows = "task,team,case,value\nx,A,1,3\nx,B,1,2\nx,C,1,1\ny,B,1,1\ny,D,1,NA\n"
    found = ranked(write(tmp_path / "s.csv", rows.encode()))
    assert column(found, "score") == {"B": (2 + 1) / 2, "A": (1 + 3) / 2, "C": 3, "D": None}
    assert column(found["tasks"]["y"], "rank") == {"B": 1, "A": None, "C": None, "D": None}
    assert "All tasks, by mean rank" in command(tmp_path / "s.csv").stdout


def test_missing_cases_need_a_worst_value_where_lower_is_better(tmp_path):
    path = write(tmp_path / "s.csv", "Team;Case;Value\r\nA;1;0,5\r\nB;1;1\r\nB;2;2\r\n".encode("utf-16"))
    refused = command(path, "--lower-is-better")
    assert (refused.exit_code, "Give --worst" in refused.stderr) == (2, True)
    assert column(ranked(path, "--lower-is-better", "--worst", 9), "score") == {"B": 1.5, "A": 4.75}
    assert (
        "leaving a case out would improve a score" in command(path, "--lower-is-better", "--worst", 0).stderr
    )
    assert "With only 2 cases, the confidence intervals are not reliable" in command(path).stderr
    assert column(ranked(path), "score") == {"B": 1.5, "A": 0.25}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("A,1,0.5\nA,1,0.6", "line 3, gives A's case 1 again"),
        ("A,1,inf", "no finite number"),
        ("A,1,90%", "no finite number"),
        ('A,1,"1,234"', "could mean two things"),
        ('A,1,"980,5"\nA,2,1.234', "may separate thousands"),
        (",1,0.5", "has no algorithm"),
    ],
)
def test_a_table_that_could_mislead_is_refused(tmp_path, rows, words):
    done = command(write(tmp_path / "s.csv", f"algorithm,case,value\n{rows}\n".encode()))
    assert (done.exit_code, words in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "rows",
    [
        "Lab é,001,0.9\nLab é,002,0.8\nB,1,0.7\nB,2,0.6",
        "Lab é,1,0.9\nLab é,2,0.8\nB,1.0,0.7\nB,2.0,0.6",
        "Lab é,case_01,0.9\nLab é,case_02,0.8\nB,Case_1,0.7\nB,Case_2,0.6",
        "Lab é,1,0.9\nLab\N{NO-BREAK SPACE}é,2,0.8\nB,1,0.7\nB,2,0.6",
        "Lab é,1,0.9\nLab  e\N{COMBINING ACUTE ACCENT}\N{ZERO WIDTH SPACE},2,0.8\nB,1,0.7\nB,2,0.6",
        "Lab é,1,0.9\nLAB É,2,0.8\nB,1,0.7\nB,2,0.6",
    ],
)
def test_one_team_or_case_in_two_spellings_is_one(tmp_path, rows):
    found = ranked(write(tmp_path / "s.csv", f"algorithm,case,value\n{rows}\n".encode()), "--bootstrap", 0)
    assert column(found, "score") == pytest.approx({"Lab é": 0.85, "B": 0.65})


def test_like_spellings_stay_apart_where_the_table_has_values_for_both(tmp_path):
    path = write(tmp_path / "s.csv", b"team,case,value\nA,01,1\nA,1,0\na,01,0.5\na,1,0.25\n")
    assert column(ranked(path, "--bootstrap", 0), "score") == {"A": 0.5, "a": 0.375}
    path = write(tmp_path / "s.csv", b"team,case,value\nA,01,1\nB,1,0\n")
    assert "“01”, “1” are treated as spellings of the same name." in command(path).stderr


def beta(rng, size, zeros=0.0):
    return rng.beta(18, 2, size) * (rng.random(size) >= zeros)


def coverage(cases, zeros):
    """Each row is a challenge of its own, and each twenty get the cases in a new order."""
    rng, mean = np.random.default_rng(cases), 0.9 * (1 - zeros)
    found = [s for _ in range(100) for s in rank(Table.of_values(beta(rng, (20, cases), zeros))).standings]
    return np.mean([each.score_low <= mean <= each.score_high for each in found])


@pytest.mark.long
@pytest.mark.parametrize(("cases", "zeros"), [(100, 0), (400, 0.03)])
def test_intervals_cover_the_true_mean(cases, zeros):
    assert 0.92 <= coverage(cases, zeros) <= 0.98


def false_alarms(teams):
    rng = np.random.default_rng(teams)
    found = (rank(Table.of_values(beta(rng, (teams, 100))), bootstrap=0) for _ in range(2_000))
    return np.mean([any(each.beats.values()) for each in found])


@pytest.mark.long
@pytest.mark.parametrize("teams", [2, 10])
def test_equal_teams_are_seldom_called_different(teams):
    assert false_alarms(teams) <= 0.06
