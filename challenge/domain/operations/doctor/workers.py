"""Checks that runs are worked on."""

import socket
from collections.abc import Iterator

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from challenge.domain.jobs import job_queue, queue_status
from challenge.domain.operations.doctor.findings import Finding, failed, ok, warning
from challenge.models import Phase, Worker
from evaluation import wording


def phases_in_use() -> QuerySet[Phase]:
    """Those with truth that are open or still to open, or that have runs to score."""
    unclosed = (Q(closes_at=None) | Q(closes_at__gt=Now())) & Q(revealed_at=None)
    busy = Q(
        pk__in=job_queue.unfinished_or_just_failed()
        .filter(finished_at=None)
        .values("evaluation__protocol__phase")
    )
    return Phase.objects.filter(unclosed | busy).exclude(protocol=None)


def on_this_host() -> QuerySet[Worker]:
    return job_queue.live_workers().filter(name__endswith=f"@{socket.gethostname()}")


def workers() -> Iterator[Finding]:
    needed = {"cpu", *phases_in_use().values_list("protocol__queue", flat=True)}  # Every run is checked.
    for queue in queue_status.queue_statuses():
        name, held = queue.name, queue.waiting + queue.postponed
        if queue.stall:
            waited = queue_status.format_duration(queue.oldest_seconds)
            yield failed(
                f"The {name} queue has stalled, and its oldest run has waited {waited}. {queue.stall}"
            )
        elif not queue.workers and (name in needed or held):
            yield failed(
                f"No worker serves the {name} queue. Start one with `medalist worker --queue {name}`."
            )
        for reason, count in queue.reasons:
            if reason not in (queue.stall or ""):
                yield warning(f"{wording.count(count, 'job')} put off in {name}: {reason}")
        yield ok(f"{name} has {wording.count(queue.workers, 'worker')}, and {held:,} waiting.")


def this_worker() -> Iterator[Finding]:
    host, seconds = socket.gethostname(), job_queue.WORKER_TIMEOUT_SECONDS
    if on_this_host().filter(about__misses_messages=True).exists():
        yield failed(
            f"A worker on {host} has not been woken for {seconds} s, although jobs wait for it. "
            "Check the broker with `medalist doctor broker`. If that passes, restart the worker."
        )
    elif on_this_host().exists():
        yield ok(f"A worker on {host} was heard of in the last {seconds} s.")
    else:
        yield failed(
            f"No worker on {host} was heard of in the last {seconds} s. Read its log, and restart it."
        )
