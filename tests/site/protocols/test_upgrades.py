"""A phase whose verifier has a new version goes on scoring, and its leaderboard changes only by consent."""

import json

import pytest
from django.core.files.base import ContentFile
from django.db import transaction
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.common import files, locks, rubrics
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.operations.integrity import findings, verifying
from challenge.domain.protocols import upgrades
from challenge.models import Evaluation, Job, Phase, Protocol, Rescore, Snapshot, SplitResult, Submission
from tests.site.support.stored_results import replace_document
from tests.site.support.world import MANAGE, api, close, quiz, truth_page

TASK = "/challenges/c/tasks/quiz/"
TRUTH = quiz(a="x", b="y")


@pytest.fixture
def scene(world):
    """Ann has both answers right, and Bob one."""
    phase = world.phase(TRUTH, kind="quiz")
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.sent, bob.sent = ann.submit(phase, quiz(a="x", b="y")), bob.submit(phase, quiz(a="x", b="?"))
    world.work()
    return phase, ann, bob, world.organizer(phase)


def age(*protocols):
    """Make it look as if the version before the installed one had made these protocols."""
    for protocol in protocols:
        rubric = rubrics.of(protocol).model_copy(update={"verifier_version": 0})
        stored = files.store(ContentFile(rubric.model_dump_json().encode()))
        Protocol.objects.filter(pk=protocol.pk).update(verifier_version=0, rubric=stored)


def rewrite_old_result(submission, points):
    """Make it look as if the old version had given these points for the two cases."""
    stored = SplitResult.objects.get(evaluation__submission=submission)
    document = json.loads(stored.document)
    for case, value in zip(document["cases"], points, strict=True):
        case["metrics"]["points"] = value
    document["metrics"]["points"] = sum(points) / 2
    stored.metrics = document["metrics"]
    stored.save()
    replace_document(stored, json.dumps(document))
    with transaction.atomic():
        leaderboard_entries.refresh(locks.lock_phase(Phase.objects.get()))


def upgrade(world):
    """Do what workers do: sweep, work, and sweep again."""
    for _ in range(3):
        upgrades.sweep()
        world.work()


def mails_to(name, outbox):
    return [mail for mail in outbox if mail.to == [f"{name}@example.org"]]


def test_an_upgrade_that_changes_no_score_switches_by_itself(world, scene, mailoutbox):
    phase, ann, bob, _ = scene
    age(phase.protocol)
    mailoutbox.clear()
    waiting = bob.submit(phase, quiz(a="x", b="y"))
    world.work()
    assert bob.run(waiting)["status"] == "queued"

    upgrade(world)
    assert Phase.objects.get().protocol.verifier_version == 1
    assert world.board(phase, "points") == [(1, "ann", 1), (1, "bob", 1)]
    assert (ann.remaining(phase), bob.remaining(phase)) == (4, 3)
    assert [(mail.to, "is scored" in mail.subject) for mail in mailoutbox] == [(["bob@example.org"], True)]
    assert "re-scored. The scoring was upgraded to version 1." in ann.page(f"{TASK}history/")
    assert not Job.objects.filter(finished_at=None).exists()
    assert Rescore.objects.count() == 1


@pytest.mark.slow
def test_an_upgrade_that_changes_a_score_asks_and_goes_on_scoring_uploads(world, scene, mailoutbox):
    phase, ann, bob, olga = scene
    rewrite_old_result(ann.sent, [0, 0])
    age(phase.protocol)
    upgrade(world)
    [asked] = mails_to("olga", mailoutbox)
    assert ("some results change" in asked.body, truth_page(phase) in asked.body) == (True, True)
    assert (
        "different results. Review them on the phase&#x27;s Ground truth page, and switch to them."
        in olga.page(MANAGE)
    )
    assert "Points: 0.0000 → 1.0000" in olga.page(truth_page(phase))

    new, broken = bob.submit(phase, quiz(a="x", b="y")), bob.submit(phase, quiz(a="x"))
    upgrade(world)
    assert world.board(phase, "points") == [(1, "bob", 0.5), (2, "ann", 0)]
    assert ann.run(ann.sent)["metrics"]["points"] == 0
    assert (bob.run(new)["metrics"]["points"], bob.run(broken)["status"]) == (1, "invalid")
    listed = bob.api.get(f"{api(phase)}/submissions").json()["submissions"]
    assert [each["metrics"] and each["metrics"]["points"] for each in listed] == [None, 1, 0.5]
    assert "scored by the upgraded verifier, and counts once" in bob.page(f"/submissions/{new}/")
    assert "This leaderboard still has the earlier scores." in bob.page(TASK)
    assert bob.api.get(f"{api(phase)}/manifest").json()["verifier_version"] == 1
    assert bob.api.get(f"{api(phase)}/kit").status_code == 200
    assert bob.post(phase, quiz(a="x", b="y")).json() == {"id": new, "status": "scored", "repeat": True}
    assert bob.remaining(phase) == 3
    assert len(mails_to("olga", mailoutbox)) == 1
    assert not Job.objects.filter(finished_at=None).exists()
    verifying._check_submissions(phase, phase.protocol, report := findings.IntegrityReport())
    assert report.faults == []

    assert "the old version of the scoring code (verifier) is no longer installed" in olga.switch(
        phase, "cancel-rescore"
    )
    unscored = ann.submit(phase, quiz(a="?", b="y"))  # It must neither block the switch nor become free.
    assert olga.switch(phase) is None
    upgrade(world)
    assert world.board(phase, "points") == [(1, "ann", 1), (1, "bob", 1)]
    assert (ann.run(unscored)["metrics"]["points"], ann.remaining(phase), bob.remaining(phase)) == (0.5, 3, 3)


def test_per_case_scores_that_change_under_the_same_mean_are_a_change(world, scene):
    phase, _, bob, _ = scene
    rewrite_old_result(bob.sent, [0, 1])
    age(phase.protocol)
    upgrade(world)
    assert (Rescore.objects.get().state, Rescore.objects.get().organizers_asked) == ("open", True)


@pytest.mark.slow
def test_a_closed_phase_may_keep_its_old_scores_until_it_opens_again(world, scene):
    phase, ann, bob, olga = scene
    rewrite_old_result(ann.sent, [0, 0])
    close(phase)
    age(phase.protocol)
    upgrade(world)
    assert "Keep the old scores" in olga.page(truth_page(phase))
    assert olga.switch(phase, "cancel-rescore") is None
    upgrade(world)
    assert (Rescore.objects.count(), world.board(phase, "points")) == (1, [(1, "bob", 0.5), (2, "ann", 0)])

    Phase.objects.update(closes_at=None)
    late = bob.submit(phase, quiz(a="x", b="y"))
    upgrade(world)
    assert bob.run(late)["metrics"]["points"] == 1


def test_a_revealed_phase_changes_only_if_its_organizers_choose_so(world, scene):
    phase, ann, _, olga = scene
    rewrite_old_result(ann.sent, [0, 0])
    close(phase)
    reveals.request(phase, by=olga.user)
    age(phase.protocol)
    upgrade(world)
    assert (Protocol.objects.count(), Snapshot.objects.count()) == (1, 1)
    assert world.board(phase, "points") == [(1, "bob", 0.5), (2, "ann", 0)]
    assert "The phase keeps its scores from version 0 of the scoring code (verifier)." in olga.page(
        truth_page(phase)
    )

    olga.correct(phase)
    upgrade(world)
    assert Snapshot.objects.count() == 1
    olga.switch(phase)
    world.work()
    assert (world.board(phase, "points"), Snapshot.objects.count()) == ([(1, "ann", 1), (2, "bob", 0.5)], 2)


@pytest.mark.slow
def test_an_unapproved_correction_is_set_aside_and_can_be_taken_up_again(world, scene, mailoutbox):
    phase, _, bob, olga = scene
    olga.correct(phase, quiz(a="x", b="?"))
    world.work()
    correction = Rescore.objects.get().new
    age(phase.protocol, correction)
    upgrade(world)
    assert f"go back to protocol {correction}" in mails_to("olga", mailoutbox)[0].body
    assert world.board(phase, "points") == [(1, "ann", 1), (2, "bob", 0.5)]
    assert Phase.objects.get().protocol.verifier_version == 1

    olga.do(truth_page(phase), "go-back", id=correction.pk, reason="The correction again.")
    upgrade(world)
    assert bob.run(bob.sent)["metrics"]["points"] == 0.5
    olga.switch(phase)
    assert world.board(phase, "points") == [(1, "bob", 1), (2, "ann", 0.5)]


def test_ground_truth_that_the_new_version_refuses_is_told_once_and_loses_nothing(world, scene, mailoutbox):
    phase, _, bob, olga = scene
    age(phase.protocol)
    Protocol.objects.update(truth=files.store(ContentFile(b"PK\x03\x04 cut off")))
    waiting = bob.submit(phase, quiz(a="x", b="y"))
    upgrade(world)
    [told] = mails_to("olga", mailoutbox)
    assert "did not accept the ground truth" in told.body
    assert "cannot be scored, because version 1 of the scoring code (verifier) did not accept" in olga.page(
        MANAGE
    )
    assert world.board(phase, "points") == [(1, "ann", 1), (2, "bob", 0.5)]

    olga.correct(phase, TRUTH)
    upgrade(world)
    olga.switch(phase)
    assert (bob.run(waiting)["metrics"]["points"], Submission.objects.get(pk=waiting).charge) == (
        1,
        "charged",
    )


def test_a_phase_without_entries_takes_the_new_version_at_once(world):
    phase = world.phase(TRUTH, kind="quiz")
    age(phase.protocol)
    upgrade(world)
    assert (Phase.objects.get().protocol.verifier_version, Rescore.objects.count()) == (1, 0)
    assert Client().get(f"{api(phase)}/leaderboard").json()["entries"] == []


def test_an_upload_during_an_upgrade_can_be_cancelled_and_shows_no_private_score(world):
    splits = {"splits.csv": b"id,split\na,public\nb,private\n"}
    phase = world.phase(TRUTH | splits, kind="quiz")
    ann = world.participant(phase)
    ann.submit(phase, quiz(a="x", b="y"))
    world.work()
    SplitResult.objects.filter(split="private").update(metrics={"points": 0, "length": 1})
    age(phase.protocol)
    upgrade(world)
    cancelled, scored = ann.submit(phase, quiz(a="1", b="2")), ann.submit(phase, quiz(a="?", b="y"))
    assert ann.act_on(cancelled, "cancel") is None
    upgrade(world)
    assert [ann.run(cancelled)["status"], ann.run(scored)["metrics"]["points"]] == ["cancelled", 0]
    assert ann.api.get(f"/api/v1/submissions/{scored}?split=private").json()["metrics"] is None
    assert not Evaluation.objects.filter(submission=cancelled).exclude(status="cancelled").exists()


def test_a_failure_that_is_now_scored_needs_the_organizers_consent(world, scene):
    phase, ann, _, _ = scene
    SplitResult.objects.filter(evaluation__submission=ann.sent).delete()
    Evaluation.objects.filter(submission=ann.sent).update(status="failed")
    with transaction.atomic():
        leaderboard_entries.refresh(locks.lock_phase(phase))
    age(phase.protocol)
    upgrade(world)
    assert (Rescore.objects.get().organizers_asked, world.board(phase, "points")) == (True, [(1, "bob", 0.5)])


def test_organizers_can_try_the_new_version_and_still_keep_the_old_scores(world, scene):
    phase, ann, _, olga = scene
    rewrite_old_result(ann.sent, [0, 0])
    close(phase)
    age(phase.protocol)
    upgrade(world)
    trial = olga.submit(phase, quiz(a="x", b="y"))
    upgrade(world)
    assert olga.run(trial)["metrics"]["points"] == 1
    assert ">queued</span>" not in olga.page(f"{MANAGE}runs/")
    assert olga.switch(phase, "cancel-rescore") is None
    upgrade(world)
    assert (Rescore.objects.get().state, olga.run(trial)["status"]) == ("cancelled", "cancelled")
