"""The status page: queues, workers, failures and disk use."""

from dataclasses import dataclass
from importlib.metadata import version

from django.contrib import admin, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from challenge.domain.common import disk_use
from challenge.domain.errors import Refused
from challenge.domain.jobs import queue_status
from challenge.domain.operations import failures
from challenge.models import Job
from challenge.web.common.requests import signed_in

_MOST_FAILURES = 20
_LOG_CHARACTERS = 5_000  # Its end, where a trace names the fault. The job's own page has all of it.


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@require_http_methods(["GET", "HEAD", "POST"])
def status_page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _retry(request)
    context = {
        "title": "Status",
        "version": version("medalist"),
        "queues": [
            (q, _subject(q.oldest), queue_status.format_duration(q.oldest_seconds))
            for q in queue_status.queue_statuses()
        ],
        "crews": [
            (
                crew,
                [(job, _subject(job)) for job in crew.jobs],
                queue_status.format_duration(crew.silent_seconds),
            )
            for crew in queue_status.worker_statuses()
        ],
        "failures": [
            (job, _subject(job), retriable, job.log[-_LOG_CHARACTERS:])
            for job, retriable in failures.latest(_MOST_FAILURES)
        ],
        "failed": failures.failed().count(),
        "use": disk_use.measure(),
    }
    return render(request, "admin/status.html", admin.site.each_context(request) | context)


def _retry(request: HttpRequest) -> HttpResponse:
    if not (id_ := request.POST.get("retry", "")[:18]).isdecimal():
        raise Http404
    job = get_object_or_404(Job, pk=id_)
    try:
        failures.retry(job, by=signed_in(request))
    except Refused as refusal:
        messages.error(request, refusal.message)
    else:
        messages.success(request, f"Retrying {job}.")
    return redirect("admin:status")


def _subject(job: Job | None) -> Link | None:
    if job is None:
        return None
    if job.evaluation is not None:
        run = job.evaluation.submission
        return Link(f"{job.type} run {run}{f' of {run.team}' if run.team else ''}", run.get_absolute_url())
    if (truth := job.truth_upload) is not None:
        return Link(f"validate {truth}", reverse("admin:challenge_phase_rescore", args=[truth.phase_id]))
    return Link(str(job), reverse("admin:challenge_job_change", args=[job.pk]))
