"""How the queues and their workers stand, for admins. Nothing here reads the mass of finished jobs."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from challenge.domain.jobs import job_queue
from challenge.infrastructure import database
from challenge.models import Job, Worker
from evaluation import wording

NAMES = ("cpu", "gpu")
_RUNS = Q(type__in=(Job.Type.CHECK, Job.Type.SCORE, Job.Type.TRUTH))  # What people sit and wait for.
_FREE = Q(reserved_until=None) | Q(reserved_until__lte=Now())
_RUNNING = Q(lease__isnull=False) & ~_FREE
_HAS_REASON = ~Q(waiting_for="")
_MOST_REASONS = 10


@dataclass(frozen=True)
class Queue:
    name: str
    waiting: int  # For their turn, or for another attempt.
    running: int
    put_off: int
    reasons: list[tuple[str, int]]  # Why jobs are put off, and how many. The commonest first.
    workers: int
    oldest: Job | None  # Of the runs and truths that are not running.
    oldest_seconds: float
    stall: str | None  # Why it does not move.

    @property
    def unfinished(self) -> int:
        return self.waiting + self.running + self.put_off


@dataclass(frozen=True)
class Crew:
    """One worker, with all its queues."""

    worker: Worker
    queues: list[str]
    alive: bool
    silent_seconds: float
    jobs: list[Job]  # At most one on its main thread, and one on its side thread.

    @property
    def misses_messages(self) -> bool:
        """Tell whether the worker reports that jobs wait for it, but no message from the broker wakes it."""
        return bool(self.worker.about.get("misses_messages"))


def survey() -> list[Queue]:
    now = database.now()
    return [_survey(name, now) for name in NAMES]


def has_overdue_reason(queue: str) -> bool:
    """Whether a run that was put off is still unfinished. It is leased for a moment at each new try."""
    return _open(queue).filter(_RUNS, _HAS_REASON, created_at__lte=_patience_from(database.now())).exists()


def crews() -> list[Crew]:
    """Those heard of in the last day, the living first."""
    now, found = database.now(), dict[str, Crew]()
    running = list(with_subjects(Job.objects.filter(_RUNNING, finished_at=None)))
    for worker in Worker.objects.filter(seen_at__gt=now - timedelta(days=1)).order_by("name", "queue"):
        silent = max(0, (now - worker.seen_at).total_seconds())
        own = [job for job in running if job.worker == worker.name]
        crew = Crew(worker, [], silent < job_queue.SILENCE_SECONDS, silent, own)
        found.setdefault(worker.name, crew).queues.append(worker.queue)
    return sorted(found.values(), key=lambda crew: not crew.alive)


def mail_waiting() -> int:
    return Job.objects.filter(finished_at=None, queue__in=NAMES, type=Job.Type.MAIL).count()


def with_subjects(found: QuerySet[Job]) -> QuerySet[Job]:
    return found.select_related("evaluation__submission__team", "truth_upload")


def duration(seconds: float) -> str:
    for unit, step in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * step:
            return wording.count(int(seconds // step), unit)
    return wording.count(int(seconds), "second")


def _survey(name: str, now: datetime) -> Queue:
    idle, overdue = ~_RUNNING, _RUNS & Q(created_at__lte=_patience_from(now))
    counts = _open(name).aggregate(
        waiting=Count("pk", filter=idle & ~_HAS_REASON),
        running=Count("pk", filter=_RUNNING),
        occupying=Count("pk", filter=_RUNNING & ~Q(type__in=job_queue.SIDE_TYPES)),
        put_off=Count("pk", filter=idle & _HAS_REASON),
        overdue=Count("pk", filter=overdue & idle),
        ready=Count("pk", filter=overdue & _FREE),
    )
    put_off = _open(name).filter(idle, _HAS_REASON)
    reasons = put_off.values_list("waiting_for").annotate(n=Count("pk")).order_by("-n", "waiting_for")
    oldest = with_subjects(_open(name)).filter(_RUNS, idle).order_by("created_at", "pk").first()
    held_up = put_off.filter(overdue).order_by("created_at").values_list("waiting_for", flat=True).first()
    moved = Job.objects.filter(queue=name, finished_at__gt=_patience_from(now)).exists()
    workers = job_queue.living_workers().filter(queue=name).count()

    stall = None
    if counts["overdue"] and not (workers or counts["running"]):
        stall = f"No worker serves it. Start one with `medalist worker --queue {name}`."
    elif held_up:
        stall = f"Runs are put off: {held_up}"
    elif counts["ready"] and not (moved or counts["occupying"]):
        stall = _why_untouched(name)
    return Queue(
        name=name,
        waiting=counts["waiting"],
        running=counts["running"],
        put_off=counts["put_off"],
        reasons=list(reasons[:_MOST_REASONS]),
        workers=workers,
        oldest=oldest,
        oldest_seconds=max(0, (now - oldest.created_at).total_seconds()) if oldest else 0,
        stall=stall,
    )


def _why_untouched(queue: str) -> str:
    if job_queue.free_workers().filter(queue=queue).exists():
        return "Its workers take no jobs. Check the broker with `medalist doctor`, and restart them."
    return f"Its workers are busy with the other queue. Add one with `medalist worker --queue {queue}`."


def _open(queue: str) -> QuerySet[Job]:
    return Job.objects.filter(queue=queue, finished_at=None)


def _patience_from(now: datetime) -> datetime:
    return now - timedelta(seconds=settings.STALL_SECONDS)
