"""Addresses that papers cite and scripts use go on working."""

from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.leaderboards import snapshots
from challenge.models import Challenge, Page, Snapshot, User
from tests.site.support import forms
from tests.site.support.world import MANAGE, api

SNAPSHOTS = "/admin/challenge/snapshot/"


@pytest.fixture
def revealed(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    ann.sent = ann.submit(phase, 7)
    world.work()
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    return phase, ann, olga


@pytest.mark.parametrize("in_admin_panel", [False, True])
def test_a_cited_snapshot_outlasts_its_challenge_becoming_a_draft(world, revealed, in_admin_panel):
    phase, ann, olga = revealed
    cited = Snapshot.objects.get().get_absolute_url()
    if in_admin_panel:
        url = f"/admin/challenge/challenge/{phase.challenge.pk}/change/"
        world.admin().press(url, "Save", published=None)
    else:
        olga.press(MANAGE, "Make it a draft again")
    assert Client().get("/challenges/c/").status_code == 404
    olga.decide(ann.sent, "disqualified")  # A correction that is made in the draft is not public.
    world.work()
    page, correction = Client().get(cited), Snapshot.objects.get(number=2).get_absolute_url()
    assert "1 ann 3.0000" in forms.words(page)
    assert ("/challenges/c/" in page.text, correction in page.text) == (False, False)
    assert Client().get(correction).status_code == 404
    assert Client().get(f"{cited[:-1]}.json").json()["entries"][0]["metrics"] == {"gap": 3}


def test_the_migration_brings_back_a_snapshot_that_was_public(revealed):
    revealed[2].press(MANAGE, "Make it a draft again")
    Snapshot.objects.update(was_published=False)
    migration = import_module("challenge.migrations.0008_reveals_by_hand_and_cited_snapshots")
    migration.keep_cited_snapshots(apps, None)
    assert Client().get(Snapshot.objects.get().get_absolute_url()).status_code == 200


def test_an_admin_withdraws_a_snapshot_with_a_reason_and_can_undo_that(world, revealed):
    (phase, ann, olga), root, snapshot = revealed, world.admin(), Snapshot.objects.get()
    cited, chosen = snapshot.get_absolute_url(), {"_selected_action": snapshot.pk}
    asked = root.browser.post(SNAPSHOTS, chosen | {"action": "withdraw"})
    assert "This field is required" in forms.words(root.press(asked, "Withdraw them"))
    root.press(asked, "Withdraw them", reason="The labels were <b>wrong</b>.")
    for url in (cited, f"{cited[:-1]}.json"):
        answer = Client().get(url)
        assert (answer.status_code, "The labels were <b>wrong</b>." in forms.words(answer)) == (410, True)
    assert cited not in ann.page(phase.get_absolute_url())
    assert "snapshot.withdrawn" in olga.page(f"{MANAGE}audit/")
    root.browser.post(SNAPSHOTS, chosen | {"action": "reinstate"})
    assert "1 ann 3.0000" in forms.words(Client().get(cited))


def test_a_snapshot_still_says_that_it_was_corrected_once_the_correction_is_withdrawn(world, revealed):
    _, ann, olga = revealed
    olga.decide(ann.sent, "disqualified")
    world.work()
    first, second = Snapshot.objects.all()
    snapshots.withdraw(second, reason="It is disputed.", by=olga.user)
    assert "This ranking was corrected" in Client().get(first.get_absolute_url()).text


def test_old_urls_work_after_every_slug_has_changed(world):
    ann, root = world.participant(phase := world.phase()), world.admin()
    page = Page.objects.create(challenge=phase.challenge, slug="data", title="Data", text="The scans.")
    for url in (f"pages/{page.pk}/", f"tasks/{phase.task_id}/", f"phases/{phase.pk}/edit/"):
        for slug in ("between", "new"):
            assert "Saved." in forms.words(root.press(MANAGE + url, "Save", slug=slug))
    root.press(f"/admin/challenge/challenge/{phase.challenge.pk}/change/", "Save", slug="new")
    assert Challenge.objects.get().slug == "new"

    ann.submit(phase, 7)  # `phase` still has the old slugs, as a participant's script would.
    world.work()
    assert world.board(phase) == [(1, "ann", 3)]
    assert "ann 3.0000" in forms.words(Client().get("/challenges/c/tasks/gap/?phase=p"))
    assert "The scans." in Client().get("/challenges/new/pages/between/").text
    assert Client().get(api(phase)).json()["slug"] == "new"


def test_a_new_challenge_cannot_take_over_old_links_but_a_new_phase_can(world):
    phase, root = world.phase(None), world.admin()
    root.press(f"{MANAGE}phases/{phase.pk}/edit/", "Save", slug="last-year")
    root.press(f"{MANAGE}tasks/{phase.task_id}/phases/new/", "Save", slug="p", title="This year")
    assert "This year: from" in forms.words(Client().get("/challenges/c/tasks/gap/?phase=p"))

    root.press(f"/admin/challenge/challenge/{phase.challenge.pk}/change/", "Save", slug="new")
    olga = world.organizer(world.phase(None, challenge="other"))
    User.objects.update(may_create_challenges=True)
    assert "The slug c is taken" in forms.words(
        olga.press("/new/", "Create the draft", slug="c", title="Mine")
    )
