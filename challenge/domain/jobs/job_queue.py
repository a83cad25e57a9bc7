"""The queue of jobs, and their leases. All times are the database's, so workers' clocks do not matter."""

import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Now

from challenge.infrastructure import broker
from challenge.infrastructure.database import in_seconds
from challenge.models import Evaluation, Job, Team, Worker

MOST_ATTEMPTS = 3
SILENCE_SECONDS = 20  # After which a worker counts as gone.
# These may take minutes and need no verifier, so a worker runs them on a side thread, beside its other jobs.
SIDE_TYPES = (Job.Type.STATISTICS, Job.Type.CLEAN)
_LAST_SERVED = Case(When(queue="gpu", then="team__served_on_gpu_at"), default="team__served_on_cpu_at")
# A job that has lost two workers may be what kills them, so it waits until the others are done.
_SUSPECT = Case(When(attempts__gte=MOST_ATTEMPTS - 1, then=1), default=0)
_IN_TURN = ("priority", "-follows", _SUSPECT.asc(), _LAST_SERVED.asc(nulls_first=True), "pk")


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it now."""


@dataclass(frozen=True)
class Standing:
    """What to tell someone who waits for a job."""

    job: Job
    running: bool
    place: int  # 1 is next.
    served: bool
    workers_are_busy: bool

    @property
    def obstacle(self) -> str | None:
        """Say why the job is not running, or return None if it is running or about to start."""
        if self.running:
            return None
        if not self.served:
            return _no_worker(self.job.queue)
        if self.job.waiting_for:
            return self.job.waiting_for
        if self.workers_are_busy:
            return f"Every worker of the {self.job.queue} queue is busy with another job."
        return None


def enqueue(type: Job.Type, *, queue: str = "cpu", **fields: Any) -> None:
    enqueue_all([Job(type=type, queue=queue, **fields)])


def enqueue_once(type: Job.Type, **fields: Any) -> None:
    """Unless its subject has an unfinished job."""
    with suppress(IntegrityError), transaction.atomic():
        enqueue(type, **fields)


def recent() -> QuerySet[Job]:
    """Those that are unfinished or have just failed. Work that is asked for again waits them out."""
    return Job.objects.filter(Q(finished_at=None) | Q(finished_at__gt=in_seconds(-300), failed=True))


def enqueue_all(new: Iterable[Job]) -> None:
    """One message for each queue: a worker goes on while there is work, and idle ones sweep."""
    for queue in {job.queue for job in Job.objects.bulk_create(new)}:
        transaction.on_commit(partial(broker.wake, queue))


def cancel(jobs: QuerySet[Job]) -> None:
    jobs.filter(finished_at=None).update(finished_at=Now(), waiting_for="", log="Cancelled.")


def claimable(queues: Collection[str], *, proven: Collection[uuid.UUID] = ()) -> QuerySet[Job]:
    """A worker that has `proven` to score under a protocol need not wait out what others have put off."""
    free = Q(reserved_until=None) | Q(reserved_until__lte=Now())
    if proven:
        free |= Q(type=Job.Type.SCORE, lease=None, evaluation__protocol__in=proven) & ~Q(waiting_for="")
    return Job.objects.filter(free, queue__in=queues, finished_at=None).order_by(*_IN_TURN)


@transaction.atomic
def claim(
    queues: Collection[str],
    *,
    worker: str,
    proven: Collection[uuid.UUID] = (),
    except_types: Collection[Job.Type] = (),
) -> Job | None:
    """Lease the next job: live uploads first, and teams in turn. A turn in `cpu` is a check and its score."""
    found = claimable(queues, proven=proven).exclude(worker=worker, reserved_until__gt=Now())
    job = found.exclude(type__in=except_types).select_for_update(skip_locked=True, of=["self"]).first()
    if job is None:
        return None
    job.lease, job.worker, job.attempts, job.progress = uuid.uuid4(), worker, job.attempts + 1, None
    job.reserved_until, job.follows = in_seconds(settings.LEASE_SECONDS), False
    job.save()
    if job.team_id is not None:
        Team.objects.filter(pk=job.team_id).update(**{f"served_on_{job.queue}_at": Now()})
    _set_status(job, Evaluation.Status.RUNNING)
    return job


def renew(job: Job, *, progress: float | None) -> None:
    _update(job, reserved_until=in_seconds(settings.LEASE_SECONDS), progress=progress)


def finish(job: Job, *, log: str = "") -> None:
    """Call it in the transaction that records the job's outcome, which LeaseLost then rolls back.

    With a `log`, the job has failed.
    """
    _update(job, finished_at=Now(), waiting_for="", log=log or job.log, failed=bool(log))


@transaction.atomic
def retry(job: Job, *, log: str) -> None:
    """Give the job back after a fault that may pass. The attempt counts."""
    _release(job, seconds=settings.LEASE_SECONDS / 2 * job.attempts**3, log=log, waiting_for="")


@transaction.atomic
def postpone(job: Job, *, reason: str) -> None:
    """Give the job back without losing an attempt. With a reason it waits, and others go first."""
    seconds = settings.LEASE_SECONDS / 2 if reason else 0
    _release(job, seconds=seconds, waiting_for=reason, attempts=F("attempts") - 1)


def forgive(job: Job) -> None:
    """Take back an attempt whose lease lapsed only because the database was away."""
    Job.objects.filter(pk=job.pk, finished_at=None, attempts__gt=0).update(attempts=F("attempts") - 1)


def end_leases_of(worker: str) -> None:
    """A restarted worker knows that its former self is dead, so its job need not wait out the lease."""
    Job.objects.filter(worker=worker, finished_at=None, lease__isnull=False).update(reserved_until=None)


def sweep(
    queues: Collection[str], *, proven: Collection[uuid.UUID] = (), except_types: Collection[Job.Type] = ()
) -> bool:
    """Wake a worker for jobs whose message was lost or whose worker died, and tell whether there are any."""
    waiting = claimable(queues, proven=proven).exclude(type__in=except_types)
    with_work = [queue for queue in queues if waiting.filter(queue=queue).exists()]
    for queue in with_work:
        broker.wake(queue)
    return bool(with_work)


def report_alive(
    worker: str, queues: Collection[str], *, stands_in: bool = False, about: dict[str, Any] | None = None
) -> None:
    state = {"seen_at": Now(), "stands_in": stands_in, "about": about or {}}
    for queue in queues:
        if not Worker.objects.filter(name=worker, queue=queue).update(**state):
            Worker.objects.filter(seen_at__lt=in_seconds(-24 * 3600)).delete()
            Worker.objects.get_or_create(name=worker, queue=queue, defaults=state)


def report_gone(worker: str) -> None:
    Worker.objects.filter(name=worker).delete()


def living_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=in_seconds(-SILENCE_SECONDS))


def free_workers() -> QuerySet[Worker]:
    """Return the living workers that could start a submission now. A side job leaves a worker free."""
    running = Job.objects.filter(finished_at=None, lease__isnull=False, reserved_until__gt=Now())
    return living_workers().exclude(name__in=running.exclude(type__in=SIDE_TYPES).values("worker"))


def obstacles(jobs: QuerySet[Job]) -> list[str]:
    """List why the unfinished jobs of a batch, such as a re-score, do not move."""
    unfinished = jobs.filter(finished_at=None)
    needed = set(unfinished.values_list("queue", flat=True).distinct())
    unserved = needed - set(living_workers().values_list("queue", flat=True))
    put_off = unfinished.exclude(waiting_for="").order_by("waiting_for")
    reasons = [*map(_no_worker, sorted(unserved)), *put_off.values_list("waiting_for", flat=True).distinct()]
    live = claimable(needed - unserved).filter(priority=Job.Priority.LIVE).exclude(pk__in=unfinished)
    if live.exists() and unfinished.filter(priority=Job.Priority.BACKGROUND).exists():
        reasons.append("New submissions are scored first.")
    return reasons


def standing(jobs: QuerySet[Job]) -> Standing | None:
    """The standing of the unfinished job among `jobs`."""
    job = jobs.filter(finished_at=None).first()
    if job is None:
        return None
    waiting = list(claimable([job.queue]).values_list("pk", "priority", "team"))
    served = living_workers().filter(queue=job.queue).exists()
    return Standing(
        job=job,
        running=job.lease is not None and all(pk != job.pk for pk, _, _ in waiting),
        place=_place(job, waiting),
        served=served,
        workers_are_busy=served and not free_workers().filter(queue=job.queue).exists(),
    )


def _no_worker(queue: str) -> str:
    return f"No worker is serving the {queue} queue now."


def _place(job: Job, waiting: list[tuple[int, int, Any]]) -> int:
    """Each round serves every team once, so a team's second job comes after all first ones."""
    rounds: dict[tuple[int, Any], int] = {}
    order = []
    for position, (pk, priority, team) in enumerate(waiting):
        rounds[priority, team] = rounds.get((priority, team), 0) + (team is not None)
        order.append((priority, rounds[priority, team], position, pk))
    return next((n for n, entry in enumerate(sorted(order), 1) if entry[-1] == job.pk), len(order) + 1)


def _release(job: Job, *, seconds: float, **fields: Any) -> None:
    _update(job, lease=None, reserved_until=in_seconds(seconds) if seconds else None, **fields)
    _set_status(job, Evaluation.Status.QUEUED)


def _update(job: Job, **fields: Any) -> None:
    if not Job.objects.filter(pk=job.pk, lease=job.lease, finished_at=None).update(**fields):
        raise LeaseLost(str(job))


def _set_status(job: Job, status: Evaluation.Status) -> None:
    if job.evaluation_id is not None:
        Evaluation.objects.filter(pk=job.evaluation_id).update(status=status)
