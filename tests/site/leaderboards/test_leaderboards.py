import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.api import pagination
from tests.site.support.world import api, quiz

INTERVALS = ("rank_low", "rank_high", "p_first", "score_low", "score_high", "low", "high")
INTERVALS += ("difference", "difference_low", "difference_high")


@pytest.mark.slow
def test_lower_is_better_ties_share_a_rank_and_the_earliest_best_submission_counts(world):
    phase = world.phase()
    people = {name: world.participant(phase, name) for name in ("ann", "bob", "cy", "di", "ed")}
    runs = [
        ("bob", 12),
        ("ann", 15),
        ("ann", 8),
        ("ann", 12),
        ("cy", 10),
        ("cy", 99),
        ("di", 13),
        ("ed", "x"),
    ]
    ids = [people[name].submit(phase, number) for name, number in runs]
    world.work()
    assert world.board(phase) == [(1, "cy", 0), (2, "bob", 2), (2, "ann", 2), (4, "di", 3)]
    answer = Client().get(f"{api(phase)}/leaderboard").json()
    assert answer["entries"][2] == {
        "rank": 2,
        "team": {"id": str(people["ann"].team.pk), "name": "ann"},
        "submission": ids[2],
        "method": "",
        "verified": False,
        "not_for_prize": False,
        "metrics": {"gap": 2},
        "part_metrics": {},
        "costs": None,
        "standing": {"rank": 2, "score": 2, "verdict": "", "tie_break": None} | dict.fromkeys(INTERVALS),
    }
    assert (answer["phase"], answer["split"], answer["protocol"]) == ("p", "all", str(phase.protocol_id))


def test_next_walks_the_whole_leaderboard(world, monkeypatch):
    monkeypatch.setattr(pagination, "PAGE", 2)
    phase = world.phase()
    for number in range(4):
        world.participant(phase, f"t{number}").submit(phase, 10 + number)
    world.work()
    url, pages = f"{api(phase)}/leaderboard", []
    while url:
        answer = Client().get(url).json()
        pages.append([entry["rank"] for entry in answer["entries"]])
        url = answer["next"]
    assert pages == [[1, 2], [3, 4]]


def test_sorting_by_another_column_keeps_the_ranks(world):
    phase = world.phase(quiz(q="right"), kind="quiz")
    for name, answer in [("ann", "right"), ("bob", "very wrong"), ("cy", "no")]:
        world.participant(phase, name).submit(phase, quiz(q=answer))
    world.work()

    def shown(sort):
        page = Client().get(f"{phase.get_absolute_url()}&sort={sort}").text
        return re.findall(r'class="place-\d">(\d)</span></td>\s*<th scope="row" class="team">(\w+)', page)

    assert shown("nonsense") == [("1", "ann"), ("2", "bob"), ("2", "cy")]
    assert shown("length") == [("2", "bob"), ("1", "ann"), ("2", "cy")]
    assert shown("-length") == [("2", "cy"), ("1", "ann"), ("2", "bob")]


def test_held_submission_stays_off_the_leaderboard(world):
    ann = world.participant(phase := world.phase(quiz(q="copied"), kind="quiz"))
    held = ann.submit(phase, quiz(q="copied"))
    ann.submit(phase, quiz(q="honest"))
    world.work()
    assert world.board(phase, "points") == [(1, "ann", 0)]
    assert "held for the organizers" in ann.page(f"/submissions/{held}/")


def test_task_page_takes_as_many_queries_for_three_rows_as_for_one(world):
    ann = world.participant(phase := world.phase())

    def queries():
        world.work()
        with CaptureQueriesContext(connection) as captured:
            ann.page(phase.get_absolute_url())
        return len(captured)

    ann.submit(phase, 1)
    one = queries()
    for number in (2, 3):
        ann.submit(phase, number)
        world.participant(phase, f"t{number}").submit(phase, number)
    assert queries() == one
