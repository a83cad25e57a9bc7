"""The overall leaderboard, which ranks teams by their mean rank across tasks."""

import re

import pytest
from django.test import Client

from challenge.domain.challenges import setup
from challenge.models import Challenge, Submission
from tests.site.support.contest import TASK, contest, enter, words


@pytest.mark.slow
def test_the_overall_leaderboard_goes_by_mean_rank_and_hides_with_any_task(world):
    phase, ann, bob, _, di = contest(world)
    other, url = world.phase(), "/challenges/c/overall/"
    for person, number in ((di, 10), (bob, 11)):
        person.submit(other, number)
    world.work()
    assert Client().get(url).status_code == 404
    Challenge.objects.update(overall_board=True)
    # The quiz allows Ann any rank, Bob 1 to 2, Cy 2 to 3 and Di 3 to 4. Gap allows its two teams 1 to 2.
    level = "Not significantly different from the leader"
    worse = "Significantly worse than the leader"
    lines = [
        "1 1–2 bob 2.00 1.00 to 2.00 2 2",
        f"2 2–4 ann {worse} 2.50 2.50 to 4.00 1 –",
        f"2 1–4 di {level} 2.50 2.00 to 3.00 4 1",
        f"4 2–4 cy {worse} 3.50 3.00 to 3.50 3 –",
    ]
    assert " ".join(lines) in words(ann.page(url))
    setup.save(other, {"board_hidden": True}, by=None)
    assert "bob" not in Client().get(url).text
    assert Submission.objects.filter(phase=phase).count() == 4


def test_an_overall_leaderboard_of_one_task_repeats_its_verdicts(world):
    """Cy is surely behind Bob. Eve is so erratic that she could be anywhere."""
    phase, bob = contest(world, "bob")
    enter(world, phase, "eve", [58 + (-1) ** n * 50 for n in range(24)])
    enter(world, phase, "cy", [55] * 24)
    world.work()
    Challenge.objects.update(overall_board=True)
    for url in (TASK, "/challenges/c/overall/"):
        assert re.search(
            "1 1–2 bob .* 2 1–3 eve Not significantly .* 3 2–3 cy Significantly worse", words(bob.page(url))
        )
