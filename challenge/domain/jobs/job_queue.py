"""Queue background jobs in the database, and lease them to workers.

All times come from the database's clock, so the workers' clocks need not agree.
"""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Now
from pydantic import JsonValue

from challenge.infrastructure import broker
from challenge.infrastructure.database import in_seconds
from challenge.infrastructure.queues import ALGORITHMS, ALGORITHMS_GPU
from challenge.models import Evaluation, Job, Turn, Worker

MAX_ATTEMPTS = 3
WORKER_TIMEOUT_SECONDS = 20  # A worker that has not reported for this long counts as gone.
# These jobs may take minutes and need no verifier, so a worker runs them on a side thread, beside its other
# jobs.
SIDE_TYPES = (Job.Type.STATISTICS, Job.Type.CLEAN)
_LAST_SERVED = Subquery(
    Turn.objects.filter(team=OuterRef("team"), queue=OuterRef("queue")).values("served_at")
)
# A job that has lost two workers may be the cause of their death, so it waits until the other jobs are done.
_SUSPECT = Case(When(attempts__gte=MAX_ATTEMPTS - 1, then=1), default=0)
_CLAIM_ORDER = ("priority", "-follows", _SUSPECT.asc(), _LAST_SERVED.asc(nulls_first=True), "pk")
_NO_OBSTACLE = {"obstacle": Job.Obstacle.NONE, "waiting_for": ""}
IS_POSTPONED = ~Q(obstacle=Job.Obstacle.NONE)


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it now."""


@dataclass(frozen=True)
class JobStatus:
    """The state of an unfinished job, as it is shown to the person who waits for it."""

    job: Job
    running: bool
    place: int  # The job's place in its queue. 1 is next.
    served: bool  # Whether any live worker serves the job's queue.
    workers_are_busy: bool

    @property
    def obstacle(self) -> str | None:
        """Say why the job is not running, or return None if it is running or about to start."""
        if self.running:
            return None
        if not self.served:
            return _no_worker(self.job.queue)
        if self.job.obstacle:
            return self.job.waiting_for
        if self.workers_are_busy:
            return f"Every worker of the {self.job.queue} queue is busy with another job."
        return None


def queue_for_algorithm(algorithm: Mapping[str, JsonValue]) -> str:
    """Return the name of the queue that runs algorithms with these settings of a phase."""
    return (ALGORITHMS_GPU if algorithm["gpu"] else ALGORITHMS).name


def enqueue(type: Job.Type, *, queue: str = "cpu", **fields: object) -> None:
    """Create one job, and wake a worker for it when the transaction commits."""
    enqueue_all([Job(type=type, queue=queue, **fields)])


def enqueue_once(type: Job.Type, **fields: object) -> None:
    """Create a job, unless the object that it is to work on already has an unfinished one."""
    with suppress(IntegrityError), transaction.atomic():
        enqueue_all([Job(type=type, queue="cpu", **fields)])


def unfinished_or_just_failed() -> QuerySet[Job]:
    """Return the jobs that are unfinished or failed in the last five minutes.

    Code that asks for a job again checks these first, so that a failing job is not repeated in a tight loop.
    """
    return Job.objects.filter(Q(finished_at=None) | Q(finished_at__gt=in_seconds(-300), failed=True))


def enqueue_all(new: Iterable[Job]) -> None:
    """Create several jobs, and send one wake-up message for each of their queues when the transaction
    commits.

    One message is enough, because a worker goes on while there is work, and idle workers also poll.
    """
    for queue in {job.queue for job in Job.objects.bulk_create(new)}:
        transaction.on_commit(partial(broker.wake, queue))


def cancel(jobs: QuerySet[Job]) -> None:
    """Cancel those of the given background jobs that are unfinished.

    A worker running one can no longer record its result.
    """
    jobs.filter(finished_at=None).update(finished_at=Now(), log="Cancelled.", **_NO_OBSTACLE)


def claimable(queues: Collection[str], *, proven: Collection[uuid.UUID] = ()) -> QuerySet[Job]:
    """Return the jobs in the given queues that a worker could start now, in the order in which to start them.

    `proven` has the ids of the protocols (ground truth and settings) with which the asking worker has already
    scored. It may take their scoring jobs even if another worker postponed them, say for lack of a model.
    """
    free = Q(reserved_until=None) | Q(reserved_until__lte=Now())
    if proven:
        free |= Q(type=Job.Type.SCORE, lease=None, evaluation__protocol__in=proven) & IS_POSTPONED
    return Job.objects.filter(free, queue__in=queues, finished_at=None).order_by(*_CLAIM_ORDER)


@transaction.atomic
def claim(
    queues: Collection[str],
    *,
    worker: str,
    proven: Collection[uuid.UUID] = (),
    except_types: Collection[Job.Type] = (),
) -> Job | None:
    """Reserve (lease) the next background job for a worker, or return None if there is none.

    New submissions go before old ones that are being scored again, and teams take turns. In the cpu queue,
    one turn covers both the format check and the scoring of a submission.
    """
    candidates = claimable(queues, proven=proven).exclude(worker=worker, reserved_until__gt=Now())
    job = candidates.exclude(type__in=except_types).select_for_update(skip_locked=True, of=["self"]).first()
    if job is None:
        return None
    job.lease = uuid.uuid4()
    job.worker = worker
    job.attempts += 1
    job.progress = None
    job.reserved_until = in_seconds(settings.LEASE_SECONDS)
    job.follows = False
    job.save()
    if job.team_id is not None:
        Turn.objects.bulk_create(
            [Turn(team_id=job.team_id, queue=job.queue, served_at=Now())],
            update_conflicts=True,
            unique_fields=["team", "queue"],
            update_fields=["served_at"],
        )
    _set_status(job, Evaluation.Status.RUNNING)
    return job


def renew(job: Job, *, progress: float | None) -> None:
    """Extend the lease of a running job and store its progress, or raise LeaseLost."""
    _update(job, reserved_until=in_seconds(settings.LEASE_SECONDS), progress=progress)


def finish(job: Job, *, log: str = "") -> None:
    """Mark a job as finished, or as failed if there is a `log`.

    Call this in the transaction that records the job's outcome. If the worker no longer holds the lease,
    LeaseLost is raised and rolls that outcome back.
    """
    _update(job, finished_at=Now(), log=log or job.log, failed=bool(log), **_NO_OBSTACLE)


@transaction.atomic
def retry(job: Job, *, log: str) -> None:
    """Return a job to its queue after an error that may be temporary. This uses up one of its attempts."""
    _release(job, seconds=settings.LEASE_SECONDS / 2 * job.attempts**3, log=log, **_NO_OBSTACLE)


@transaction.atomic
def postpone(job: Job, *, reason: str, obstacle: Job.Obstacle = Job.Obstacle.UNAVAILABLE) -> None:
    """Make a job wait for something that it needs, such as a model, without using up an attempt.

    Other jobs go first meanwhile. `reason` is shown to those who wait for the job.
    """
    seconds = settings.LEASE_SECONDS / 2
    _release(job, seconds=seconds, obstacle=obstacle, waiting_for=reason, attempts=F("attempts") - 1)


@transaction.atomic
def hand_back(job: Job) -> None:
    """Return a job to its queue for another worker to take at once, without using up an attempt."""
    _release(job, seconds=0, attempts=F("attempts") - 1, **_NO_OBSTACLE)


def refund_attempt(job: Job) -> None:
    """Give a job its attempt back, when its lease ran out only because the database was unreachable."""
    Job.objects.filter(pk=job.pk, finished_at=None, attempts__gt=0).update(attempts=F("attempts") - 1)


def end_leases_of(worker: str) -> None:
    """End the leases held under a worker's name when that worker restarts, so that its jobs can be taken at
    once.
    """
    Job.objects.filter(worker=worker, finished_at=None, lease__isnull=False).update(reserved_until=None)


def sweep(
    queues: Collection[str], *, proven: Collection[uuid.UUID] = (), except_types: Collection[Job.Type] = ()
) -> bool:
    """Wake a worker for jobs whose message was lost or whose worker died. Return whether there were any."""
    waiting = claimable(queues, proven=proven).exclude(type__in=except_types)
    with_work = [queue for queue in queues if waiting.filter(queue=queue).exists()]
    for queue in with_work:
        broker.wake(queue)
    return bool(with_work)


def report_alive(
    worker: str,
    queues: Collection[str],
    *,
    stands_in: bool = False,
    about: dict[str, JsonValue] | None = None,
) -> None:
    """Record that a worker is alive and serves these queues, and forget workers that have been gone for a
    day.
    """
    state = {"seen_at": Now(), "stands_in": stands_in, "about": about or {}}
    for queue in queues:
        if not Worker.objects.filter(name=worker, queue=queue).update(**state):
            Worker.objects.filter(seen_at__lt=in_seconds(-24 * 3600)).delete()
            Worker.objects.get_or_create(name=worker, queue=queue, defaults=state)


def report_gone(worker: str) -> None:
    Worker.objects.filter(name=worker).delete()


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=in_seconds(-WORKER_TIMEOUT_SECONDS))


def free_workers() -> QuerySet[Worker]:
    """Return the live workers that could start scoring a submission now.

    A worker counts as free even while it computes leaderboard statistics or deletes unused files, since those
    jobs run on a second thread.
    """
    running = Job.objects.filter(finished_at=None, lease__isnull=False, reserved_until__gt=Now())
    return live_workers().exclude(name__in=running.exclude(type__in=SIDE_TYPES).values("worker"))


def obstacles(jobs: QuerySet[Job]) -> list[str]:
    """List the reasons why the unfinished jobs of a batch, such as a re-score, are not making progress."""
    unfinished = jobs.filter(finished_at=None)
    needed = set(unfinished.values_list("queue", flat=True).distinct())
    unserved = needed - set(live_workers().values_list("queue", flat=True))
    postponed = unfinished.filter(IS_POSTPONED).order_by("waiting_for")
    reasons = [
        *map(_no_worker, sorted(unserved)),
        *postponed.values_list("waiting_for", flat=True).distinct(),
    ]
    live = claimable(needed - unserved).filter(priority=Job.Priority.LIVE).exclude(pk__in=unfinished)
    if live.exists() and unfinished.filter(priority=Job.Priority.BACKGROUND).exists():
        reasons.append("New submissions are scored before background work such as a re-score.")
    return reasons


def status_of(jobs: QuerySet[Job]) -> JobStatus | None:
    """Return the status of the first unfinished job among `jobs`, or None if all have finished."""
    job = jobs.filter(finished_at=None).first()
    if job is None:
        return None
    waiting = list(claimable([job.queue]).values_list("pk", "priority", "team"))
    served = live_workers().filter(queue=job.queue).exists()
    return JobStatus(
        job=job,
        running=job.lease is not None and all(pk != job.pk for pk, _, _ in waiting),
        place=_place_in_queue(job, waiting),
        served=served,
        workers_are_busy=served and not free_workers().filter(queue=job.queue).exists(),
    )


def _no_worker(queue: str) -> str:
    return f"No worker is serving the {queue} queue now."


def _place_in_queue(job: Job, waiting: Sequence[tuple[int, int, uuid.UUID | None]]) -> int:
    """Return a job's place in its queue, counting from 1, given the id, priority and team of each waiting
    job.

    Teams take turns, so a team's second job comes after every other team's first.
    """
    turns: Counter[tuple[int, uuid.UUID | None]] = Counter()
    order = []
    for position, (job_id, priority, team_id) in enumerate(waiting):
        if team_id is not None:
            turns[priority, team_id] += 1
        order.append((priority, turns[priority, team_id], position, job_id))
    job_ids = [job_id for *_, job_id in sorted(order)]
    return job_ids.index(job.pk) + 1 if job.pk in job_ids else len(job_ids) + 1


def _release(job: Job, *, seconds: float, **fields: object) -> None:
    _update(job, lease=None, reserved_until=in_seconds(seconds) if seconds else None, **fields)
    _set_status(job, Evaluation.Status.QUEUED)


def _update(job: Job, **fields: object) -> None:
    if not Job.objects.filter(pk=job.pk, lease=job.lease, finished_at=None).update(**fields):
        raise LeaseLost(str(job))


def _set_status(job: Job, status: Evaluation.Status) -> None:
    if job.evaluation_id is not None:
        Evaluation.objects.filter(pk=job.evaluation_id).update(status=status)
