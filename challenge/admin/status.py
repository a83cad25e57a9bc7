"""The admin panel's status page, which shows queues, workers, failed jobs and disk use."""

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
from challenge.domain.submissions.algorithms import runs
from challenge.models import Job
from challenge.web.common.actions import action, posted_object
from challenge.web.common.requests import current_user

_MAX_FAILURES = 20
_LOG_CHARACTERS = 5_000  # Show the end of a log, where a traceback names the error. The job's page has all.


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@require_http_methods(["GET", "HEAD", "POST"])
def status_page(request: HttpRequest) -> HttpResponse:
    """Show the status page. Posting to it retries a failed job."""
    if request.method == "POST":
        return _retry(request)
    workers = queue_status.worker_statuses()
    context = {
        "title": "Status",
        "version": version("medalist"),
        "queues": [
            {
                "status": queue,
                "oldest": _link_to_subject(queue.oldest) if queue.oldest else None,
                "waited": queue_status.format_duration(queue.oldest_seconds),
            }
            for queue in queue_status.queue_statuses()
        ],
        "workers": [
            {
                "status": worker,
                "jobs": [(job, _link_to_subject(job)) for job in worker.jobs],
                "silent_for": queue_status.format_duration(worker.silent_seconds),
            }
            for worker in workers
        ],
        "algorithms": [job for worker in workers for job in worker.jobs if job.run is not None],
        "failures": [
            {
                "job": job,
                "subject": _link_to_subject(job),
                "can_retry": can_retry,
                "log": job.log[-_LOG_CHARACTERS:],
            }
            for job, can_retry in failures.latest(_MAX_FAILURES)
        ],
        "failed": failures.failed().count(),
        "disk": disk_use.measure(),
    }
    return render(request, "admin/status.html", admin.site.each_context(request) | context)


@action
def stop_algorithm(request: HttpRequest) -> HttpResponse:
    """Stop the run of an algorithm. Its submission fails without charge."""
    try:
        job = posted_object(request, Job.objects.filter(type=Job.Type.RUN))
        runs.stop(job, by=current_user(request))
    except Refused as refusal:
        messages.error(request, refusal.message)
    else:
        messages.success(request, "The algorithm is stopped. Its organizers can retry the submission.")
    return redirect("admin:status")


def _retry(request: HttpRequest) -> HttpResponse:
    job_id = request.POST.get("retry", "")[:18]  # A longer number would overflow the database's integer.
    if not job_id.isdecimal():
        raise Http404
    job = get_object_or_404(Job, pk=job_id)
    try:
        failures.retry(job, by=current_user(request))
    except Refused as refusal:
        messages.error(request, refusal.message)
    else:
        messages.success(request, f"Retrying {job}.")
    return redirect("admin:status")


def _link_to_subject(job: Job) -> Link:
    """Return a link to the submission or ground truth that a background job works on, or else to the job
    itself.
    """
    if (subject := job.evaluation or job.run) is not None:
        submission = subject.submission
        of_team = f" of {submission.team}" if submission.team else ""
        return Link(f"{job.type} submission {submission}{of_team}", submission.get_absolute_url())
    if (upload := job.truth_upload) is not None:
        return Link(f"validate {upload}", reverse("admin:challenge_phase_rescore", args=[upload.phase_id]))
    return Link(str(job), reverse("admin:challenge_job_change", args=[job.pk]))
