"""A submission's page, and the downloads of its file, its scores and the files that scoring made."""

from functools import partial
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template import engines
from django.views.decorators.http import require_safe

from challenge.domain.access import flags, lookups, visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.analysis import comparisons
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.submissions import team_actions
from challenge.http import downloads
from challenge.http.limits import parses_result, rate_limit
from challenge.models import SplitResult, User
from challenge.web.common import metric_columns
from challenge.web.common.requests import Context, challenge_context, current_user
from challenge.web.submissions import result_charts, result_tables
from challenge.web.submissions.forms import DecisionForm, DetailsForm
from challenge.web.submissions.pictures import Pictures
from evaluation.contract import Verifier
from evaluation.pipeline import kinds
from evaluation.pipeline.pooled_values import pooled_metrics

_FLAGS_PER_PAGE = 24


def _has_result(request: HttpRequest) -> bool:
    """Return whether the submission that a request's URL names has been scored."""
    assert request.resolver_match is not None
    submission_id = request.resolver_match.kwargs["submission"]
    return SplitResult.objects.filter(evaluation__submission=submission_id).exists()


@require_safe
@login_required
@rate_limit(Rate.RESULTS, when=_has_result)  # Until then the page is cheap, and reloads itself every second.
@parses_result("submission")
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
        "job_status": None if view.evaluation.finished else job_queue.status_of(view.evaluation.jobs.all()),
        "open_flags": 0,
    }
    if view.result is None:
        return render(request, "submissions/submission.html", context)
    with Pictures(view.evaluation, [artifact.name for artifact in view.result.artifacts]) as pictures:
        context |= _result_context(request, view, pictures)
        return render(request, "submissions/submission.html", context)


@require_safe
@login_required
@rate_limit(Rate.RESULTS)
@parses_result("submission")
def result_file(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Send a submission's scores as JSON, in as much detail as the reader may see."""
    view = _submission_view(request, submission)
    response = HttpResponse(view.require_result().model_dump_json(), "application/json")
    team_actions.audit_download(view.submission, "result", by=current_user(request))
    return downloads.as_attachment(response, f"result-{submission.hex[:8]}.json")


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
@parses_result("submission")
def artifact(request: HttpRequest, submission: UUID, name: str) -> FileResponse:
    """Send a file that was made while a submission was scored, if the reader may see that file."""
    view = _submission_view(request, submission)
    if all(each.name != name for each in view.require_result().artifacts):
        raise NotFound("not-found", "This submission has no such file.")
    team_actions.audit_download(view.submission, "artifact", by=current_user(request))
    return downloads.file_response(view.evaluation.artifacts.get(name=name).file, name.rpartition("/")[2])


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
    return visibility.submission_with_result(user, found, request.GET.get("split"))


def _result_context(request: HttpRequest, view: SubmissionView, pictures: Pictures) -> Context:
    """Return the template variables for a submission's page: its scores, its warnings, and HTML from its
    scoring plug-in.
    """
    result = view.require_result()
    metrics = view.evaluation.protocol.metrics
    primary_metric = ranking_schemes.primary_metric(view.submission.phase, view.evaluation.protocol)
    verifier = kinds.load_if_installed(result.kind) or Verifier
    cases = Paginator(result.cases, verifier.cases_per_page).get_page(request.GET.get("page"))
    flag_page = Paginator(result.flags, _FLAGS_PER_PAGE).get_page(request.GET.get("flags"))
    panel_context = {"result": result, "metrics": metrics, "cases": cases, "pictures": pictures}
    panel = ""
    if verifier.panel is not None:
        template = engines["django"].from_string(verifier.panel.read_text("utf-8"))
        panel = template.render(panel_context | {"reveals": any(case.revealing for case in cases)}, request)
    return {
        **panel_context,
        **metric_columns.context(metrics, primary_metric.name),
        "flag_page": flag_page,
        "flags": [(flag, flags.is_cleared(flag, view.submission)) for flag in flag_page],
        "open_flags": flags.count_open(view),
        "part_table": result_tables.part_table(result, metrics),
        "case_table": result_tables.case_table(list(cases), metrics, request.GET.get("metric")),
        "figures": result_charts.figures(result),
        "matrices": result_charts.matrices(result),
        "panel": panel,
        "panel_shows": verifier.panel_shows,
        # The template calls this only if it could show the link, which saves several queries otherwise.
        "may_compare": partial(_may_compare, current_user(request), view),
    }


def _may_compare(user: User, view: SubmissionView) -> bool:
    """Return whether the comparison page can compare a scored submission with another one."""
    result = view.require_result()
    if not result.cases and not pooled_metrics(view.evaluation.protocol.metrics):
        return False
    leaderboard = visibility.leaderboard_for(user, view.submission.phase, result.provenance.split)
    return comparisons.is_possible(user, leaderboard, view.submission.pk)
