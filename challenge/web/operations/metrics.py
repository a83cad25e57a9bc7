"""Figures for Prometheus. They are read from the database, so any web process can be asked."""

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
    if not settings.METRICS_TOKEN:
        raise Http404
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        message = "Send `Authorization: Bearer TOKEN`, with the site's MEDALIST_METRICS_TOKEN.\n"
        return HttpResponse(message, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_Site())
    return HttpResponse(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")


class _Site(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _queues()
        counted = dict(Evaluation.objects.values_list("status").annotate(Count("pk")))
        statuses = {status: counted.get(status, 0) for status in Evaluation.Status.values}
        yield _by("status", "evaluations", "Evaluations, under all protocols.", statuses)
        yield _one("failed_jobs", "Jobs that have failed, retried or not.", failures.failed().count())
        yield _one("mail_waiting", "Messages that are still to be sent.", queue_status.mail_waiting())
        yield from _disks()


def _queues() -> Iterator[Metric]:
    found = queue_status.queue_statuses()
    depths = GaugeMetricFamily("medalist_queue_jobs", "Unfinished jobs.", labels=["queue", "state"])
    for queue in found:
        for state in ("waiting", "running", "put_off"):
            depths.add_metric([queue.name, state], getattr(queue, state))
    yield depths
    ages = {queue.name: queue.oldest_seconds for queue in found}
    yield _by("queue", "queue_oldest_run_seconds", "How long the oldest waiting run has waited.", ages)
    yield _by("queue", "queue_workers", "Living workers.", {queue.name: queue.workers for queue in found})
    stalled = {queue.name: queue.stall is not None for queue in found}
    yield _by("queue", "queue_stalled", "1 while runs wait too long and do not move.", stalled)


def _disks() -> Iterator[Metric]:
    use = disk_use.measure()
    parts = {"files": use.stored, "uploads": use.uploads, "database": use.database}
    yield _by("part", "stored_bytes", "Stored files, unfinished uploads, and the database.", parts)
    free = {"web": use.free}
    reports = [crew.worker.about for crew in queue_status.worker_statuses() if crew.alive]
    if workers := [report["disk_free"] for report in reports if "disk_free" in report]:
        free["worker"] = min(workers)
    yield _by("role", "disk_free_bytes", "On the answering web host, and on the fullest worker's.", free)


def _one(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"medalist_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"medalist_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
