"""Leases, the order of jobs, and what happens after each type of error in a verifier."""

import json
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from unittest.mock import DEFAULT, Mock

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.mail import EmailMessage
from django.db import OperationalError
from django.db.models import F

from challenge.domain.common import files, outages
from challenge.domain.jobs import job_queue, mail
from challenge.domain.submissions import evaluations
from challenge.infrastructure.storage import StorageUnavailable
from challenge.models import Job, Protocol, SplitResult, Submission
from tests.site.submissions.test_submitting import at_once
from tests.site.support.world import quiz
from workers.handlers import HANDLERS
from workers.runner import Runner
from workers.scratch import Scratch


def let_time_pass():
    Job.objects.update(reserved_until=None)


def work_patiently(world):
    while Job.objects.filter(finished_at=None).exists():
        let_time_pass()
        world.work()


@pytest.mark.commits
def test_each_job_is_claimed_by_one_worker(world):
    ann = world.participant(phase := world.phase())
    for number in range(5):
        ann.submit(phase, number)
    claimed = [job.pk for job in at_once(lambda n: job_queue.claim(["cpu"], worker=str(n)), range(10)) if job]
    assert len(claimed) == len(set(claimed)) == 5


def test_only_the_current_lease_may_record(world, settings):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    settings.LEASE_SECONDS = -1
    frozen = job_queue.claim(["cpu"], worker="frozen")
    settings.LEASE_SECONDS = 30
    current = job_queue.claim(["cpu"], worker="current")
    assert (current.pk, job_queue.claim(["cpu"], worker="third")) == (frozen.pk, None)
    with pytest.raises(job_queue.LeaseLost):
        evaluations.record_failure(frozen, log="")
    with pytest.raises(job_queue.LeaseLost):
        job_queue.renew(frozen, progress=None)
    evaluations.record_check(current, [])
    with pytest.raises(job_queue.LeaseLost):
        evaluations.record_check(current, [])
    world.work()
    assert (ann.run(id_)["metrics"], SplitResult.objects.count(), ann.remaining(phase)) == ({"gap": 3}, 1, 4)


def test_job_fails_after_three_lost_claims(world):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    for _ in range(3):
        job_queue.claim(["cpu"], worker="doomed")
        let_time_pass()
    world.work()
    assert (ann.run(id_)["status"], ann.remaining(phase)) == ("failed", 5)


def test_job_that_has_lost_two_workers_goes_last(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    suspect = ann.submit(phase, 7)
    for _ in range(2):
        job_queue.claim(["cpu"], worker="doomed")
        let_time_pass()
    others = [bob.submit(phase, number) for number in range(2)]
    order = [str(job_queue.claim(["cpu"], worker="w").evaluation.submission_id) for _ in range(3)]
    assert order == [*others, suspect]


def test_teams_take_turns_and_each_submission_shows_its_place(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ids = [ann.submit(phase, 1), ann.submit(phase, 2), ann.submit(phase, 3), bob.submit(phase, 4)]
    assert "No worker is serving the cpu queue" in bob.page(f"/submissions/{ids[3]}/")
    job_queue.report_alive("tests", ["cpu"])
    assert "2nd in the queue" in bob.page(f"/submissions/{ids[3]}/")
    assert "3rd in the queue" in ann.page(f"/submissions/{ids[1]}/")
    order = [str(job_queue.claim(["cpu"], worker="w").evaluation.submission_id) for _ in ids]
    assert order == [ids[0], ids[3], ids[1], ids[2]]
    assert "Checking the files" in bob.page(f"/submissions/{ids[3]}/")


@pytest.mark.slow
def test_gpu_kind_is_checked_on_cpu_first(world):
    ann = world.participant(phase := world.phase(quiz(q="a"), kind="quiz"))
    good, bad = ann.submit(phase, quiz(q="a")), ann.submit(phase, quiz())
    with Runner(["cpu"], "cpu only") as runner:
        while runner.run_next():
            pass
    assert (ann.run(good)["status"], ann.run(bad)["status"]) == ("queued", "invalid")
    assert "No worker is serving the gpu queue" in ann.page(f"/submissions/{good}/")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "attempts", "logged"),
    [
        ("hang", 1, "time limit of 3 s"),
        ("hog", 1, "memory limit of 400 MB"),
        ("hog-child", 1, "memory limit of 400 MB"),
        ("raise", 1, "ZeroDivisionError"),
        ("forget", 1, "left out gap"),
        ("fill", 3, "No space left"),
        ("crash", 3, "ended unexpectedly with status -9"),
    ],
)
def test_faulty_verifier_fails_free_of_charge_and_spoils_no_later_score(
    world, settings, order, attempts, logged
):
    ann = world.participant(phase := world.phase())
    settings.MEMORY_LIMIT_MB = {"cpu": 400}
    settings.TIME_LIMIT_SECONDS = {"cpu": 3 if order == "hang" else 60}
    doomed = ann.submit(phase, f"7\n{order}")
    with pytest.MonkeyPatch.context() as patch:
        if order == "crash":  # A low disk excuses only the disk's own faults.
            patch.setattr(outages, "free_bytes", lambda: 0)
        work_patiently(world)
    assert (ann.run(doomed)["status"], ann.remaining(phase)) == ("failed", 5)
    job = Job.objects.get(type="score")
    assert job.attempts == attempts
    assert logged in job.log
    assert "secret" not in ann.page(f"/submissions/{doomed}/")

    settings.TIME_LIMIT_SECONDS = {"cpu": 60}
    following = ann.submit(phase, 7)
    world.work()
    assert ann.run(following)["metrics"] == {"gap": 3}


@pytest.mark.parametrize(("is_deleted", "logged"), [(False, "Will retry"), (True, "Dropped")])
def test_the_log_promises_a_retry_only_if_the_job_still_exists(
    world, monkeypatch, caplog, is_deleted, logged
):
    def crash(job, context):
        if is_deleted:  # As when an organizer deletes the job's draft challenge meanwhile.
            Job.objects.filter(pk=job.pk).delete()
        raise RuntimeError("The job's rows are gone.")

    mail.to_address("ann@example.org", "One", "", path="/")
    monkeypatch.setitem(HANDLERS, Job.Type.MAIL, crash)
    world.runner.run_next()
    [record] = [record for record in caplog.records if record.name == "workers.runner"]
    assert record.getMessage().startswith(logged)


def test_submission_that_lacks_a_model_waits_with_the_reason_and_holds_up_no_other(world, tmp_path):
    ann = world.participant(phase := world.phase())
    waiting, other = ann.submit(phase, f"7\nneeds {tmp_path}/model"), ann.submit(phase, 8)
    for _ in range(job_queue.MAX_ATTEMPTS + 1):
        let_time_pass()
        world.work()
    job_queue.report_alive("tests", ["cpu"])
    assert (ann.run(waiting)["status"], ann.run(other)["status"]) == ("queued", "scored")
    assert "Waiting: The model is not installed." in ann.page(f"/submissions/{waiting}/")
    (tmp_path / "model").touch()
    work_patiently(world)
    assert ann.run(waiting)["metrics"] == {"gap": 3}


def test_worker_with_another_verifier_version_does_not_score(world, monkeypatch):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    monkeypatch.setenv("MEDALIST_VERIFIER_TOY_VERSION", "2")
    with Runner(["cpu"], "upgraded") as runner:
        runner.run_next()
    assert ann.run(id_)["status"] == "queued"
    assert "scored by version 1 of the gap scoring code" in Job.objects.get(finished_at=None).waiting_for


def test_a_damaged_stored_file_fails_the_job_instead_of_giving_a_score(world):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 123)
    Path(default_storage.path(Submission.objects.get().file.storage_name)).write_text("124")
    work_patiently(world)
    assert (ann.run(id_)["status"], ann.remaining(phase)) == ("failed", 5)


@pytest.mark.slow
def test_cache_is_shared_between_workers(world):
    ann = world.participant(phase := world.phase(quiz(q="a"), kind="quiz", feedback="cases"))
    first = ann.submit(phase, quiz(q="x"))
    world.work()
    second = ann.submit(phase, quiz(q="y"))
    with Runner(["cpu", "gpu"], "another") as runner:
        while runner.run_next():
            pass
    results = [json.loads(ann.page(f"/submissions/{id_}/result.json")) for id_ in (first, second)]
    assert [result["cases"][0]["details"]["first"] for result in results] == [True, False]
    assert Protocol.objects.get().queue == "gpu"


@pytest.mark.slow
def test_one_teams_many_submissions_delay_another_teams_by_only_one(world):
    phase = world.phase(daily_quota=None)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.submit(phase, 1)
    world.work()
    many = [ann.submit(phase, number) for number in range(4)]
    world.runner.run_next()  # The check of her first.
    late = bob.submit(phase, 2)
    world.work()
    ended = Job.objects.filter(type="score").order_by("finished_at")[1:]
    assert [str(job.evaluation.submission_id) for job in ended] == [many[0], late, *many[1:]]


def test_a_check_costs_no_turn_at_the_gpu(world):
    phase = world.phase(quiz(q="a"), kind="quiz")
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ids = [ann.submit(phase, quiz(q="x")), ann.submit(phase, quiz(q="y"))]
    for _ in ids:
        evaluations.record_check(job_queue.claim(["cpu"], worker="w"), [])
    job_queue.claim(["gpu"], worker="g")
    late = bob.submit(phase, quiz(q="z"))
    evaluations.record_check(job_queue.claim(["cpu"], worker="w"), [])
    assert str(job_queue.claim(["gpu"], worker="g").evaluation.submission_id) == late


def test_stand_in_serves_only_a_queue_that_has_no_other_worker(world):
    with Runner(["cpu", "gpu"], "stand-in", stands_in=True) as runner:
        assert runner.serving == ()  # Until it has looked.
        job_queue.report_alive("another stand-in", ["cpu"], stands_in=True)
        job_queue.report_alive("with a gpu", ["gpu"])
        runner.update_served_queues()
        assert runner.serving == ["cpu"]
        job_queue.report_gone("with a gpu")
        runner.update_served_queues()
        assert runner.serving == ["cpu", "gpu"]


@pytest.mark.commits
def test_storage_that_is_away_costs_no_attempt_and_no_finished_work(world, monkeypatch):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, "7\nunseen")  # The worker keeps copies of the files of earlier tests.
    with monkeypatch.context() as patch:
        patch.setattr(files, "open_stored", Mock(side_effect=StorageUnavailable("refused")))
        for _ in range(job_queue.MAX_ATTEMPTS + 1):
            let_time_pass()
            assert world.runner.run_next()
            let_time_pass()
            assert not world.runner.run_next()  # It rests, and leaves the queue to others.
            world.runner.rests_until = 0
    job_queue.report_alive("tests", ["cpu"])
    assert ann.run(id_)["waiting_for"] == "The file storage does not answer."
    recording = Mock(side_effect=[OperationalError("closed"), DEFAULT], wraps=evaluations.record_results)
    monkeypatch.setattr(evaluations, "record_results", recording)
    let_time_pass()
    world.work()
    assert (ann.run(id_)["metrics"], recording.call_count) == ({"gap": 3}, 2)
    assert set(Job.objects.values_list("attempts", flat=True)) == {1}


def test_cache_keeps_to_its_size_and_a_damaged_copy_is_fetched_again(settings):
    settings.WORKER_CACHE_MB = 1
    a, b, c, run, later = (files.store(ContentFile(bytes([n]) * 400_000)) for n in range(5))
    scratch = Scratch()

    def job(*needed, runs=()):
        with scratch.job_folder() as folder:
            paths = [scratch.copy_of(file, is_submission=file in runs) for file in needed]
            assert [sha256(path.read_bytes()).hexdigest() for path in paths] == [file.pk for file in needed]
        return folder.parent, {path.name for path in folder.parent.iterdir()}

    folder, kept = job(a, b, c)
    assert kept == {b.pk, c.pk}
    (folder / b.pk).write_bytes(b"x" * 400_000)
    assert job(b, run, runs=[run])[1] == {b.pk, run.pk}
    assert job(later, runs=[later])[1] == {b.pk, later.pk}
    scratch.close()


def test_mail_waits_together_while_its_server_is_down(world, monkeypatch, mailoutbox):
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", send := Mock(side_effect=TimeoutError("timed out")))
        for _ in range(2):
            mail.to_address("ann@example.org", "One", "", path="/")
            mail.to_address("bob@example.org", "Two", "", path="/")
            world.work()
    assert send.call_count == 1
    work_patiently(world)
    assert len(mailoutbox) == 4


def test_mail_that_the_server_stumbles_over_holds_up_no_other(world, monkeypatch):
    def send(message):
        if message.to == ["bad@example.org"]:
            raise TimeoutError("timed out")
        sent.extend(message.to)

    sent = []
    monkeypatch.setattr(EmailMessage, "send", send)
    for name in ("bad", "good"):
        mail.to_address(f"{name}@example.org", "One", "", path="/")
    world.work()
    Job.objects.update(reserved_until=F("reserved_until") - timedelta(seconds=125))
    world.work()
    assert sent == ["good@example.org"]


def test_worker_that_can_score_takes_at_once_what_another_has_postponed(world):
    ann = world.participant(phase := world.phase())
    ann.submit(phase, 1)
    world.work()
    id_ = ann.submit(phase, 7)
    world.runner.run_next()
    job_queue.postpone(
        job_queue.claim(["cpu"], worker="without the model"), reason="The model is not installed."
    )
    assert job_queue.claim(["cpu"], worker="untried") is None
    world.work()
    assert ann.run(id_)["metrics"] == {"gap": 3}
