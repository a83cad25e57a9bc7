"""Weights, tie-breaks and ranks per part or subgroup on a leaderboard, and the rules that are refused."""

import json

import pytest
from django.test import Client

from challenge.cli.client import printing
from challenge.domain.challenges import setup
from challenge.domain.errors import Refused
from challenge.domain.leaderboards.statistics import LeaderboardStatistics
from challenge.models import Challenge, Statistics
from tests.site.support import forms
from tests.site.support.contest import table
from tests.site.support.sheets import (
    AUTOPET,
    KITS,
    TASK,
    choose,
    contest,
    leaderboard,
    places,
    ranking_page,
    regions,
    shown_rows,
)
from tests.site.support.world import quiz


def test_a_wins_the_autopet_like_table(world):
    # The ranks are 1, 3, 2 for A, and 2, 2, 1 for B. Both have the weighted mean 1.75.
    contest(world, AUTOPET, settings={"preset": "autopet"})
    page = Client().get(TASK)
    assert [row[:3] for row in shown_rows(page)] == [
        ["1", "A Tie broken by Dice", "1.7500"],
        ["2", "B Tie broken by Dice", "1.7500"],
        ["3", "C", "2.5000"],
    ]
    assert "A is first." in forms.words(page)
    assert (
        "ranked by the mean rank in Dice (weight 0.5), FPV (weight 0.25) and FNV (weight 0.25), under "
        "mean-then-rank; ties are broken by Dice."
    ) in forms.words(page)


def test_b_wins_the_kits_like_table_on_the_page_in_the_api_and_in_downloads(world):
    phase = contest(world, KITS, settings={"preset": "kits"})
    assert shown_rows(Client().get(TASK)) == [
        ["1", "B Tie broken by Dice on tumour", "1.5000", "0.8300", "0.8000", "0.9100", "0.7500"],
        ["2", "A Tie broken by Dice on tumour", "1.5000", "0.8500", "0.7000", "1.0000", "0.7000"],
    ]
    answer = leaderboard(phase)
    assert (answer["tie_breaks"], answer["weights"]) == (["dice:tumour"], {"dice": 1, "nsd": 1})
    assert [(each["standing"]["verdict"], each["standing"]["tie_break"]) for each in answer["entries"]] == [
        ("too-few", "dice:tumour"),
        ("leads", "dice:tumour"),
    ]
    rows = table(Client().get(f"{TASK}board.csv"))
    assert [(row["rank"], row["team"], row["standing_tie_break"]) for row in rows] == [
        ("1", "B", "dice:tumour"),
        ("2", "A", "dice:tumour"),
    ]
    latex = Client().get(f"{TASK}board.tex").text
    assert "1* & B & 1.5000" in latex
    assert "An asterisk marks a rank that a tie-{}break decided." in latex


def test_a_tie_break_on_a_plain_mean_reaches_the_client_and_the_overall_ranking(world, capsys):
    scores = {"A": [{"dice": 0.5, "fpv": 2}], "B": [{"dice": 0.5, "fpv": 1}], "C": [{"dice": 0.4}]}
    phase = contest(world, scores, tie_breaks=["nsd", "fpv"])
    assert [row[:3] for row in shown_rows(Client().get(TASK))] == [
        ["1", "B Tie broken by FPV", "0.5000"],
        ["2", "A Tie broken by FPV", "0.5000"],
        ["3", "C", "0.4000"],
    ]
    printing.print_leaderboard(leaderboard(phase), [])
    assert capsys.readouterr().out.split()[3:9] == ["1", "B", "2", "A", "3", "C"]
    Challenge.objects.update(overall_board=True)
    assert "1 B 1.00 1 2 A 2.00 2 3 C 3.00 3" in forms.words(Client().get("/challenges/c/overall/"))


def test_an_organizer_sets_weights_and_tie_breaks_in_the_form(world):
    phase = contest(world, AUTOPET)
    olga = world.organizer(phase)
    choose(
        world, olga, phase, combined_metrics=["fpv", "fnv"], weight_dice=2, weight_nsd=9, tie_break_1="fpv"
    )
    assert (phase.primary_metric, phase.metric_weights, phase.tie_breaks) == ("dice", {"dice": 2}, ["fpv"])
    assert places(phase) == {"B": (1, 1.75), "A": (2, 1.75), "C": (3, 2.5)}
    assert "Dice (weight 2), FPV (weight 1)" in forms.words(Client().get(f"{TASK}history/"))
    refused = olga.press(ranking_page(phase), "Preview", weight_dice=0)
    assert forms.errors(refused) == ["Ensure this value is greater than or equal to 0.001."]


def test_ranks_are_taken_per_region_or_per_subgroup_and_then_averaged(world):
    # A has the best mean, thanks to one tumour. B is better on kidneys, and in the centre y.
    dice = {"A": [(0.5, 1.0), (0.5, 0.4)], "B": [(0.6, 0.4), (0.6, 0.5)], "C": [(0.55, 0.1), (0.55, 0.1)]}
    scores = {team: [{"dice": regions(*pair)} for pair in own] for team, own in dice.items()}
    phase = contest(world, scores, centres=["x", "y"], rank_within="part", feedback="full")
    assert places(phase) == {"A": (2, (3 + 1) / 2), "B": (1, (1 + 2) / 2), "C": (3, (2 + 3) / 2)}
    assert "ranked by the mean rank in Dice on each part" in forms.words(Client().get(TASK))
    assert "ranked by Dice; higher is better" in forms.words(Client().get(f"{TASK}?only=part:tumour"))
    choose(world, world.organizer(phase), phase, rank_within="centre")
    assert places(phase) == {"A": (1, 1.5), "B": (1, 1.5), "C": (3, 3)}


def test_brats_averages_all_ranks_of_all_cases_without_ranking_them_again(world):
    # A is first in every Dice and in one NSD of four. Ranking each metric first would tie the teams.
    first, second = regions(0.9, 0.9), regions(0.8, 0.8)
    scores = {
        "A": [{"dice": first, "nsd": regions(0.9, 0.1)}, {"dice": first, "nsd": regions(0.1, 0.1)}],
        "B": [{"dice": second, "nsd": second}] * 2,
    }
    phase = contest(world, scores, settings={"preset": "brats"})
    assert places(phase) == {"A": (1, (5 * 1 + 3 * 2) / 8), "B": (2, (3 * 1 + 5 * 2) / 8)}
    assert "the mean over the cases of each case's mean rank in NSD and Dice on each part" in forms.words(
        Client().get(TASK)
    )


def test_inventing_a_region_wins_neither_a_rank_nor_a_tie(world):
    scores = {"A": [{"dice": regions(0.9, None)}], "B": [{"dice": regions(0.9, 0)}]}
    phase = contest(world, scores, rank_within="part", tie_breaks=["dice:tumour"])
    assert places(phase) == {"A": (1, 1), "B": (1, 1)}
    assert "where some team has no value of it. That concerns part:tumour." in forms.words(Client().get(TASK))


def test_a_ranking_that_the_scores_turn_out_not_to_support_ranks_nobody_and_says_why(world):
    phase = contest(world, AUTOPET, settings={"regions": None}, rank_within="part")
    Challenge.objects.update(overall_board=True)
    assert set(places(phase).values()) == {(None, None)}
    message = "there is no part on which every team has a value of Dice"
    assert message in leaderboard(phase)["statistics"]["problem"]
    assert message in forms.words(Client().get(TASK))
    assert "because The task has no ranks" in forms.words(Client().get("/challenges/c/overall/"))
    setup.save(phase, {"title": "Other settings can still be changed"}, by=None)
    choose(world, world.organizer(phase), phase, rank_within="")
    assert places(phase)["A"] == (1, 0.8)


def test_rules_that_cannot_be_applied_are_refused_before_any_submission(world):
    phase = world.phase(quiz(a="x", b="y"), kind="sheet")
    per_case = {"combine_per_case": True}
    for values, words in (
        ({"tie_breaks": ["dise"]}, "broken by 'dise', but the phase's metrics are dice, nsd, fpv, fnv"),
        ({"tie_breaks": ["dice:"]}, "broken by 'dice:', but"),
        ({"tie_breaks": ["dice:tumor"]}, "Dice has values only on kidney, tumour"),
        ({"tie_breaks": ["fpv:tumour"]}, "FPV has no values per part"),
        ({"metric_weights": {"nsd": 2}}, "'nsd' has a weight, but the phase is ranked by dice"),
        ({"rank_within": "center"}, "no such grouping. Choose from part, centre"),
        ({"rank_within": "part", "combined_metrics": ["fpv"]}, "FPV has no values per part"),
        (per_case, "mean-then-rank has no ranks within a case"),
        (per_case | {"scheme": "rank-then-mean", "rank_within": "centre"}, "Choose one of the two"),
        ({"part_columns": ["fpv"]}, "FPV is to have a column for each part, but it has no values"),
        ({"part_columns": ["iou"]}, "'iou' is to have a column"),
    ):
        with pytest.raises(Refused, match=words):
            setup.save(phase, values, by=None)
    other = world.phase(quiz(a="x"), kind="sheet", slug="q", settings={"preset": "kits", "regions": ["cyst"]})
    assert other.protocol is None
    assert "Dice has values only on cyst" in other.truth_uploads.get().problems[0]["message"]


def test_parts_that_a_kind_does_not_declare_are_learnt_from_a_submission(world):
    phase = contest(world, KITS, settings={"regions": None})
    choose(world, world.organizer(phase), phase, combined_metrics=["nsd"], tie_break_0="dice:tumour")
    assert places(phase) == {"B": (1, 1.5), "A": (2, 1.5)}
    with pytest.raises(Refused, match="only on kidney, tumour"):
        setup.save(phase, {"tie_breaks": ["dice:cyst"]}, by=None)


def test_statistics_that_were_stored_without_tie_breaks_and_part_columns_still_open(world):
    phase = contest(world, AUTOPET)
    stored = json.loads(Statistics.objects.get(board="public", cut="").standings)
    del stored["columns"]["tie_break"], stored["part_values"], stored["left_out"], stored["problem"]
    standing, _ = LeaderboardStatistics.from_json(json.dumps(stored)).of(
        phase.submissions.get(team__name="B").pk
    )
    assert (standing.rank, standing.score, standing.tie_break) == (2, 0.7, None)
