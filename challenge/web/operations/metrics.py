"""Serve monitoring metrics to Prometheus. Every web process reads the same values from the database."""

from collections.abc import Iterator, Mapping

from django.conf import settings
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from challenge.domain.common import disk_use
from challenge.domain.jobs import queue_status
from challenge.domain.operations import failures
from challenge.models import Evaluation


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the site's monitoring metrics to a caller who has its metrics token."""
    if not settings.METRICS_TOKEN:
        raise Http404
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        message = (
            "The token is missing or wrong. Send `Authorization: Bearer TOKEN`, with the site's "
            "MEDALIST_METRICS_TOKEN.\n"
        )
        return HttpResponse(message, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_SiteCollector())
    return HttpResponse(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")


class _SiteCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _queue_metrics()
        counts = dict(Evaluation.objects.values_list("status").annotate(Count("pk")))
        statuses = {status: counts.get(status, 0) for status in Evaluation.Status.values}
        yield _labelled_gauge(
            "status",
            "evaluations",
            "The number of evaluations (scoring runs of a submission) in each status, including those "
            "against earlier ground truth.",
            statuses,
        )
        yield _gauge(
            "failed_jobs",
            "The number of background jobs that have failed, including those that were retried.",
            failures.failed().count(),
        )
        yield _gauge(
            "mail_waiting", "The number of emails that are still to be sent.", queue_status.mail_waiting()
        )
        yield from _disk_metrics()


def _queue_metrics() -> Iterator[Metric]:
    queues = queue_status.queue_statuses()
    depths = GaugeMetricFamily("medalist_queue_jobs", "Unfinished jobs.", labels=["queue", "state"])
    for queue in queues:
        depths.add_metric([queue.name, "waiting"], queue.waiting)
        depths.add_metric([queue.name, "running"], queue.running)
        depths.add_metric([queue.name, "put_off"], queue.postponed)
    yield depths
    ages = {queue.name: queue.oldest_seconds for queue in queues}
    yield _labelled_gauge(
        "queue",
        "queue_oldest_run_seconds",
        "How many seconds the oldest submission in each queue has waited.",
        ages,
    )
    yield _labelled_gauge(
        "queue",
        "queue_workers",
        "The number of running workers for each job queue.",
        {queue.name: queue.workers for queue in queues},
    )
    stalled = {queue.name: queue.stall is not None for queue in queues}
    yield _labelled_gauge(
        "queue",
        "queue_stalled",
        "Whether a queue is stalled: 1 if submissions have waited too long and the queue does not move, "
        "otherwise 0.",
        stalled,
    )


def _disk_metrics() -> Iterator[Metric]:
    use = disk_use.measure()
    parts = {"files": use.stored, "uploads": use.uploads, "database": use.database}
    yield _labelled_gauge(
        "part", "stored_bytes", "Bytes used by stored files, unfinished uploads, and the database.", parts
    )
    free = {"web": use.free}
    reports = [status.worker.about for status in queue_status.worker_statuses() if status.alive]
    if workers := [report["disk_free"] for report in reports if "disk_free" in report]:
        free["worker"] = min(workers)
    yield _labelled_gauge(
        "role",
        "disk_free_bytes",
        "Free disk space in bytes, on this web host and on the worker that has the least.",
        free,
    )


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"medalist_{name}", description, value)


def _labelled_gauge(label: str, name: str, description: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"medalist_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
