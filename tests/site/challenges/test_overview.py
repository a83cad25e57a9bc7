"""Organizers can see what waits for them, and undo what they only tried."""

from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.jobs import job_queue
from challenge.models import Challenge, Job, Phase, Submission, Task
from tests.site.support import forms
from tests.site.support.world import MANAGE, api, close, quiz
from workers.handlers import HANDLERS


@pytest.fixture
def olga(world):
    """She organizes a challenge whose checklist is empty."""
    olga = world.organizer(phase := world.phase(private=True, closes_at=datetime(2100, 1, 1, tzinfo=UTC)))
    Challenge.objects.update(description="About.", rules="Rules.")
    olga.submit(phase, 7)
    olga.do(
        f"{MANAGE}phases/{phase.pk}/", "upload", file=SimpleUploadedFile("mean.txt", b"10"), role="baseline"
    )
    world.work()
    assert "Nothing is missing" in olga.page(MANAGE)
    return olga


@pytest.mark.slow
def test_the_overview_follows_a_rescore_from_its_upload_to_its_switch(world, olga):
    world.participant(phase := Phase.objects.get()).submit(phase, 7)
    world.work()
    olga.correct(phase, b"no table", name="references.zip")
    assert "references.zip is being validated" in olga.page(MANAGE)
    world.work()
    assert "references.zip was not accepted" in olga.page(MANAGE)
    olga.correct(phase, {"references.csv": b"id,value\na,1\nb,2\n"})
    world.runner.run_next()
    assert "a re-score is under way, with 0 of 3 submissions done" in olga.page(MANAGE)
    world.work()
    assert "the submissions have been re-scored" in olga.page(MANAGE)
    olga.switch(phase)
    assert "Nothing is missing" in olga.page(MANAGE)


def test_the_overview_says_that_a_reveal_waits_and_for_what(world, olga):
    reveals.request(phase := Phase.objects.get(), by=olga.user)
    assert (
        "its final results are due to be revealed, but have to wait. "
        "Teams can upload or choose their final submission until 1 Jan "
        "2100" in olga.page(MANAGE)
    )
    reveals.cancel_request(phase, by=olga.user)
    close(phase)
    assert "its final ranking waits for you to reveal it" in olga.page(MANAGE)


def test_after_an_early_reveal_no_page_gives_the_old_deadline(world, olga):
    ann = world.participant(phase := Phase.objects.get())
    reveals.force(phase, reason="The ceremony is today.", by=olga.user)
    pages = ["/challenges/c/", phase.get_absolute_url(), MANAGE, f"{MANAGE}phases/{phase.pk}/"]
    for person, url in [(ann, pages[1]), *((olga, url) for url in [*pages, f"{MANAGE}report.html"])]:
        words = forms.words(person.browser.get(url))
        assert ("Jan 2100" in words, "when the reveal ended it" in words) == (False, True), url
    [described] = Client().get(api(phase)).json()["phases"]
    assert described["closes_at"] == described["revealed_at"]


@pytest.mark.parametrize("part", ["challenge", "task", "phase"])
def test_a_rehearsal_with_a_test_upload_and_a_reveal_can_be_deleted(world, olga, part):
    Challenge.objects.update(published=False)
    reveals.force(phase := Phase.objects.get(), reason="A rehearsal.", by=olga.user)
    world.work()
    assert phase.snapshots.exists()
    url = {"challenge": "details/", "task": f"tasks/{phase.task_id}/", "phase": f"phases/{phase.pk}/edit/"}
    assert "was deleted" in forms.words(olga.press(MANAGE + url[part], f"Delete this {part}"))
    counts = [model.objects.count() for model in (Challenge, Task, Phase, Submission)]
    assert counts == {"challenge": [0, 0, 0, 0], "task": [1, 0, 0, 0], "phase": [1, 1, 0, 0]}[part]


def test_a_published_final_ranking_is_not_deleted_with_its_phase(world, olga):
    reveals.force(phase := Phase.objects.get(), reason="It is time.", by=olga.user)
    world.work()
    assert "may be cited" in forms.words(olga.press(f"{MANAGE}phases/{phase.pk}/edit/", "Delete this phase"))
    assert Submission.objects.count() == 2


def test_the_audit_log_names_whom_and_what_an_event_is_about(world, olga):
    Challenge.objects.update(admission="approval")
    world.participant(Phase.objects.get(), "carol")
    olga.press(f"{MANAGE}people/", "Approve")
    olga.press(f"{MANAGE}tasks/{Task.objects.get().pk}/", "Save", description="Guess the mean.")
    assert "olga task.changed The task" in forms.words(olga.browser.get(f"{MANAGE}audit/"))
    found = forms.words(olga.browser.get(f"{MANAGE}audit/?q=Carol"))
    assert ("olga registration.approved carol" in found, "task.changed" in found) == (True, False)


def test_pending_statistics_say_that_no_worker_is_alive(world, olga):
    phase = Phase.objects.get()
    world.participant(phase).submit(phase, 7)
    while not phase.jobs.filter(finished_at=None).exists():
        world.runner.run_next()
    assert "The statistics are pending. No worker" in olga.page("/challenges/c/tasks/gap/analysis/")


def test_a_failed_starter_kit_is_said_to_have_failed(world, mailoutbox, monkeypatch):
    def fail(job, bench):
        raise OSError("File name too long")

    phase = world.phase(None, kind="quiz")
    ann, olga = world.participant(phase), world.organizer(phase)
    monkeypatch.setattr(job_queue, "MAX_ATTEMPTS", 1)
    with monkeypatch.context() as broken:
        broken.setitem(HANDLERS, Job.Type.KIT, fail)
        olga.correct(phase, quiz(q="a"))
        world.work()
    kit = "/challenges/c/tasks/quiz/kit/"
    answer = ann.browser.get(kit)
    assert (answer.status_code, "could not be built" in forms.words(answer)) == (409, True)
    assert ann.api.get(f"{api(phase)}/kit").json()["code"] == "kit-failed"
    assert "its starter kit could not be built" in olga.page(MANAGE)
    assert [mail.to for mail in mailoutbox if "starter kit" in mail.subject] == [["olga@example.org"]]

    Job.objects.filter(failed=True).update(finished_at=datetime(2020, 1, 1, tzinfo=UTC))
    ann.browser.get(kit)
    world.work()
    assert ann.browser.get(kit).status_code == 200
    assert "starter kit" not in olga.page(MANAGE)
