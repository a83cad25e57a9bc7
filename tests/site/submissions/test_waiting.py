"""Whoever waits for a job is told why, without delay."""

from challenge.domain.access import visibility
from challenge.domain.jobs import job_queue
from challenge.infrastructure.database import in_seconds
from challenge.models import Job, Submission, Worker
from tests.site.support.world import references, truth_page

STATUS = "/admin/status/"
BUSY = "Every worker of the cpu queue is busy with another job."


def test_a_submission_says_when_every_worker_is_busy_which_statistics_do_not_make_one(world):
    ann = world.participant(phase := world.phase())
    job_queue.report_alive("w", ["cpu"])
    job_queue.enqueue(Job.Type.STATISTICS, phase=phase)
    statistics = job_queue.claim(["cpu"], worker="w")
    first, second = ann.submit(phase, 1), ann.submit(phase, 2)
    assert ann.run(first)["waiting_for"] is None

    job_queue.claim(["cpu"], worker="w")
    assert (ann.run(first)["waiting_for"], ann.run(second)["waiting_for"]) == (None, BUSY)
    assert f"1st in the queue. {BUSY}" in ann.page(f"/submissions/{second}/")
    workers = world.admin().page(STATUS).partition('id="workers"')[2]
    assert (f"statistics job {statistics.pk}" in workers, first[:8] in workers) == (True, True)

    job_queue.report_alive("another", ["cpu"])
    assert ann.run(second)["waiting_for"] is None


def test_status_and_a_rescore_say_at_once_why_nothing_moves(world):
    ann = world.participant(phase := world.phase())
    root, olga = world.admin(), world.organizer(phase)
    ann.submit(phase, 1), ann.submit(phase, 2)
    world.work()
    assert "no worker serves it" not in root.page(STATUS)
    assert olga.correct(phase, references(3, 4)) is None
    while not phase.rescores.exists():
        world.runner.run_next()
    job_queue.cancel(Job.objects.filter(type=Job.Type.KIT))
    job_queue.report_alive("w", ["cpu"])
    assert "The re-score is waiting" not in olga.page(truth_page(phase))

    Worker.objects.update(seen_at=in_seconds(-21))  # It was killed.
    assert "No worker is serving the cpu queue now." in olga.page(truth_page(phase))
    assert "The cpu queue holds 2 jobs, but no worker serves it." in root.page(STATUS)

    job_queue.report_alive("w", ["cpu"])
    job_queue.postpone(job_queue.claim(["cpu"], worker="w"), reason="The model is not installed.")
    ann.submit(phase, 3)
    reasons = (
        "The re-score is waiting. The model is not installed. New submissions are scored before "
        "background work such as a re-score."
    )
    assert reasons in olga.page(truth_page(phase))
    assert "no worker serves it" not in root.page(STATUS)


def test_status_names_a_worker_that_messages_do_not_reach(world):
    job_queue.report_alive("w", ["cpu"], about={"misses_messages": True})
    assert "gets no messages: check the broker" in world.admin().page(STATUS)


def test_an_outcome_that_arrives_while_its_page_is_read_shows_with_its_charge(world):
    phase = world.phase()
    ann = world.participant(phase)
    read_before = Submission.objects.get(pk=ann.submit(phase, "not a number"))
    world.work()
    view = visibility.submission_status(ann.user, read_before)
    assert (view.evaluation.status, view.submission.charge) == ("invalid", "free")
