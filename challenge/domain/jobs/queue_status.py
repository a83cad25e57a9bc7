"""Report the state of the job queues and their workers to admins, without scanning the many finished jobs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from challenge.domain.jobs import job_queue
from challenge.infrastructure import database, queues
from challenge.models import Job, Phase, Worker
from evaluation import wording

# The jobs that people actively wait for.
_AWAITED = Q(type__in=(*Job.OF_SUBMISSIONS, Job.Type.TRUTH))
_FREE = Q(reserved_until=None) | Q(reserved_until__lte=Now())
_RUNNING = Q(lease__isnull=False) & ~_FREE
_MAX_REASONS = 10
_FOR_ALGORITHMS = [queue.name for queue in queues.ALL if queue.runs_algorithms]


@dataclass(frozen=True)
class QueueStatus:
    """The number of jobs and workers in one queue, and whether the queue has stalled."""

    name: str
    waiting: int  # Jobs that wait for their turn, or for another attempt.
    running: int
    postponed: int
    reasons: list[tuple[str, int]]  # Why jobs are postponed, and how many, with the commonest reason first.
    workers: int
    oldest: Job | None  # The oldest job for a submission or for ground truth that is not running.
    oldest_seconds: float
    stall: str | None  # Why the queue is not moving, or None if it is.

    @property
    def unfinished(self) -> int:
        return self.waiting + self.running + self.postponed


@dataclass(frozen=True)
class WorkerStatus:
    """One worker, with the queues that it serves and the jobs that it is running."""

    worker: Worker
    queues: list[str]
    alive: bool
    silent_seconds: float
    jobs: list[Job]  # At most one on its main thread, and one on its side thread.

    @property
    def misses_messages(self) -> bool:
        """Return whether this worker has reported that Celery's wake-up messages do not reach it, although
        jobs are waiting.
        """
        return bool(self.worker.about.get("misses_messages"))


def queue_statuses() -> list[QueueStatus]:
    """Return the status of each queue. A queue for algorithms is left out while it is not in use."""
    now = database.now()
    used = set(
        Job.objects.filter(finished_at=None, queue__in=_FOR_ALGORITHMS)
        .values_list("queue", flat=True)
        .distinct()
    )
    for algorithm in Phase.objects.filter(revealed_at=None).values_list("protocol__algorithm", flat=True):
        used |= {job_queue.queue_for_algorithm(algorithm)} if algorithm else set()
    return [
        _status_of(queue.name, now) for queue in queues.ALL if queue.name in used or not queue.runs_algorithms
    ]


def has_overdue_postponed_job(queue: str) -> bool:
    """Return whether a queue has a job that was created too long ago and is still being postponed.

    Workers retry such a job briefly from time to time, so it counts even if it is running right now.
    """
    return (
        _open(queue)
        .filter(_AWAITED, job_queue.IS_POSTPONED, created_at__lte=_overdue_before(database.now()))
        .exists()
    )


def worker_statuses() -> list[WorkerStatus]:
    """List the workers that have reported within the last day, with those that are alive first."""
    now = database.now()
    running = list(with_subjects(Job.objects.filter(_RUNNING, finished_at=None)))
    by_name: dict[str, WorkerStatus] = {}
    for worker in Worker.objects.filter(seen_at__gt=now - timedelta(days=1)).order_by("name", "queue"):
        if worker.name not in by_name:
            silent_seconds = max(0, (now - worker.seen_at).total_seconds())
            by_name[worker.name] = WorkerStatus(
                worker=worker,
                queues=[],
                alive=silent_seconds < job_queue.WORKER_TIMEOUT_SECONDS,
                silent_seconds=silent_seconds,
                jobs=[job for job in running if job.worker == worker.name],
            )
        by_name[worker.name].queues.append(worker.queue)
    return sorted(by_name.values(), key=lambda status: not status.alive)


def mail_waiting() -> int:
    return Job.objects.filter(finished_at=None, queue=queues.CPU.name, type=Job.Type.MAIL).count()


def with_subjects(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Fetch each job together with the submission or ground-truth upload that it works on."""
    return jobs.select_related("evaluation__submission__team", "truth_upload", "run__submission__team")


def format_duration(seconds: float) -> str:
    """Format a number of seconds roughly, such as "3 hours"."""
    for unit, step in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * step:
            return wording.count(int(seconds // step), unit)
    return wording.count(int(seconds), "second")


def _status_of(name: str, now: datetime) -> QueueStatus:
    idle, overdue = ~_RUNNING, _AWAITED & Q(created_at__lte=_overdue_before(now))
    counts = _open(name).aggregate(
        waiting=Count("pk", filter=idle & ~job_queue.IS_POSTPONED),
        running=Count("pk", filter=_RUNNING),
        occupying=Count("pk", filter=_RUNNING & ~Q(type__in=job_queue.SIDE_TYPES)),
        postponed=Count("pk", filter=idle & job_queue.IS_POSTPONED),
        overdue=Count("pk", filter=overdue & idle),
        ready=Count("pk", filter=overdue & _FREE),
    )
    postponed = _open(name).filter(idle, job_queue.IS_POSTPONED)
    # These are counted here, because SQLite may read the whole table for a GROUP BY.
    reasons = Counter(postponed.values_list("waiting_for", flat=True))
    oldest = with_subjects(_open(name)).filter(_AWAITED, idle).order_by("created_at", "pk").first()
    overdue_reason = (
        postponed.filter(overdue).order_by("created_at").values_list("waiting_for", flat=True).first()
    )
    has_moved = Job.objects.filter(queue=name, finished_at__gt=_overdue_before(now)).exists()
    workers = job_queue.live_workers().filter(queue=name).count()

    stall = None
    if counts["overdue"] and not (workers or counts["running"]):
        stall = f"No worker is serving this queue. Start one with `medalist worker --queue {name}`."
    elif overdue_reason:
        stall = f"Scoring is postponed: {overdue_reason}"
    elif counts["ready"] and not (has_moved or counts["occupying"]):
        stall = _why_no_job_is_taken(name)
    return QueueStatus(
        name=name,
        waiting=counts["waiting"],
        running=counts["running"],
        postponed=counts["postponed"],
        reasons=sorted(reasons.items(), key=lambda item: (-item[1], item[0]))[:_MAX_REASONS],
        workers=workers,
        oldest=oldest,
        oldest_seconds=max(0, (now - oldest.created_at).total_seconds()) if oldest else 0,
        stall=stall,
    )


def _why_no_job_is_taken(queue: str) -> str:
    if job_queue.free_workers().filter(queue=queue).exists():
        return (
            "The queue's workers are not taking jobs. Check the broker with `medalist doctor`, and "
            "restart them."
        )
    return (
        f"Jobs wait in the {queue} queue because its workers are busy with another queue's jobs. Add a "
        f"worker with `medalist worker --queue {queue}`."
    )


def _open(queue: str) -> QuerySet[Job]:
    return Job.objects.filter(queue=queue, finished_at=None)


def _overdue_before(now: datetime) -> datetime:
    """Return the time before which an unfinished job must have been created to count as overdue."""
    return now - timedelta(seconds=settings.STALL_SECONDS)
