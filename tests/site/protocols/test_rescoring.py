import numpy as np
import pytest
from django.test import Client

from challenge.domain.jobs import job_queue
from challenge.domain.protocols import previews, upgrades
from challenge.domain.protocols.previews import Change
from challenge.domain.protocols.rank_previews import Move
from challenge.models import Evaluation, Job, Notice, Phase, Submission
from tests.site.support.world import quiz, references, truth_page
from tests.support.files import nifti
from workers.runner import Runner

TWENTY = {"references.csv": b"id,value\na,20\n"}


@pytest.fixture
def scene(world):
    """Against a mean of 10, ann leads with 9 and bob has 18."""
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, 9)
    bob.submit(phase, 18)
    world.work()
    return phase, ann, bob, world.organizer(phase)


BEFORE, AFTER = [(1, "ann", 1), (2, "bob", 8)], [(1, "bob", 2), (2, "ann", 11)]


@pytest.mark.slow
def test_nothing_changes_until_the_switch_and_there_is_a_way_back(world, scene, mailoutbox):
    phase, ann, _, olga = scene
    assert "required" in olga.correct(phase, TWENTY, reason="")
    assert olga.correct(phase, TWENTY, announced="on") is None
    assert olga.correct(phase, TWENTY) is not None
    assert phase.truth_uploads.filter(status="validating").count() == 1
    world.runner.run_next()
    assert "0 of 2 submissions done" in olga.page(truth_page(phase))
    assert "2 submissions must be scored before you can switch" in olga.switch(phase)
    world.work()
    assert world.board(phase) == BEFORE
    assert "A correction is under way" in ann.page(phase.get_absolute_url())

    preview = previews.preview(phase.rescores.get())
    assert [change.name for change in preview.files] == ["references.csv"]
    assert preview.ranks == {"public leaderboard": [Move("bob", 2, 1), Move("ann", 1, 2)]}
    assert [run.scores for run in preview.submissions] == [[Change("Gap", 8, 2)], [Change("Gap", 1, 11)]]

    assert olga.switch(phase) is None
    assert "no longer open" in olga.switch(phase)
    assert (world.board(phase), ann.remaining(phase), Submission.objects.count()) == (AFTER, 4, 2)
    world.work()
    assert "A mistake." in mailoutbox[-1].body
    assert "re-scored. A mistake." in Client().get("/challenges/c/tasks/gap/history/").text

    ann.submit(phase, 10)
    olga.do(truth_page(phase), "go-back", id=phase.protocol_id, reason="It was right after all.")
    assert "1 submission must be scored before you can switch" in olga.switch(phase)
    world.work()
    assert olga.switch(phase) is None
    assert world.board(phase) == [(1, "ann", 0), (2, "bob", 8)]


def test_live_uploads_go_first_and_are_scored_under_both(world, scene):
    phase, ann, _, olga = scene
    olga.correct(phase, TWENTY)
    world.runner.run_next()
    world.runner.run_next()  # The sample.
    live = ann.submit(phase, 20)
    world.runner.run_next()
    world.runner.run_next()
    assert ann.run(live)["metrics"] == {"gap": 10}
    assert not phase.rescores.get().new.evaluations.filter(status="scored").exists()
    world.work()
    olga.switch(phase)
    assert (ann.run(live)["metrics"], ann.remaining(phase)) == ({"gap": 0}, 3)


def test_cancelling_stops_the_work_and_takes_the_lease(world, scene):
    phase, ann, _, olga = scene
    olga.correct(phase, TWENTY)
    world.runner.run_next()
    world.runner.run_next()
    running = job_queue.claim(["cpu"], worker="w")
    assert olga.switch(phase, "cancel-rescore") is None
    with pytest.raises(job_queue.LeaseLost):
        job_queue.renew(running, progress=None)
    assert not Job.objects.filter(finished_at=None).exists()
    assert Evaluation.objects.filter(submission=ann.submit(phase, 0)).count() == 1
    assert world.board(phase) == BEFORE


@pytest.mark.slow
def test_failed_submission_blocks_the_switch_until_it_is_waived_and_can_be_retried_in_the_admin_panel(
    world, scene, tmp_path
):
    phase, ann, _, olga = scene
    flaky = ann.submit(phase, f"20\nflaky {tmp_path}/mended")
    olga.correct(phase, TWENTY)
    world.work()
    assert f"must be retried or waived (skipped): {flaky[:8]}" in olga.switch(phase)
    olga.do(truth_page(phase), "retry")
    world.work()
    olga.do(truth_page(phase), "waive", id=flaky)
    assert olga.switch(phase) is None
    assert (world.board(phase), ann.run(flaky)["status"]) == (AFTER, "failed")

    (tmp_path / "mended").touch()
    every = list(Evaluation.objects.values_list("pk", flat=True))
    world.admin().do("/admin/challenge/evaluation/", action="retry", _selected_action=every)
    world.work()
    assert (world.board(phase)[0], ann.remaining(phase)) == ((1, "ann", 0), 4)  # Our failure stays free.
    assert (
        "A submission of the team ann was retried." in Client().get("/challenges/c/tasks/gap/history/").text
    )


def test_preview_names_submissions_that_would_become_invalid_and_they_stay_charged(world):
    ann, olga = world.participant(phase := world.phase(quiz(q="a"), kind="quiz")), world.organizer(phase)
    run = ann.submit(phase, quiz(q="a"))
    world.work()
    olga.correct(phase, quiz(q="a", new="b"))
    world.work()
    assert "run.zip of ann would become invalid: No answer to new." in olga.page(truth_page(phase))
    olga.switch(phase)
    assert (ann.run(run)["status"], ann.remaining(phase), world.board(phase, "points")) == ("invalid", 4, [])


def test_nobody_is_told_of_a_change_to_private_scores_only(world):
    ann, olga = world.participant(phase := world.phase(references(10, 20))), world.organizer(phase)
    ann.submit(phase, 7)
    world.work()
    for public, told in ((10, 0), (11, 1)):
        olga.correct(phase, references(public, 30))
        world.work()
        olga.switch(phase)
        assert Notice.objects.count() == told


@pytest.mark.parametrize(("private", "exposed"), [(False, "b"), (True, "a")])
def test_preview_warns_when_private_cases_would_become_public(world, private, exposed):
    split = references(10, 20)
    whole = {"references.csv": split["references.csv"]}
    phase = world.phase(whole if private else split, private=private)
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, 7)
    olga.correct(phase, split if private else whole)
    world.work()
    assert f"These private cases would become public: {exposed}." in olga.page(truth_page(phase))


@pytest.mark.slow
def test_upgraded_verifier_takes_over_the_uploads_that_waited(world, scene, monkeypatch):
    from toy_kind.gap import Gap

    phase, ann, _, olga = scene
    monkeypatch.setenv("MEDALIST_VERIFIER_TOY_VERSION", "2")
    monkeypatch.setattr(Gap, "version", 2)
    waiting = ann.submit(phase, 10)
    assert "A worker is about to re-score the phase with version 2" in olga.page(truth_page(phase))
    upgrades.sweep()
    with Runner(["cpu"], "upgraded") as world.runner:
        world.work()
    assert "verifier version: <code>1</code> → <code>2</code>" in olga.page(truth_page(phase))
    upgrades.sweep()
    assert Phase.objects.get().protocol.verifier_version == 2
    assert (ann.run(waiting)["metrics"], Submission.objects.get(pk=waiting).charge) == ({"gap": 0}, "charged")
    assert not Job.objects.filter(finished_at=None).exclude(type__in=["mail", "statistics"]).exists()


def line(*labels):
    return nifti(np.array(labels, np.uint8).reshape(-1, 1, 1))


FULL, HALF, NONE = line(1, 1, 1), line(1, 0, 0), line(0, 0, 0)


@pytest.fixture
def organs(world):
    truth = {f"set/labels/{case}.nii": FULL for case in "abc"} | {"set/images/a.nii": b"a scan"}
    phase = world.phase(truth, kind="segmentation")
    for name, maps in (("ann", (FULL, FULL, NONE)), ("bob", (HALF, FULL, FULL))):
        world.participant(phase, name).submit(
            phase, {f"{c}.nii": data for c, data in zip("abc", maps, strict=True)}
        )
    world.work()
    return phase, world.organizer(phase)


@pytest.mark.slow
def test_excluding_one_case_rescores_every_submission_and_invalidates_none(world, organs):
    phase, olga = organs
    assert olga.correct(phase, **{"settings-exclude": "c.nii.gz\r\n"}) is None
    world.work()
    preview = previews.preview(phase.rescores.get())
    assert (preview.files, preview.rules) == ([], [Change("exclude", [], ["c"])])
    assert [(run.old_status, run.new_status) for run in preview.submissions] == [("scored", "scored")] * 2
    olga.switch(phase)
    assert world.board(phase, "dice") == [(1, "ann", 1), (2, "bob", 0.75)]
    assert [e.problems for e in Phase.objects.get().protocol.evaluations.all()] == [[], []]


def test_single_file_of_the_ground_truth_can_be_replaced(world, organs):
    phase, olga = organs
    olga.correct(phase, HALF, name="a.nii", partial="on")
    world.work()
    assert "a.nii could replace several ground truth files: set/images/a.nii, set/labels/a.nii" in olga.page(
        truth_page(phase)
    )
    olga.correct(phase, HALF, name="a.nii", partial="on", folder="labels")
    world.work()
    assert [change.name for change in previews.preview(phase.rescores.get()).files] == ["labels/a.nii"]
    olga.switch(phase)
    assert world.board(phase, "dice") == [(1, "bob", 1), (2, "ann", 0.5)]

    olga.correct(
        phase,
        {"fixes/c.nii": NONE, "fixes/splits.csv": b"id,split\na,private\nb,public\nc,public"},
        partial="on",
    )
    world.work()
    assert [change.name for change in previews.preview(phase.rescores.last()).files] == [
        "labels/c.nii",
        "splits.csv",
    ]
    olga.switch(phase)
    assert world.board(phase, "dice") == [(1, "ann", 1), (2, "bob", 0.5)]
