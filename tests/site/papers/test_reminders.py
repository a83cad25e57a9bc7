"""A team without its required paper is warned in time, and only once each time."""

from datetime import timedelta

import pytest
from django.utils import timezone

from challenge.domain.challenges import checklist, reveals
from challenge.domain.papers import decisions, reminders
from challenge.infrastructure import database
from challenge.models import Mail, Phase
from tests.site.support.papers import in_this_process, send  # noqa: F401
from tests.site.support.world import MANAGE, at_once, close

DAY = timedelta(days=1)


def new_reminders():
    """Take the waiting reminders, as each recipient's name with the text."""
    waiting = Mail.objects.filter(subject__endswith="method paper is missing")
    found = sorted((mail.user.username, mail.body.partition("\n\n")[0]) for mail in waiting)
    waiting.delete()
    return found


def reminded():
    for _ in range(2):
        reminders.send_due()
    return [name for name, _ in new_reminders()]


def entrants(world, phase, *names):
    people = [world.participant(phase, name) for name in names]
    for person in people:
        person.submit(phase, 7)
    world.work()
    return people


def test_team_is_reminded_a_week_and_a_day_before_its_own_deadline(world, monkeypatch):
    deadline = timezone.now() + 10 * DAY
    phase = world.phase(paper="required", paper_closes_at=deadline)
    ann, bob, cy = entrants(world, phase, "ann", "bob", "cy")
    world.participant(phase, "idle")
    olga = world.organizer(phase)
    send(bob, phase)
    decisions.extend(phase, cy.team, closes_at=deadline + 10 * DAY, reason="Illness.", by=olga.user)

    warning = (
        "your paper is missing.</strong> Without a method paper, your team will get no final rank. Send one"
    )
    for url in (phase.get_absolute_url(), "/challenges/c/team/"):
        assert (warning in ann.page(url), "is missing" in bob.page(url)) == (True, False)
    notice = "2 teams have not sent the required method paper, and would get no final rank."
    assert notice in olga.page(f"{MANAGE}phases/{phase.pk}/")
    assert f"The task, The phase: {notice}" in [item.text for item in checklist.of(phase.challenge)]

    expected = {
        -7.1: [],
        -6.9: ["ann"],
        -1.1: [],
        -0.9: ["ann"],
        -0.1: [],
        1: [],
        3.1: ["cy"],
        9.1: ["cy"],
        11: [],
    }
    for days, names in expected.items():
        monkeypatch.setattr(database, "now", lambda days=days: deadline + days * DAY)
        assert reminded() == names, days


def test_without_a_deadline_the_team_is_reminded_at_the_close_and_told_at_the_reveal(world):
    phase, optional = world.phase(paper="required"), world.phase(slug="optional", paper="optional")
    [ann] = entrants(world, phase, "ann")
    ann.submit(optional, 7)
    assert reminded() == []
    close(phase)
    close(optional)
    assert reminded() == ["ann"]
    reveals.force(phase, reason="The end.", by=world.organizer(phase).user)
    for _ in range(2):
        reminders.send_due()
    text = "Without a method paper, your team is listed without a final rank. You can send one at any time."
    assert new_reminders() == [("ann", f"The task, The phase: {text}")]


def test_team_that_has_entered_only_an_earlier_phase_gets_one_mail_about_all_that_are_open(world):
    entrants(world, world.phase(), "ann")
    for slug in ("test", "final", "closed"):
        world.phase(None, slug=slug, paper="required", paper_closes_at=timezone.now() + DAY / 2)
    close(Phase.objects.get(slug="closed"))
    reminders.send_due()
    [(name, text)] = new_reminders()
    assert (name, text.count("will get no final rank")) == ("ann", 2)


@pytest.mark.long
@pytest.mark.commits
def test_several_workers_send_one_reminder(world):
    entrants(world, world.phase(paper="required", paper_closes_at=timezone.now() + DAY / 2), "ann")
    at_once(lambda _: reminders.send_due(), range(4))
    assert [name for name, _ in new_reminders()] == ["ann"]
