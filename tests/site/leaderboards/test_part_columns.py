"""A leaderboard's columns for single parts, such as regions."""

import json

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from challenge.domain.challenges import setup
from challenge.domain.leaderboards.subgroups import ScoreFilter
from challenge.models import Evaluation, Phase
from tests.site.support.contest import table
from tests.site.support.sheets import KITS, TASK, choose, contest, leaderboard, shown_rows
from tests.site.support.world import MANAGE


def test_columns_per_region_need_no_rescore_and_are_in_every_form_of_the_leaderboard(world):
    phase = contest(world, KITS)
    olga = world.organizer(phase)
    choose(world, olga, phase, part_columns=["dice", "nsd"])
    assert (Evaluation.objects.count(), phase.primary_metric) == (2, "")
    page = Client().get(TASK)
    assert shown_rows(page, "thead") == [
        ["", "Dice", "NSD"],
        ["Rank", "Team", "Dice", "NSD", "kidney", "tumour", "kidney", "tumour"],
    ]
    values = ["0.9100", "0.7500", "0.8000", "0.8000"]
    assert shown_rows(page)[1][4:] == values
    assert shown_rows(olga.browser.get(f"{MANAGE}report.html"))[1][4:] == values
    expected = {"dice:kidney": 0.91, "dice:tumour": 0.75, "nsd:kidney": 0.8, "nsd:tumour": 0.8}
    assert leaderboard(phase)["entries"][1]["part_metrics"] == expected
    assert Client().get(f"{TASK}board.json").json()["entries"][1]["part_metrics"] == expected
    assert {name: float(table(Client().get(f"{TASK}board.csv"))[1][name]) for name in expected} == expected
    latex = Client().get(f"{TASK}board.tex").text
    assert "NSD & Dice on kidney & Dice on tumour & NSD on kidney & NSD on tumour" in latex
    assert " & ".join(values) in latex
    assert leaderboard(phase, "only=part:tumour")["entries"][0]["part_metrics"] == {}


def test_a_download_waits_for_its_columns(world):
    phase = contest(world, KITS)
    setup.save(phase, {"part_columns": ["dice"]}, by=None)
    assert Client().get(f"{TASK}board.csv").status_code == 503


def test_a_snapshot_keeps_the_columns_and_tie_breaks_and_other_weights_make_a_new_one(world):
    phase = contest(world, KITS, settings={"preset": "kits"})
    Phase.objects.update(revealed_at=timezone.now())
    for values in ({"title": "Nothing that ranks"}, {"title": "Again"}, {"metric_weights": {"nsd": 2}}):
        setup.save(phase, values, by=None)
        world.work()
    first, second = phase.snapshots.all()
    assert shown_rows(Client().get(first.get_absolute_url()))[0] == [
        *("1", "B Tie broken by Dice on tumour", "1.5000", "0.8300", "0.8000", "0.9100", "0.7500")
    ]
    assert json.loads(first.document)["method"]["tie_breaks"] == ["dice:tumour"]
    assert json.loads(second.document)["method"]["weights"] == {"dice": 1, "nsd": 2}


def test_the_columns_show_nothing_that_the_visibility_rule_hides(world, monkeypatch):
    phase = contest(world, KITS, part_columns=["dice", "nsd"], feedback="none")
    assert (leaderboard(phase)["entries"], "0.9100" in Client().get(TASK).text) == ([], False)
    Phase.objects.update(feedback="summary")
    monkeypatch.setattr(ScoreFilter, "withheld_metrics", frozenset({"nsd"}))
    monkeypatch.setattr(ScoreFilter, "shows_subgroup", lambda self, subgroup: subgroup != "part:kidney")
    assert leaderboard(phase)["entries"][1]["part_metrics"] == {"dice:tumour": 0.75}
    for address in ("", "board.csv", "board.json", "board.tex"):
        assert b"0.9100" not in (content := Client().get(f"{TASK}{address}").getvalue())
        assert b"kidney" not in content or not address


def test_the_columns_cost_no_query(world):
    names = [f"region_{number}" for number in range(20)]
    scores = {team: [{"dice": dict.fromkeys(names, 0.5)}] for team in "AB"}
    phase = contest(world, scores, settings={"regions": names})

    def queries_and_cells():
        Client().get(TASK)
        with CaptureQueriesContext(connection) as captured:
            page = Client().get(TASK)
        return len(captured), len(shown_rows(page)[0])

    queries, cells = queries_and_cells()
    setup.save(phase, {"part_columns": ["dice"]}, by=None)
    world.work()
    assert queries_and_cells() == (queries, cells + 20 - 1)  # The time of arrival makes room.
