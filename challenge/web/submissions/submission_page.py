"""A submission's page, and the downloads of its file, its scores and the files that scoring made."""

from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.common.rate_limits import Rate
from challenge.domain.forum import private_messages
from challenge.domain.jobs import job_queue
from challenge.domain.submissions import program_runs, result_downloads, team_actions
from challenge.http import downloads
from challenge.http.limits import parses_result, rate_limit
from challenge.models import SplitResult
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.submissions import result_context
from challenge.web.submissions.algorithms import runs_page
from challenge.web.submissions.forms import DecisionForm, DetailsForm
from challenge.web.submissions.pictures import Pictures


def _has_result(request: HttpRequest) -> bool:
    """Return whether the submission that a request's URL names has been scored."""
    assert request.resolver_match is not None
    submission_id = request.resolver_match.kwargs["submission"]
    return SplitResult.objects.filter(evaluation__submission=submission_id).exists()


@require_safe
@login_required
@rate_limit(Rate.RESULTS, when=_has_result)  # Until then the page is cheap, and reloads itself every second.
def submission_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    user = current_user(request)
    view = _submission_view(request, submission)
    found = view.submission
    is_own = team_actions.owns(user, found)
    context = challenge_context(request, found.phase.challenge) | {
        "view": view,
        "phase": found.phase,
        "task": found.phase.task,
        "is_own": is_own,
        "details_form": DetailsForm(initial={name: getattr(found, name) for name in team_actions.DETAILS}),
        "decision_form": DecisionForm(about=found),
        "may_cancel": is_own and team_actions.may_cancel(found),
        "notices": found.notices.all(),
        "private_messages": found.private_messages.all() if private_messages.may_read(user, found) else None,
        "job_status": None,
        "algorithm": None,
        "program_log": program_runs.log_for(user, view.evaluation),
        "open_flags": 0,
        "may_compare": False,
    }
    # The state of an algorithm's jobs depends on the hidden cases, so only its stages and progress show.
    if view.evaluation.protocol.algorithm is not None:
        context["algorithm"] = runs_page.summary(user, view.evaluation)
    elif not view.evaluation.finished:
        context["job_status"] = job_queue.status_of(view.evaluation.jobs.all())
    if view.result is None or not view.result.valid:
        return render(request, "submissions/submission.html", context)
    with Pictures(view.evaluation, [artifact.name for artifact in view.result.artifacts]) as pictures:
        context |= result_context.of(request, view, pictures)
        return render(request, "submissions/submission.html", context)


@require_safe
@login_required
@rate_limit(Rate.RESULTS)
@parses_result("submission")
def result_file(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Send a submission's scores as JSON, in as much detail as the reader may see."""
    user = current_user(request)
    view = visibility.submission_with_result(
        user, lookups.submission(user, submission), request.GET.get("split")
    )
    response = HttpResponse(view.require_result().model_dump_json(), "application/json")
    team_actions.audit_download(view.submission, "result", by=user)
    result_downloads.record_result(user, view)
    return downloads.as_attachment(response, f"result-{submission.hex[:8]}.json")


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def artifact(request: HttpRequest, submission: UUID, name: str) -> FileResponse:
    """Send a file that was made while a submission was scored, if the reader may see that file."""
    view = _submission_view(request, submission)
    return downloads.content_response(result_downloads.artifact(current_user(request), view, name))


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def submitted_file(request: HttpRequest, submission: UUID) -> FileResponse:
    found = lookups.submission(current_user(request), submission)
    team_actions.audit_download(found, "run", by=current_user(request))  # The audit log's stored name for it.
    return downloads.file_response(found.file, found.filename)


def _submission_view(request: HttpRequest, submission: UUID) -> SubmissionView:
    user = current_user(request)
    found = lookups.submission(user, submission)
    return visibility.submission_with_case_list(user, found, request.GET.get("split"))
