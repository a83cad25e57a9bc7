"""Last year's challenge as the start of this year's: by a copy, or by export and import."""

from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from django.core.files.base import ContentFile
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.common import audit
from challenge.domain.participants import teams
from challenge.domain.submissions import attachments
from challenge.models import Challenge, Page, Phase, User
from tests.site.challenges.test_challenge_files import NEW, YAML, bring, export, phase_with, send, unzipped
from tests.site.support import forms
from tests.site.support.world import MANAGE, close, quiz
from tests.support.files import zipped


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def creator(world, phase):
    olga = world.organizer(phase)
    User.objects.filter(pk=olga.user.pk).update(may_create_challenges=True)
    return olga


def test_a_reveal_by_hand_does_not_reach_next_years_import(world):
    olga = creator(world, phase := world.phase(private=True, opens_at=utc(2020, 1, 1)))
    close(phase)
    olga.press(f"{MANAGE}phases/{phase.pk}/", "Reveal now")
    files = unzipped(export(olga, ground_truth="on"))
    assert b"reveal_at: null" in files["challenge.yaml"]
    files["challenge.yaml"] = files["challenge.yaml"].replace(b"slug: c\n", b"slug: next\n")
    assert "the phase's deadline has passed" in bring(olga, zipped(files), url=NEW)
    world.work()
    reveals.reveal_due()
    copy = Phase.objects.get(task__challenge__slug="next")
    assert (copy.protocol is not None, copy.reveal_at, copy.revealed_at) == (True, None, None)


def test_a_reveal_date_that_has_passed_is_not_imported_as_from_an_old_export(world):
    olga = creator(world, world.phase(None))
    text = phase_with("closes_at: 2100-01-01 00:00Z", "reveal_at: 2020-01-01 00:00Z")
    assert "reveal_at has passed, and is ignored" in bring(
        olga, text.replace("slug: c", "slug: next"), url=NEW
    )
    assert "reveal_at has passed, and is ignored" in bring(olga, text)
    assert list(Phase.objects.values_list("reveal_at", flat=True)) == [None, None]


def test_a_draft_is_not_revealed_by_its_date(world):
    phase = world.phase(opens_at=utc(2019, 1, 1), closes_at=utc(2020, 1, 1), reveal_at=utc(2020, 1, 2))
    Challenge.objects.update(published=False)
    reveals.reveal_due()
    assert Phase.objects.get().revealed_at is None
    Challenge.objects.update(description="About.", rules="Rules.")
    root = world.admin()
    assert "publishing the challenge would reveal them" in root.attempt(MANAGE, "publish")
    in_admin_panel = root.press(
        f"/admin/challenge/challenge/{phase.challenge.pk}/change/", "Save", published="on"
    )
    assert (
        "publishing the challenge would reveal them" in in_admin_panel.text,
        Challenge.objects.get().published,
    ) == (
        True,
        False,
    )


def test_a_new_reveal_date_replaces_a_request_that_waits(world):
    olga = world.organizer(phase := world.phase(private=True))
    olga.press(f"{MANAGE}phases/{phase.pk}/", "Reveal when ready")
    olga.press(f"{MANAGE}phases/{phase.pk}/edit/", "Save", reveal_at="2100-01-01T00:00")
    close(phase)
    reveals.reveal_due()
    assert Phase.objects.get().revealed_at is None


def test_a_waiting_reveal_keeps_the_scheduled_date_and_can_be_taken_back(world):
    olga = world.organizer(phase := world.phase(private=True, reveal_at=utc(2100, 1, 1)))
    waiting = olga.press(f"{MANAGE}phases/{phase.pk}/", "Reveal when ready")
    assert "The reveal is due, and is waiting." in forms.words(waiting)
    assert "It is set for 1 Jan 2100" in forms.words(olga.press(waiting, "Do not reveal yet"))
    close(phase)
    reveals.reveal_due()
    assert Phase.objects.get().revealed_at is None


@pytest.mark.parametrize("set_since", [None, utc(2090, 1, 1)])
def test_the_migration_tells_a_stored_reveal_by_hand_from_a_scheduled_one(world, set_since):
    phase, asked_at = world.phase(None, reveal_at=utc(2100, 1, 1)), utc(2025, 5, 5, 1, 2, 3, 456789)
    audit.save_changes(None, "reveal.requested", phase, {"reveal_at": asked_at})  # As format 1 stored it.
    if set_since:
        Phase.objects.update(reveal_at=set_since)
    migration = import_module("challenge.migrations.0008_reveals_by_hand_and_cited_snapshots")
    migration.separate_reveals_by_hand(apps, None)
    expected = (set_since, None) if set_since else (utc(2100, 1, 1), asked_at)
    assert Phase.objects.values_list("reveal_at", "reveal_requested_at").get() == expected


def test_importing_as_new_under_ones_own_old_slug_is_refused(world):
    olga = creator(world, world.phase(None))
    _, words = send(olga, YAML.replace("The challenge", "Next year"), url=NEW)
    assert "line 2: the slug c is taken" in words
    assert ("/apply/?upload=" in words, Challenge.objects.get().title) == (False, "The challenge")


@time_machine.travel(utc(2030, 8, 1))
def test_a_copy_asks_for_a_slug_and_dates_and_takes_nothing_of_the_teams(world):
    dates = {"opens_at": utc(2030, 3, 1), "closes_at": utc(2030, 9, 1), "release_at": utc(2030, 2, 20)}
    dates |= {"frozen_at": utc(2030, 8, 25), "reveal_at": utc(2030, 9, 3)}
    settings = {"points": 2, "exclude": ["b"]}
    phase = world.phase(quiz(a="1", b="2"), kind="quiz", settings=settings, private=True, **dates)
    olga = creator(world, phase)
    Page.objects.create(challenge=phase.challenge, slug="data", title="Data", text="The scans.")
    attachments.add(phase, title="Scans", content=ContentFile(b"SCANS", "scans.zip"), by=None)
    world.participant(phase).submit(phase, quiz(a="1"))
    reveals.force(phase, reason="Now.", by=olga.user)
    assert f"{MANAGE}copy/" in olga.page(MANAGE)
    opens, closes = f"opens_{phase.pk}", f"closes_{phase.pk}"
    offered = forms.with_button(olga.browser.get(f"{MANAGE}copy/"), "Create the copy").values()
    assert offered[opens] == [f"{dates['opens_at'] + timedelta(weeks=52):%Y-%m-%dT%H:%M:%S}"]

    refused = olga.press(f"{MANAGE}copy/", "Create the copy", slug="c", **{closes: "2030-01-01T00:00"})
    assert "Challenge with this Slug already exists" in forms.words(refused)
    assert "This deadline has passed" in forms.words(refused)
    typed = {"slug": "next", "title": "Next year", opens: "2031-04-01T00:00", closes: "2031-10-01T00:00"}
    assert "has no ground truth" in forms.words(olga.press(refused, "Create the copy", **typed))

    copy = Phase.objects.get(task__challenge__slug="next")
    assert (copy.release_at, copy.frozen_at) == (utc(2031, 3, 23), utc(2031, 9, 24))
    assert (copy.reveal_at, copy.revealed_at, copy.private) == (utc(2031, 10, 3), None, True)
    assert (copy.first_settings["points"], copy.first_settings["exclude"]) == (2, [])
    assert not copy.challenge.teams.exists()
    assert Client().get("/challenges/next/").status_code == 404
    assert "The scans." in olga.page("/challenges/next/pages/data/")
    attached = f"/challenges/next/tasks/quiz/attachments/{copy.attachments.get().pk}/"
    assert olga.browser.get(attached).getvalue() == b"SCANS"


def test_a_copy_can_take_the_ground_truth_along(world):
    olga = creator(world, phase := world.phase())
    olga.press(f"{MANAGE}copy/", "Create the copy", slug="next", with_truth="on")
    world.work()
    copy = Phase.objects.get(task__challenge__slug="next")
    assert copy.protocol.truth_sha256 == phase.protocol.truth_sha256
    assert olga.user in teams.admins_with_access(phase.challenge)


def test_only_those_who_may_create_challenges_copy_one(world):
    olga = world.organizer(world.phase(None))
    assert "Copy as a new challenge" not in olga.page(MANAGE)
    assert "must permit you" in olga.attempt(f"{MANAGE}copy/", slug="next", title="Next")
