"""Leases, turns, and what each fault of a verifier leads to."""

import json
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from challenge.domain import evaluations, jobs
from challenge.models import Job, Protocol, SplitResult, Submission
from tests.site.test_submitting import at_once
from tests.site.world import quiz
from workers.runner import Runner


def let_time_pass():
    Job.objects.update(reserved_until=None)


def work_patiently(world):
    while Job.objects.filter(finished_at=None).exists():
        let_time_pass()
        world.work()


def test_each_job_is_claimed_by_one_worker(world):
    ann = world.participant(phase := world.phase())
    for number in range(5):
        ann.submit(phase, number)
    claimed = [job.pk for job in at_once(lambda n: jobs.claim(["cpu"], worker=str(n)), range(10)) if job]
    assert len(claimed) == len(set(claimed)) == 5


def test_only_the_current_lease_may_record(world, settings):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    settings.LEASE_SECONDS = -1
    frozen = jobs.claim(["cpu"], worker="frozen")
    settings.LEASE_SECONDS = 30
    current = jobs.claim(["cpu"], worker="current")
    assert (current.pk, jobs.claim(["cpu"], worker="third")) == (frozen.pk, None)
    with pytest.raises(jobs.LeaseLost):
        evaluations.record_failure(frozen, log="")
    with pytest.raises(jobs.LeaseLost):
        jobs.renew(frozen, progress=None)
    evaluations.record_check(current, [])
    with pytest.raises(jobs.LeaseLost):
        evaluations.record_check(current, [])
    world.work()
    assert (ann.run(id_)["metrics"], SplitResult.objects.count(), ann.remaining(phase)) == ({"gap": 3}, 1, 4)


def test_job_fails_after_three_lost_claims(world):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    for _ in range(3):
        jobs.claim(["cpu"], worker="doomed")
        let_time_pass()
    world.work()
    assert (ann.run(id_)["status"], ann.remaining(phase)) == ("failed", 5)


def test_teams_take_turns_and_each_run_is_told_its_place(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ids = [ann.submit(phase, 1), ann.submit(phase, 2), ann.submit(phase, 3), bob.submit(phase, 4)]
    assert "No worker is serving the cpu queue" in bob.page(f"/submissions/{ids[3]}/")
    jobs.report_alive("tests", ["cpu"])
    assert "2nd in the queue" in bob.page(f"/submissions/{ids[3]}/")
    assert "3rd in the queue" in ann.page(f"/submissions/{ids[1]}/")
    order = [str(jobs.claim(["cpu"], worker="w").evaluation.submission_id) for _ in ids]
    assert order == [ids[0], ids[3], ids[1], ids[2]]
    assert "Checking the files" in bob.page(f"/submissions/{ids[3]}/")


def test_gpu_kind_is_checked_on_cpu_first(world):
    ann = world.participant(phase := world.phase(quiz(q="a"), kind="quiz"))
    good, bad = ann.submit(phase, quiz(q="a")), ann.submit(phase, quiz())
    with Runner(["cpu"], "cpu only") as runner:
        while runner.run_next():
            pass
    assert (ann.run(good)["status"], ann.run(bad)["status"]) == ("queued", "invalid")
    assert "No worker is serving the gpu queue" in ann.page(f"/submissions/{good}/")


@pytest.mark.parametrize(
    ("order", "attempts", "logged"),
    [
        ("hang", 1, "time limit of 3 s"),
        ("hog", 1, "memory limit of 400 MB"),
        ("raise", 1, "ZeroDivisionError"),
        ("forget", 1, "left out gap"),
        ("fill", 3, "No space left"),
        ("crash", 3, "ended with status -9"),
    ],
)
def test_faulty_verifier_fails_free_of_charge_and_spoils_no_later_score(
    world, settings, order, attempts, logged
):
    ann = world.participant(phase := world.phase())
    settings.MEMORY_LIMIT_MB = {"cpu": 400}
    settings.TIME_LIMIT_SECONDS = {"cpu": 3 if order == "hang" else 60}
    doomed = ann.submit(phase, f"7\n{order}")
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


def test_run_that_lacks_a_model_waits_with_the_reason_and_holds_up_no_other(world, tmp_path):
    ann = world.participant(phase := world.phase())
    waiting, other = ann.submit(phase, f"7\nneeds {tmp_path}/model"), ann.submit(phase, 8)
    for _ in range(jobs.MOST_ATTEMPTS + 1):
        let_time_pass()
        world.work()
    jobs.report_alive("tests", ["cpu"])
    assert (ann.run(waiting)["status"], ann.run(other)["status"]) == ("queued", "scored")
    assert "Waiting: The model is not installed." in ann.page(f"/submissions/{waiting}/")
    (tmp_path / "model").touch()
    work_patiently(world)
    assert ann.run(waiting)["metrics"] == {"gap": 3}


def test_worker_with_another_verifier_version_does_not_score(world, monkeypatch):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 7)
    monkeypatch.setenv("TOY_VERSION", "2")
    with Runner(["cpu"], "upgraded") as runner:
        runner.run_next()
    assert ann.run(id_)["status"] == "queued"
    assert "scored by version 1 of the gap verifier" in Job.objects.get(finished_at=None).waiting_for


def test_file_that_rotted_in_the_storage_is_our_fault_not_a_score(world):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 123)
    Path(default_storage.path(Submission.objects.get().file.storage_name)).write_text("124")
    work_patiently(world)
    assert (ann.run(id_)["status"], ann.remaining(phase)) == ("failed", 5)


def test_cache_is_shared_between_workers(world):
    ann = world.participant(phase := world.phase(quiz(q="a"), kind="quiz"))
    first = ann.submit(phase, quiz(q="x"))
    world.work()
    second = ann.submit(phase, quiz(q="y"))
    with Runner(["cpu", "gpu"], "another") as runner:
        while runner.run_next():
            pass
    results = [json.loads(ann.page(f"/submissions/{id_}/result.json")) for id_ in (first, second)]
    assert [result["cases"][0]["details"]["first"] for result in results] == [True, False]
    assert Protocol.objects.get().queue == "gpu"
