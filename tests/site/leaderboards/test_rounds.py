"""The overall ranking as tasks move from one phase to the next."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from challenge.models import Challenge, Phase, Task
from tests.site.support import forms
from tests.site.support.world import REFERENCES, close, quiz

OVERALL = "/challenges/c/overall/"


def ranking(query=""):
    """Each team with its mean rank."""
    return re.findall(r"\b(ann|bob) \D*?(\d\.\d\d)", forms.words(Client().get(OVERALL + query)))


@pytest.fixture
def teams(world):
    """Ann is first in one task, and shares first place in the other."""
    gap, points = world.phase(), world.phase(quiz(q="a"), kind="quiz")
    Challenge.objects.update(overall_board=True)
    ann, bob = world.participant(gap), world.participant(gap, "bob")
    for person, number in ((ann, 10), (bob, 12)):
        person.submit(gap, number)
        person.submit(points, quiz(q="a"))
    world.work()
    return ann, bob


FIRST_ROUND = [("ann", "1.00"), ("bob", "1.50")]


@pytest.mark.parametrize("truth", [None, REFERENCES])
def test_one_tasks_new_phase_leaves_the_overall_ranking_as_it_was(world, teams, truth):
    assert ranking() == FIRST_ROUND
    world.phase(truth, slug="test")
    assert ranking() == FIRST_ROUND


@pytest.mark.slow
def test_it_moves_on_with_the_last_task_and_keeps_the_way_back(world, teams):
    ann, bob = teams
    gap = world.phase(slug="test")
    ann.submit(gap, 15)
    bob.submit(gap, 10)
    world.work()
    assert 'href="?round=2"' in Client().get(OVERALL).text
    assert ranking("?round=2") == [("bob", "1.00"), ("ann", "1.50")]
    assert "leaves out The task" in Client().get(f"{OVERALL}?phase=test").text

    world.phase(quiz(q="b"), kind="quiz", slug="test")
    assert ranking() == [("bob", "1.50"), ("ann", "2.00")]  # Neither has entered the new quiz.
    assert 'href="?phase=p"' in Client().get(OVERALL).text
    assert ranking("?phase=p") == FIRST_ROUND


@pytest.mark.slow
def test_tasks_with_different_numbers_of_phases_end_on_their_last_ones(world, teams):
    _, bob = teams
    bob.submit(last := world.phase(slug="test"), 10)
    world.work()
    for phase in Phase.objects.exclude(pk=last.pk):
        close(phase)
    assert ranking() == FIRST_ROUND
    close(last)
    assert ranking() == [("bob", "1.00"), ("ann", "1.50")]
    world.phase(slug="afterwards")
    assert ranking() == [("bob", "1.00"), ("ann", "1.50")]


@pytest.mark.slow
def test_phases_need_not_share_a_slug_and_a_task_to_come_changes_nothing(world, teams):
    _, bob = teams
    bob.submit(world.phase(slug="test"), 10)
    world.phase(quiz(q="b"), kind="quiz", slug="final")
    assert ranking() == [("bob", "1.00")]
    Task.objects.filter(slug="gap").update(slug="first")
    world.phase(private=True, opens_at=timezone.now() + timedelta(days=1))
    assert ranking() == [("bob", "1.00")]


def test_a_phase_that_has_not_opened_makes_no_round(world, teams):
    for kind, truth in (("gap", REFERENCES), ("quiz", quiz(q="b"))):
        world.phase(truth, kind=kind, slug="test", opens_at=timezone.now() + timedelta(days=1))
    assert ranking() == FIRST_ROUND
    assert "phase=test" not in Client().get(OVERALL).text
