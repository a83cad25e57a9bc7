"""The page that lists an algorithm's runs, the downloads of their logs and outputs, and running one again."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Forbidden, NotFound
from challenge.domain.submissions import stages
from challenge.domain.submissions.algorithms import progress, reports, runs
from challenge.http import downloads
from challenge.http.limits import rate_limit
from challenge.models import Evaluation, User
from challenge.web.common.actions import action, posted_object
from challenge.web.common.requests import Context, challenge_context, current_user

_RUNS_PER_PAGE = 25
_EXAMPLES_ON_SUBMISSION_PAGE = 5


def summary(reader: User, evaluation: Evaluation) -> Context:
    """Return what a submission's page shows of its algorithm: the stages, and the runs on the examples."""
    examples = [report for report in reports.on_examples(reader, evaluation) if report.run is not None]
    examples.sort(key=lambda report: report.succeeded and not report.has_invalid_outputs)
    return {
        "progress": progress.of(reader, evaluation),
        "stage": stages.current(evaluation),
        "counted_stage": stages.RUN_CASES,
        "examples": examples[:_EXAMPLES_ON_SUBMISSION_PAGE],
        "example_count": len(examples),
        "hides_outputs": visibility.hides_outputs(reader, evaluation),
    }


@require_safe
@login_required
@rate_limit(Rate.RESULTS)
def runs_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    user, evaluation = current_user(request), _evaluation(request, submission)
    only_troubled = "troubled" in request.GET
    batches = reports.batches(user, evaluation, only_troubled=only_troubled)
    page = Paginator(batches, _RUNS_PER_PAGE).get_page(request.GET.get("page"))
    context = challenge_context(request, evaluation.submission.phase.challenge) | {
        "submission": evaluation.submission,
        "evaluation": evaluation,
        "page": page,
        "reports": reports.on(user, list(page), evaluation),
        "only_troubled": only_troubled,
    }
    return render(request, "submissions/algorithms/runs.html", context)


@action
@login_required
@rate_limit(Rate.IMPORTS)
def run_again(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Run an algorithm again on one batch of cases, and score the submission with the new outputs."""
    user, found = current_user(request), _evaluation(request, submission).submission
    if not visibility.organizes(user, found.phase.challenge):
        raise Forbidden("not-organizer", "Only the challenge's organizers can run a case again.")
    runs.run_again(posted_object(request, found.runs.exclude(finished_at=None)), by=user)
    messages.success(request, "The algorithm runs again. The submission has no score until it has finished.")
    return redirect(found)


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def log_file(request: HttpRequest, submission: UUID, run: int) -> HttpResponse:
    log = reports.log(current_user(request), _evaluation(request, submission), run)
    response = HttpResponse(log, "text/plain; charset=utf-8")
    return downloads.as_attachment(response, f"log-{submission.hex[:8]}-{run}.txt")


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def outputs_file(request: HttpRequest, submission: UUID, run: int) -> FileResponse:
    evaluation = _evaluation(request, submission)
    return downloads.content_response(reports.outputs(current_user(request), evaluation, run))


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def collected_outputs_file(request: HttpRequest, submission: UUID) -> FileResponse:
    evaluation = _evaluation(request, submission)
    return downloads.content_response(reports.collected_outputs(current_user(request), evaluation))


def _evaluation(request: HttpRequest, submission: UUID) -> Evaluation:
    evaluation = lookups.submission(current_user(request), submission).active_evaluation()
    if evaluation.protocol.algorithm is None:
        raise NotFound("not-found", "This submission is not an algorithm, so it has no runs.")
    return evaluation
