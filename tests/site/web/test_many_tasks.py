"""A challenge's pages make as many queries with many tasks as with two."""

import pytest
from django.core.cache import caches
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.domain.challenges import agenda
from challenge.models import Challenge, Task
from tests.site.support.contest import words
from tests.site.support.world import quiz

FRONT = "/challenges/c/"
PUBLIC = ("/", *(FRONT + page for page in ("", "calendar.ics", "overall/", "overall/?phase=p", "tasks/t0/")))
MANAGE = ("", "runs/", "runs.csv", "people/", "people/{team}/", "audit/", "as-files/")
PAGES = {
    "visitor": (*PUBLIC, "/api/v1/challenges", "/api/v1/challenges/c/tasks"),
    "participant": (*PUBLIC, "/my/", f"{FRONT}team/"),
    "organizer": (*PUBLIC, "/my/", *(f"{FRONT}manage/{page}" for page in MANAGE)),
}


def add_tasks(world, numbers, people):
    """Add tasks, every second of which is ranked by its statistics. Bob is better than Ann in the first."""
    for number in numbers:
        scheme = "rank-then-mean" if number % 2 else "mean-then-rank"
        phase = world.phase(quiz(a="x", b="x"), kind="quiz", primary_metric="length", scheme=scheme)
        Task.objects.filter(pk=phase.task_id).update(slug=f"t{number}", title=f"Task {number}")
        phase.task.refresh_from_db()
        if not people:
            people.extend(world.participant(phase, name) for name in ("ann", "bob"))
        for person, length in zip(people, (2, 1 if number else 3), strict=True):
            person.submit(phase, quiz(a="x" * length, b="x" * length))
        world.work()
    return phase


def count_queries(readers, team):
    counts = {}
    for role, client in readers.items():
        for url in PAGES[role]:
            caches["visitors"].clear()
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url.format(team=team.pk)).status_code == 200
            counts[role, url] = len(queries)
    return counts


@pytest.mark.parametrize(
    "tasks", [pytest.param(4, marks=pytest.mark.slow), pytest.param(50, marks=pytest.mark.long)]
)
def test_pages_make_as_many_queries_as_with_two_tasks(world, monkeypatch, tasks):
    monkeypatch.setattr(agenda, "MAX_RECENT", 2)  # So the list of recent submissions is full from the start.
    people = []
    phase = add_tasks(world, range(2), people)
    Challenge.objects.update(overall_board=True)
    ann, olga = people[0], world.organizer(phase)
    readers = {"visitor": Client(), "participant": ann.browser, "organizer": olga.browser}
    count_queries(readers, ann.team)  # A process reads some things only once.
    with_two = count_queries(readers, ann.team)
    add_tasks(world, range(2, tasks), people)
    count_queries(readers, ann.team)
    assert count_queries(readers, ann.team) == with_two
    ranking = words(Client().get(f"{FRONT}overall/").text)
    assert (
        f"1 ann {(tasks + 1) / tasks:.2f} 2{' 1' * (tasks - 1)} 2 bob {(2 * tasks - 1) / tasks:.2f}"
        in ranking
    )
