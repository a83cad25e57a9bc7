"""Check that workers are running, and that submissions are not stuck in a queue."""

import socket
from collections.abc import Iterator

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from challenge.domain.jobs import job_queue, queue_status
from challenge.domain.operations.doctor.findings import Diagnosis, failed, ok, warning
from challenge.models import Phase, Worker
from evaluation import wording


def phases_in_use() -> QuerySet[Phase]:
    """Return the phases with ground truth that are open, will open later, or still have
    submissions to score.
    """
    unclosed = (Q(closes_at=None) | Q(closes_at__gt=Now())) & Q(revealed_at=None)
    unfinished_jobs = job_queue.unfinished_or_just_failed().filter(finished_at=None)
    busy = Q(pk__in=unfinished_jobs.values("evaluation__protocol__phase"))
    busy |= Q(pk__in=unfinished_jobs.values("run__submission__phase"))
    return Phase.objects.filter(unclosed | busy).exclude(protocol=None)


def on_this_host() -> QuerySet[Worker]:
    """Return the live workers that run on this host."""
    return job_queue.live_workers().filter(name__endswith=f"@{socket.gethostname()}")


def workers() -> Iterator[Diagnosis]:
    """Check that every queue that is needed has a worker, and that no queue has stalled."""
    # Every submission is checked on the cpu queue first.
    needed = {"cpu", *phases_in_use().values_list("protocol__queue", flat=True)}
    algorithms = phases_in_use().values_list("protocol__algorithm", flat=True)
    needed |= {job_queue.queue_for_algorithm(algorithm) for algorithm in algorithms if algorithm}
    for queue in queue_status.queue_statuses():
        name = queue.name
        waiting = queue.waiting + queue.postponed
        if queue.stall:
            waited = queue_status.format_duration(queue.oldest_seconds)
            yield failed(
                f"The {name} queue has stalled, and its oldest job has waited {waited}. {queue.stall}"
            )
        elif not queue.workers and (name in needed or waiting):
            yield failed(
                f"No worker serves the {name} queue. Start one with `medalist worker --queue {name}`."
            )
        for reason, count in queue.reasons:
            yield warning(f"The {name} queue has {wording.count(count, 'postponed job')}: {reason}")
        yield ok(f"The {name} queue has {wording.count(queue.workers, 'worker')}, and {waiting:,} waiting.")


def this_worker() -> Iterator[Diagnosis]:
    """Check that a worker on this host is alive and receives messages.

    Containers use this as a health check.
    """
    host, seconds = socket.gethostname(), job_queue.WORKER_TIMEOUT_SECONDS
    if on_this_host().filter(about__misses_messages=True).exists():
        yield failed(
            f"A worker on {host} has not been woken for {seconds} s, although jobs wait for it. "
            "Check the broker with `medalist doctor broker`. If that passes, restart the worker."
        )
    elif on_this_host().exists():
        yield ok(f"A worker on {host} is alive: it has reported in the last {seconds} s.")
    else:
        yield failed(
            f"No worker on {host} has reported in the last {seconds} s. Read its log, and restart it."
        )
