"""The organizers' list of all submissions, its export as CSV, and their decisions about submissions."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.domain.common.rate_limits import Rate
from challenge.domain.submissions import moderation
from challenge.http.limits import rate_limit
from challenge.models import Challenge, Evaluation, SplitResult, Submission
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.common.spreadsheets import csv_download
from challenge.web.manage.access import for_organizers
from challenge.web.submissions.forms import DecisionForm

_SUBMISSIONS_PER_PAGE = 100
_EXPORTED_FIELDS = ("id", "role", "team", "filename", "method", "description", "paper_url", "code_url")


@require_safe
@for_organizers
def submissions_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    evaluations = moderation.active_evaluations(challenge)
    status = request.GET.get("status")
    if status in Evaluation.Status.values:
        evaluations = evaluations.filter(status=status)
    context = {
        "challenge": challenge,
        "awaiting_decision": moderation.awaiting_decision(challenge),
        "evaluations": Paginator(evaluations, _SUBMISSIONS_PER_PAGE).get_page(request.GET.get("page")),
        "statuses": Evaluation.Status.values,
        "status": status,
    }
    return render(request, "manage/submissions.html", context)


@require_safe
@for_organizers
@rate_limit(Rate.EXPORTS)
def submissions_csv(request: HttpRequest, challenge: Challenge) -> HttpResponseBase:
    """Send all of a challenge's submissions as CSV, with their public and private scores."""
    audit.record(current_user(request), "runs.exported", challenge)
    return csv_download(f"{challenge.slug}-runs", _csv_rows(challenge))


@action
@for_organizers
def decide(request: HttpRequest, challenge: Challenge, submission: UUID) -> HttpResponse:
    """Apply an organizer's decision to a submission, such as hiding it or dismissing its warnings."""
    found = get_object_or_404(Submission, phase__task__challenge=challenge, pk=submission)
    form = DecisionForm(request.POST, about=found)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            moderation.decide_submission(
                found, data["decision"], reason=data["reason"], by=current_user(request)
            )
            return redirect(found)
    context = {
        "challenge": challenge,
        "submission": found,
        "decision_form": form,
        "flagged": found.active_evaluation().flagged,
    }
    return render(request, "manage/decide.html", context)


def _csv_rows(challenge: Challenge) -> Iterator[list[object]]:
    evaluations = moderation.active_evaluations(challenge)
    scores: dict[int, dict[str, object]] = defaultdict(dict)
    results = SplitResult.objects.filter(evaluation__in=evaluations.values("pk"))
    for evaluation_id, split, metrics in results.values_list("evaluation", "split", "metrics"):
        scores[evaluation_id] |= {f"{name} ({split})": value for name, value in metrics.items()}
    score_columns = sorted({column for values in scores.values() for column in values})
    yield [
        "task",
        "phase",
        *_EXPORTED_FIELDS,
        "sanction",
        "received_at",
        "status",
        "held",
        "protocol",
        *score_columns,
        "excluded",
    ]
    for evaluation in evaluations:
        submission = evaluation.submission
        yield [
            submission.phase.task.slug,
            submission.phase.slug,
            *(getattr(submission, field) for field in _EXPORTED_FIELDS),
            submission.sanction or (submission.team.sanction if submission.team else ""),
            submission.received_at.isoformat(),
            evaluation.status,
            evaluation.held,
            evaluation.protocol_id,
            *map(scores[evaluation.pk].get, score_columns),
            submission.exclusion.label if submission.exclusion else "",
        ]
