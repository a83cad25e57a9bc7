import json

import pytest
from django.contrib import admin
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from challenge.domain.jobs import job_queue
from challenge.domain.protocols import ground_truth_uploads
from challenge.models import AuditEvent, Evaluation, Phase, Protocol, Snapshot, Submission
from tests.site.support.world import as_a_browser_would_send, quiz
from tests.support.files import zipped

RECORDS = [m for m in admin.site._registry if m._meta.app_label == "challenge" and m is not Snapshot]


def change(root, phase, **fields):
    url = reverse("admin:challenge_phase_change", args=[phase.pk])
    usual = as_a_browser_would_send(root.page(url))
    usual["settings"] = json.dumps(ground_truth_uploads.current_settings(Phase.objects.get()) or None)
    response = root.browser.post(url, usual | fields) if fields else None
    return response.text if response and response.status_code == 200 else root.page(url)


def truth(data):
    return SimpleUploadedFile("truth.zip", data)


@pytest.mark.commits
@pytest.mark.slow
def test_bad_ground_truth_is_refused_with_the_cause_and_can_be_replaced(world):
    root, phase = world.admin(), world.phase(None, kind="quiz")
    assert "has no ground truth yet" in change(root, phase, settings='{"points": 2}')
    assert "no such setting" in change(root, phase, truth=truth(b"x"), settings='{"pints": 2}')
    assert "validating" in change(root, phase, truth=truth(b"no archive"))
    world.work()
    assert "truth.zip is not a zip or tar archive" in change(root, phase)
    change(root, phase, truth=truth(zipped(quiz(a="1", b="2"))), primary_metric="pints")
    world.work()
    assert "its metrics are points, length" in change(root, phase)
    change(root, phase, settings='{"points": 2}', primary_metric="")
    world.work()
    assert "<strong>accepted</strong>, 2 in all" in change(root, phase)
    assert Protocol.objects.get().settings["points"] == 2


def test_changing_the_primary_metric_chooses_each_teams_submission_again(world):
    ann = world.participant(phase := world.phase(quiz(q="a"), kind="quiz"))
    for answer in ("a", "long"):
        ann.submit(phase, quiz(q=answer))
    world.work()
    assert world.board(phase, "length") == [(1, "ann", 1)]
    change(world.admin(), phase, primary_metric="length")
    assert world.board(phase, "length") == [(1, "ann", 4)]


@pytest.mark.commits
def test_ground_truth_under_a_leaderboard_changes_only_by_a_rescore(world):
    root, ann = world.admin(), world.participant(phase := world.phase())
    other = zipped({"references.csv": b"id,value\na,0\n"})
    change(root, phase, truth=truth(other))
    ann.submit(phase, 7)  # While the new truth is being validated.
    world.work()
    assert world.board(phase) == [(1, "ann", 3)]
    assert phase.rescores.get().state == "open"
    assert "Re-score link, and make the change there" in change(root, phase, truth=truth(other))


@pytest.mark.parametrize("model", RECORDS)
def test_every_list_and_record_opens_and_scores_cannot_be_edited(world, model):
    root, phase = world.admin(), world.phase()
    world.participant(phase).submit(phase, 7)
    world.work()
    job_queue.report_alive("tests", ["cpu"])
    base = reverse(f"admin:challenge_{model._meta.model_name}_changelist")
    root.page(base)
    record = f"{base}{model.objects.first().pk}"
    assert [root.browser.get(url).status_code for url in (base, f"{record}/change/")] == [200, 200]
    if model in (AuditEvent, Evaluation, Protocol, Submission):
        assert [root.browser.post(f"{record}/{act}/").status_code for act in ("change", "delete")] == [
            403,
            403,
        ]
