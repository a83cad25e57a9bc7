"""Teams that are listed, but not for a prize."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from challenge.domain.challenges import reveals, setup
from challenge.domain.participants import grants
from challenge.models import AuditEvent, Team
from tests.site.support.forms import errors, words
from tests.site.support.paperwork import REGISTRATION, answer, ask, edit
from tests.site.support.world import MANAGE, Person, close


def marked():
    return set(Team.objects.filter(not_for_prize=True, dissolved_at=None).values_list("name", flat=True))


def mark(olga, team, button="Mark as not for a prize", reason="From our own lab."):
    return olga.press(f"{MANAGE}people/{team.pk}/", button, reason=reason)


def test_organizer_marks_and_clears_a_team_which_keeps_its_rank(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 11), bob.submit(phase, 12)
    world.work()
    assert (errors(mark(olga, ann.team, reason=" ")), marked()) == (["Give a reason."], set())
    mark(olga, ann.team)
    assert (marked(), world.board(phase)) == ({"ann"}, [(1, "ann", 1), (2, "bob", 2)])
    assert "From our own lab." in ann.page("/challenges/c/team/")
    assert "already in effect" in olga.attempt(f"{MANAGE}people/{ann.team.pk}/", "not-for-prize", reason="x")
    mark(olga, ann.team, "Let it win prizes again", "A mistake.")
    history = words(bob.browser.get("/challenges/c/tasks/gap/history/"))
    assert "The team ann was marked as not for a prize." in history
    assert "The team ann was made eligible for prizes again." in history
    assert ("own lab" in history, marked()) == (False, set())
    assert AuditEvent.objects.get(action="team.for-prize").text.reason == "A mistake."


def test_ticked_box_marks_each_team_of_the_person_until_organizers_clear_it(world):
    phase = world.phase(None)
    bob, cy, olga = world.participant(phase, "bob"), world.participant(phase, "cy"), world.organizer(phase)
    ask(olga, "Insider", "tick-box", not_for_prize="on")
    ann = Person("ann")
    assert "is marked “not for a prize”" in ann.page(REGISTRATION)
    ann.press(REGISTRATION, "Join", answer_insider="on", accept="on")
    assert marked() == {"ann"}
    mark(olga, Team.objects.get(name="ann"), "Let it win prizes again")
    answer(ann, insider="on")
    assert marked() == set()

    edit(olga, "insider", label="I am an insider")  # Her earlier tick still counts.
    bob.do("/challenges/c/team/", "invite", who="ann")
    assert "bob is marked “not for a prize” too" in ann.page("/challenges/c/")
    ann.press("/challenges/c/", "Accept")
    assert (marked(), "nsider" in bob.page("/challenges/c/team/")) == ({"bob"}, False)
    answer(ann, insider=None)
    answer(cy, insider="on")
    assert marked() == {"bob", "cy"}


def test_merging_does_not_shed_an_organizers_mark(world):
    phase = world.phase(None)
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    mark(olga, ann.team)
    ann.join_team_of(bob)
    assert (marked(), "not for a prize has merged" in bob.page("/challenges/c/team/")) == ({"bob"}, True)


@pytest.mark.parametrize("reopened_by", ["deadline", "grant"])
def test_mark_of_a_dissolved_team_moves_with_its_submissions_when_the_phase_reopens(world, reopened_by):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 11)
    close(phase)
    assert ann.join_team_of(bob) is None
    mark(olga, Team.objects.get(name="ann"))
    assert marked() == set()
    later = timezone.now() + timedelta(days=1)
    if reopened_by == "deadline":
        setup.save(phase, {"closes_at": later}, by=olga.user)
    else:
        grants.give(phase, bob.team, closes_at=later, reason="A power cut.", by=olga.user)
    assert (phase.submissions.get().team.name, marked()) == ("bob", {"bob"})


def test_mark_after_the_reveal_makes_a_new_snapshot_and_leaves_the_old_one(world):
    phase = world.phase()
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, 11)
    world.work()
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    mark(olga, ann.team)
    world.work()
    entries = [json.loads(snapshot.document)["entries"][0] for snapshot in phase.snapshots.all()]
    assert [(entry["rank"], entry["not_for_prize"]) for entry in entries] == [
        (1, False),
        (1, True),
    ]
