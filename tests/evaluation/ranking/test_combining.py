"""Weights, tie-breaks and ranks combined per case: against exact arithmetic, SciPy and simulation."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evaluation.ranking import Table, rank
from evaluation.ranking.standings import draw


def tables(values):
    return [Table.of_values(each) for each in values]


def competition_ranks(keys):
    return [1 + sum(other < key for other in keys) for key in keys]


def plain_ranking(values, weights, tie_breaks, *, per_case):
    """Rank from whole numbers (tables × teams × cases) with fractions, so that nothing is rounded."""
    if per_case:
        places = stats.rankdata(-values, "min", axis=1).sum(axis=2)
    else:
        places = stats.rankdata(-values.sum(axis=2), "min", axis=1)
    totals = [
        sum(Fraction(str(w)) * int(place) for w, place in zip(weights, own, strict=True)) for own in places.T
    ]
    return competition_ranks(list(zip(totals, *(-tie_breaks.sum(axis=2)).tolist(), strict=True)))


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from([0.1, 0.2, 0.3, 0.7, 1]), min_size=3, max_size=3),
    st.booleans(),
)
def test_the_ranking_and_each_draw_equal_exact_arithmetic(seed, weights, per_case):
    all_values = np.random.default_rng(seed).integers(0, 2, (5, 7, 4))
    found = rank(
        [tables(all_values[:3])],
        "rank-then-mean" if per_case else "mean-then-rank",
        bootstrap=6,
        weights=weights,
        combine_per_case=per_case,
        tie_breaks=tables(all_values[3:]),
    )
    assert [each.rank for each in found.standings] == plain_ranking(
        all_values[:3], weights, all_values[3:], per_case=per_case
    )
    for counts, drawn in zip(draw(4, 6).T, found.drawn_ranks.T, strict=True):
        sample = np.repeat(all_values, counts.astype(int), axis=2)
        expected = plain_ranking(sample[:3], weights, sample[3:], per_case=per_case)
        assert drawn.tolist() == [expected[team] for team in found.order]


def clear_differences(*levels):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(levels), len(levels[0]), 20))
    return tables(np.array(levels)[:, :, None] + noise)


def test_equal_weighted_mean_ranks_have_the_same_score_and_are_not_significantly_different():
    found = rank([clear_differences([2, 1], [2, 1], [1, 2])], weights=[0.1, 0.2, 0.3], bootstrap=0)
    assert found.standings[0] == found.standings[1]
    assert not found.differences_of(0)[1].is_significant
    assert [(each.verdict, each.rank_low, each.rank_high) for each in found.judgements] == [
        ("leads", 1, 2)
    ] * 2


def test_the_verdict_follows_the_weights():
    found = rank([clear_differences([2, 1], [1, 2])], weights=[1, 3], bootstrap=0)
    assert [(each.verdict, each.to_leader.low) for each in found.judgements] == [
        ("behind", 0.5),
        ("leads", None),
    ]


def test_only_the_winner_of_a_tie_break_leads_and_the_loser_is_not_called_worse():
    first, second, useless, decisive = (
        *clear_differences([3, 2, 1], [2, 3, 1]),
        Table.of_sets([1, 1, 0]),
        Table.of_sets([math.nan, 1, 2]),
    )
    found = rank([[first, second]], tie_breaks=[useless, decisive], bootstrap=50)
    assert [(each.rank, each.tie_break, each.p_first) for each in found.standings] == [
        (2, 1, 0),
        (1, 1, 1),
        (3, None, 0),
    ]
    assert [(each.verdict, each.rank_low, each.rank_high) for each in found.judgements] == [
        ("level", 1, 2),
        ("leads", 1, 2),
        ("behind", 3, 3),
    ]


def test_tables_with_different_cases_are_resampled_together():
    # The second table lacks a case on which the teams tie, and otherwise mirrors the first.
    values = np.array([[0, 1, 0, 4, 0], [0, 0, 2, 0, 8]])
    whole = replace(Table.of_values(values), names=list("abcde"))
    mirrored = replace(Table.of_values(-values[:, 1:]), names=list("bcde"))
    assert (rank([[whole, mirrored]], bootstrap=200).drawn_ranks == 1).all()


def test_a_cases_mean_rank_leaves_out_what_does_not_apply_and_a_team_without_a_metric_is_last():
    dice = [[0.9, math.nan], [0.8, math.nan], [math.nan, math.nan]]
    found = rank([tables([dice, [[1, 1], [2, 2], [3, 3]]])], "rank-then-mean", combine_per_case=True)
    assert [each.score for each in found.standings] == [((1 + 3) / 2 + 3) / 2, 2, ((3 + 1) / 2 + 1) / 2]


DESIGNS = ["regions", "subgroups", "mean per case", "median per case"]


def false_verdicts(design, teams, cases, challenges):
    """The share of challenges among equal teams in which any rank interval excludes a rank."""
    rng, wrong = np.random.default_rng([teams, cases]), 0
    for _ in range(challenges):
        # A team's two metrics on three regions are strongly related within a case, and some cases fail.
        quality = rng.beta(18, 2, (teams, cases)) * (rng.random((teams, cases)) > 0.05)
        values = np.round(quality + rng.normal(0, 0.02, (6, teams, cases)), 2)
        names = [f"{case:03}" for case in range(cases)]
        ranked, options = tables(values), {"weights": [2, 2, 2, 1, 1, 1], "tie_breaks": tables(values[:1])}
        if design == "subgroups":
            halves = (slice(cases // 2), slice(cases // 2, None))
            ranked = [
                replace(Table.of_values(each[:, half]), names=names[half])
                for each in values[:3]
                for half in halves
            ]
        scheme = {"mean per case": "rank-then-mean", "median per case": "rank-then-median"}.get(design)
        draws = 200 if design == "median per case" else 0
        found = rank(
            [ranked], scheme or "mean-then-rank", bootstrap=draws, combine_per_case=bool(scheme), **options
        )
        assert all(
            j.rank_low <= s.rank <= j.rank_high
            for s, j in zip(found.standings, found.judgements, strict=True)
        )
        wrong += any((each.rank_low, each.rank_high) != (1, teams) for each in found.judgements)
    return wrong / challenges


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_equal_teams_seldom_get_a_verdict(design):
    assert false_verdicts(design, teams=3, cases=30, challenges=300) <= 0.06
