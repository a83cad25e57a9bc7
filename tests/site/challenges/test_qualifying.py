"""A phase that is only for qualified teams."""

from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.utils import timezone

from challenge.domain.challenges import checklist, qualifying, reveals, setup
from challenge.domain.submissions import attachments
from challenge.models import AuditEvent, Submission
from tests.site.support.tus import Sending
from tests.site.support.world import MANAGE, api, close, references

REFUSAL = "The phase is only for qualified teams, and ann is not among them."


@pytest.fixture
def final(world):
    return world.phase(slug="final", qualified_only=True)


def page_of(phase):
    return f"{MANAGE}phases/{phase.pk}/qualified/"


def qualified(phase):
    return sorted(phase.qualifications.values_list("team__name", flat=True))


def test_team_gets_neither_data_nor_an_upload_until_it_has_qualified(world, final, mailoutbox):
    ann, olga = world.participant(final), world.organizer(final)
    data = attachments.add(final, title="Scans", content=ContentFile(b"scans", "scans.zip"), by=None)
    materials = [f"{api(final)}/{name}" for name in ("kit", "sample", "manifest", f"attachments/{data.pk}")]
    begin = {"Tus-Resumable": "1.0.0", "Upload-Length": "1"}
    refused = [
        ann.post(final, 7),
        ann.api.post(f"{api(final)}/uploads", headers=begin),
        *map(ann.api.get, materials),
    ]
    assert {(each.status_code, each.json()["message"]) for each in refused} == {(403, REFUSAL)}
    assert REFUSAL in ann.page(final.get_absolute_url())
    assert "The phase" not in ann.page("/my/")
    assert any("no team has qualified yet" in item.text for item in checklist.of(final.challenge))

    olga.press(page_of(final), "Qualify this team", team=ann.team.pk)
    assert {ann.api.get(url).status_code for url in materials} == {200}
    assert "The phase" in ann.page("/my/")
    ann.submit(final, 7)
    begun = Sending(ann, final, 1)

    olga.press(page_of(final), "Withdraw", team=ann.team.pk, reason="A mistake.")
    assert begun.patch(0, b"8").json()["message"] == REFUSAL
    world.work()
    assert (world.board(final), Submission.objects.count()) == ([(1, "ann", 3)], 1)
    subjects = [mail.subject.partition(": ")[2] for mail in mailoutbox if "qualified" in mail.subject]
    assert subjects == [
        "Your team has qualified for The task, The phase",
        "Your team is no longer qualified for The task, The phase",
    ]
    logged = AuditEvent.objects.filter(action__startswith="qualification", team=ann.team, phase=final)
    assert [each.action for each in logged] == ["qualification.withdrawn", "qualification.given"]


def test_best_teams_qualify_by_the_ranks_that_everyone_sees(world, final):
    """The public references are at 10, and the private ones at 20."""
    first, olga = world.phase(references(10, 20)), world.organizer(final)
    for name, guess in (("ann", 10), ("bob", 8), ("cy", 12), ("di", 20)):
        world.participant(first, name).submit(first, guess)
    world.work()
    olga.press(page_of(final), "Qualify these teams", source=first.pk, count=2)
    assert qualified(final) == ["ann", "bob", "cy"]  # Bob and Cy share the second rank.

    setup.save(first, {"board_hidden": True}, by=None)
    assert "is hidden or frozen" in olga.attempt(page_of(final), "add-best", source=first.pk, count=1)
    reveals.force(first, reason="The end.", by=olga.user)
    answer = olga.press(page_of(final), "Qualify these teams", source=first.pk, count=1)
    assert "You have qualified 1 more team." in answer.text
    assert qualified(final) == ["ann", "bob", "cy", "di"]


def test_qualification_follows_a_merge_once_when_the_closed_phase_reopens(world, final):
    ann, bob, olga = world.participant(final), world.participant(final, "bob"), world.organizer(final)
    qualifying.qualify(final, bob.team, by=olga.user)
    close(final)
    assert bob.join_team_of(ann) is None
    setup.save(final, {"closes_at": timezone.now() + timedelta(days=1)}, by=olga.user)
    assert qualified(final) == ["ann"]
    final.qualifications.all().delete()
    setup.save(final, {"closes_at": timezone.now() + timedelta(days=2)}, by=olga.user)
    assert qualified(final) == []


def test_qualified_person_brings_the_qualification_to_the_team_that_they_join(world, final):
    ann, bob = world.participant(final), world.participant(final, "bob")
    qualifying.qualify(final, bob.team, by=world.organizer(final).user)
    assert bob.join_team_of(ann) is None
    assert ann.post(final, 7).status_code == 201
