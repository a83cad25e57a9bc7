"""An algorithm's way from its upload to the leaderboard, in the real sandbox, and what it costs its team."""

import io
import zipfile

import pytest
from django.core.files.base import ContentFile

from challenge.domain.challenges import reveals
from challenge.domain.common import files
from challenge.domain.errors import Conflict, Forbidden, NotFound, OverQuota
from challenge.domain.jobs import job_queue
from challenge.domain.operations.integrity import results, samples, verifying
from challenge.domain.operations.integrity.findings import IntegrityReport
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import evaluations, stages, submitting, team_actions
from challenge.domain.submissions.algorithms import progress, runs, weights
from challenge.models import AlgorithmRun, Evaluation, Job, Submission
from tests.site.support.algorithms import (
    ECHO,
    algorithm_phase,
    containers_run,
    failing_on,
    image,
    inputs,
    labels,
    upload,
)
from tests.site.support.world import close
from tests.support.files import zipped

pytestmark = pytest.mark.slow


def auroc(world, phase, client=None, split="public"):
    return [score for _, _, score in world.board(phase, "auroc", client=client, split=split)]


def told(person, submission):
    answer = person.run(submission)
    return answer["status"], [problem["code"] for problem in answer["problems"]]


def work_until(world, submission, stage):
    while Evaluation.objects.get(submission=submission).stage != stage.name:
        assert world.runner.run_next()


def test_an_algorithm_is_scored_once_and_only_changed_inputs_run_it_again(world):
    phase = algorithm_phase(world)
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = ann.submit(phase, image(), "image.tar")
    world.work()
    assert (told(ann, sent), ann.remaining(phase), containers_run()) == (("scored", []), 4, 6)
    assert (auroc(world, phase), auroc(world, phase, olga.api, "private")) == ([0.5], [1])
    with (
        files.open_stored(Evaluation.objects.get().outputs) as stream,
        zipfile.ZipFile(io.BytesIO(stream.read())) as outputs,
    ):
        table = b"".join(outputs.read(name) for name in outputs.namelist() if name.endswith(".csv"))
    assert [b"p3" in table, b"q2" in table, b"ex" in table] == [True, True, False]

    upload(phase, labels(p3=1))  # Both positive cases now outscore the negative one.
    world.work()
    assert olga.switch(phase) is None
    assert (auroc(world, phase), containers_run()) == ([1], 6)

    phase.refresh_from_db()
    upload(phase, files=inputs(p2=0.85))
    world.work()
    assert olga.switch(phase) is None
    assert (auroc(world, phase), containers_run(), ann.remaining(phase)) == ([0.5], 7, 4)

    report = IntegrityReport()
    samples.score_again(1, report)
    assert (report.checked["rescored"], report.faults) == (1, [])


@pytest.mark.parametrize(
    ("data", "words", "containers"),
    [
        (lambda: image()[:3_000], "image.tar", 0),
        (lambda: image(architecture="s390x"), "s390x", 0),
        (lambda: image("echo No model.; exit 3"), "failed on the example ex", 1),
        (lambda: image("echo id,score > /output/p.csv; echo ex,high >> /output/p.csv"), "high", 1),
    ],
)
def test_a_bad_image_or_a_failure_on_the_examples_is_explained_and_free(world, data, words, containers):
    phase = algorithm_phase(world)
    ann = world.participant(phase)
    sent = ann.submit(phase, data(), "image.tar")
    world.work()
    answer = ann.run(sent)
    assert (answer["status"], ann.remaining(phase), containers_run()) == ("invalid", 5, containers)
    assert words in answer["problems"][0]["message"]


def test_a_failed_public_case_gets_the_worst_score_and_one_fixed_cause(world):
    phase = algorithm_phase(world, algorithm={"limits": {"seconds": 1}})
    ann = world.participant(phase)
    sent = ann.submit(phase, image(failing_on("p2", "sleep 30")), "image.tar")
    world.work()
    # The one pair that the scores had in the right order is now in the wrong one.
    assert (told(ann, sent), auroc(world, phase), ann.remaining(phase)) == (
        ("scored", ["out-of-time"]),
        [0],
        4,
    )


def test_an_algorithm_that_is_invalid_on_hidden_cases_is_charged_and_is_not_run_twice(world):
    phase = algorithm_phase(world, algorithm={"on_failure": "invalid"})
    ann, data = world.participant(phase), image(failing_on("p1"))
    sent = ann.submit(phase, data, "image.tar")
    world.work()
    assert (told(ann, sent), auroc(world, phase), ann.remaining(phase)) == (("invalid", ["failed"]), [], 4)
    assert ann.post(phase, data, "renamed.tar").json()["id"] == sent


@pytest.mark.parametrize(("on_failure", "final"), [("worst", [0]), ("invalid", [])])
def test_a_private_failure_shows_only_after_the_reveal(world, mailoutbox, on_failure, final):
    phase = algorithm_phase(world, algorithm={"on_failure": on_failure})
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = ann.submit(phase, image(failing_on("q1")), "image.tar")
    world.work()
    assert (told(ann, sent), auroc(world, phase)) == (("scored", []), [0.5])
    assert "failed" not in mailoutbox[0].body + ann.page(f"/submissions/{sent}/")
    shown = progress.of(ann.user, Evaluation.objects.get())
    assert (shown.cases_done, shown.cases) == (3, 3)
    assert "private cases" in olga.page(f"/submissions/{sent}/?split=private")
    report = IntegrityReport()
    results.check(phase.protocol, report)
    assert report.faults == []

    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    assert (told(ann, sent), auroc(world, phase, split="private")) == (("scored", ["failed"]), final)
    for url in (f"/submissions/{sent}/", "/challenges/c/team/", "/my/", phase.get_absolute_url()):
        ann.page(url)
    with pytest.raises(Conflict, match="final results are out"):
        runs.run_again(AlgorithmRun.objects.latest("pk"), by=olga.user)


@pytest.mark.commits
def test_it_can_be_cancelled_until_it_has_passed_the_examples(world):
    phase = algorithm_phase(world)
    ann = world.participant(phase)
    early = ann.submit(phase, image(), "image.tar")
    work_until(world, early, stages.RUN_EXAMPLES)
    team_actions.cancel(Submission.objects.get(pk=early), by=ann.user)
    world.work()
    assert (told(ann, early)[0], containers_run(), ann.remaining(phase)) == ("cancelled", 0, 5)
    late = ann.submit(phase, image(), "image.tar")
    work_until(world, late, stages.RUN_CASES)
    assert verifying.verify().faults == []
    stages.start(Evaluation.objects.filter(submission=late), phase.protocol, Job.Priority.LIVE, now=False)
    with pytest.raises(Conflict):
        team_actions.cancel(Submission.objects.get(pk=late), by=ann.user)


def test_a_worker_that_cannot_unpack_an_image_does_not_fail_its_hidden_cases(world, settings, tmp_path):
    phase = algorithm_phase(world)
    ann = world.participant(phase)
    sent = ann.submit(phase, image(), "image.tar")
    work_until(world, sent, stages.RUN_CASES)
    settings.IMAGE_CACHE, settings.IMAGE_CACHE_MB = tmp_path, 1
    world.work()
    assert AlgorithmRun.objects.exclude(finished_at=None).count() == 1
    assert "cannot unpack this image" in progress.of(ann.user, Evaluation.objects.get()).obstacle


def test_going_back_does_not_restore_the_score_of_a_run_that_was_made_again(world):
    phase = algorithm_phase(world, algorithm={"batch_size": 3})
    ann, olga, first = world.participant(phase), world.organizer(phase), phase.protocol
    sent = ann.submit(phase, image(), "image.tar")
    work_until(world, sent, stages.COLLECT)
    public = AlgorithmRun.objects.filter(key=first.batches.get(split="public").key)
    public.update(cause="failed", outputs=None)  # As after a fault of the host.
    upload(phase, labels(q2=0, p3=1), batch_size=3)
    world.work()
    assert (olga.switch(phase), auroc(world, phase)) == (None, [])
    runs.run_again(public.get(), by=olga.user)
    world.work()
    ground_truth_uploads.go_back(first, by=olga.user, reason="It was right.")
    world.work()
    assert (olga.switch(phase), auroc(world, phase)) == (None, [0.5])


def test_a_stopped_algorithm_is_free_keeps_its_runs_and_a_case_can_be_run_again(world, monkeypatch):
    monkeypatch.setattr(stages, "MAX_QUEUED_RUNS", 2)
    phase = algorithm_phase(world)
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = ann.submit(phase, image(), "image.tar")
    work_until(world, sent, stages.RUN_CASES)
    world.runner.run_next()
    assert job_queue.claimable(["algorithms"]).count() == 2
    runs.stop(job_queue.claimable(["algorithms"]).first(), by=olga.user)
    world.work()
    assert (told(ann, sent)[0], ann.remaining(phase), containers_run()) == ("failed", 5, 2)

    evaluations.retry_failed(phase, Evaluation.objects.all(), by=olga.user)
    world.work()
    assert (told(ann, sent)[0], auroc(world, phase), containers_run()) == ("scored", [0.5], 6)

    last_job = Job.objects.latest("pk").pk
    runs.run_again(AlgorithmRun.objects.latest("pk"), by=olga.user)
    assert auroc(world, phase) == []
    world.work()
    assert (auroc(world, phase), Job.objects.filter(pk__gt=last_job, type=Job.Type.RUN).count()) == ([0.5], 1)


def test_other_weights_make_another_submission_of_the_same_image(world):
    phase = algorithm_phase(world, daily_quota=2, algorithm={"batch_size": 3})
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    script = "sh /opt/ml/model/model.sh"
    inverted = ECHO.replace("$(cat $f)", "$(sed 's/0.1/0.95/' $f)")
    first, second = (
        weights.add(
            phase, ContentFile(zipped({"model.sh": text.encode()}), "weights.zip"), by=ann.user
        ).file_id
        for text in (ECHO, inverted)
    )
    content = ContentFile(image(script), "image.tar")
    with pytest.raises(NotFound):
        submitting.submit(phase=phase, by=bob.user, content=content, weights_sha256=first)
    earlier = submitting.submit(phase=phase, by=ann.user, content=content, weights_sha256=first).submission
    with pytest.raises(Forbidden):
        submitting.submit_again(phase=phase, by=bob.user, earlier=earlier, weights_sha256="")

    def again(sha256):
        return submitting.submit_again(phase=phase, by=ann.user, earlier=earlier, weights_sha256=sha256)

    assert again(first).repeat
    later = again(second).submission
    with pytest.raises(OverQuota):
        again("")
    world.work()
    assert [ann.run(each.pk)["metrics"]["auroc"] for each in (earlier, later)] == [0.5, 0]


def test_without_an_engine_the_job_waits_and_says_what_to_install(world, monkeypatch):
    phase = algorithm_phase(world)
    ann = world.participant(phase)
    sent = ann.submit(phase, image(), "image.tar")
    work_until(world, sent, stages.RUN_EXAMPLES)
    monkeypatch.setenv("PATH", "/nonexistent")
    world.work()
    assert (told(ann, sent)[0], containers_run()) == ("queued", 0)
    assert "bubblewrap" in progress.of(ann.user, Evaluation.objects.get()).obstacle
