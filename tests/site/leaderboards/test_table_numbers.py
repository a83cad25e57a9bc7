"""The decimals of a leaderboard's scores, and the bars that draw their intervals."""

import lxml.html
import pytest
from django.test import Client
from django.utils import timezone

from challenge.domain.challenges import setup
from challenge.models import Phase
from challenge.web.leaderboards import decimals, tables
from challenge.web.leaderboards.decimals import RankingScores
from tests.site.support.sheets import TASK, contest, leaderboard, shown_rows
from tests.site.support.world import MANAGE


@pytest.mark.parametrize(
    ("width", "expected"), [(0.15, 2), (0.024, 3), (0.01, 3), (0.008, 4), (3, 1), (400, 1)]
)
def test_an_intervals_width_gets_two_significant_digits(width, expected):
    assert decimals.supported_by([0.5, None, 1], [0.5 + width, None, 1]) == expected


def test_other_columns_get_as_many_significant_digits():
    columns = ([0.76, 1.0], [12.34, None], [0.00123], [None])
    assert [decimals.like(each, model=[0.812], model_decimals=3) for each in columns] == [3, 1, 5, 3]


def test_only_scores_that_would_look_equal_get_more_decimals():
    scores = [0.9, 0.81264, 0.81258, 0.8, 0.8, 0.7504, 0.7496]
    column = RankingScores(scores, [1, 2, 3, 4, 4, 6, 7], decimals=2)
    assert list(map(column.text, scores)) == [
        "0.90",
        "0.81264",
        "0.81258",
        "0.80",
        "0.80",
        "0.7504",
        "0.7496",
    ]
    assert not any(map(column.looks_tied, scores, [1, 2, 3, 4, 4, 6, 7]))


def test_ranks_that_no_decimals_explain_are_explained_in_words(world):
    contest(world, {"A": [{"dice": 0.5 + 1e-12}], "B": [{"dice": 0.5}], "C": [{"dice": 0.4}]})
    assert [row[:3] for row in shown_rows(Client().get(TASK))] == [
        ["1", "A Ranked by decimals beyond those shown", "0.5000"],
        ["2", "B Ranked by decimals beyond those shown", "0.5000"],
        ["3", "C", "0.4000"],
    ]


def test_pages_round_to_the_intervals_and_draw_them_on_one_scale(world, monkeypatch):
    """Twelve cases that lie 0.2 either side of their mean give intervals about 0.2 wide, so two decimals."""
    means = {"A": 0.71234, "B": 0.5021, "C": 0.5014}
    scores = {team: [{"dice": mean + side} for side in (-0.2, 0.2) * 6] for team, mean in means.items()}
    phase = contest(world, scores)
    entries = leaderboard(phase)["entries"]
    assert entries[0]["metrics"]["dice"] == pytest.approx(0.71234, abs=1e-12)
    bounds = [(each["standing"]["low"], each["standing"]["high"]) for each in entries]

    def cells(response):
        return [row[2] for row in shown_rows(response)]

    def expected(texts, places):
        return [
            f"{text} {low:.{places}f} to {high:.{places}f}"
            for text, (low, high) in zip(texts, bounds, strict=True)
        ]

    response = Client().get(TASK)
    assert cells(response) == expected(["0.71", "0.502", "0.501"], 2)
    page = lxml.html.fromstring(response.text)
    [axis] = page.find_class("axis")
    left, right = float(axis.get("data-left")), float(axis.get("data-right"))
    for (line, dot), mean, (low, high) in zip(page.find_class("bar"), means.values(), bounds, strict=True):
        shares = [
            float(text.removesuffix("%")) / 100 for text in (line.get("x1"), dot.get("cx"), line.get("x2"))
        ]
        assert [left + share * (right - left) for share in shares] == pytest.approx(
            [low, mean, high], abs=1e-3
        )

    monkeypatch.setattr(tables, "ROWS_PER_PAGE", 2)  # B's neighbour is now on the next page.
    assert cells(Client().get(TASK))[1].startswith("0.502 ")
    Phase.objects.update(revealed_at=timezone.now())
    setup.save(phase, {"part_columns": []}, by=None)
    world.work()
    report = world.organizer(phase).browser.get(f"{MANAGE}report.html")
    snapshot = Client().get(phase.snapshots.get().get_absolute_url())
    assert cells(report) == cells(snapshot) == expected(["0.712", "0.502", "0.501"], 3)
