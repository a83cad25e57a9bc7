"""All runs and the decisions about them, announcements, and the audit log."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from challenge.domain.challenges import setup
from challenge.domain.common import audit
from challenge.domain.jobs import mail
from challenge.domain.submissions import moderation
from challenge.models import Challenge, Evaluation, SplitResult, Submission
from challenge.web.common import audit_events
from challenge.web.common.requests import handled, picked, posted, signed_in
from challenge.web.common.spreadsheets import csv_download
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import AnnouncementForm, DecisionForm

_ROWS = 100


@require_safe
@for_organizers
def runs(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    found, status = moderation.active_evaluations(challenge), request.GET.get("status")
    if status in Evaluation.Status.values:
        found = found.filter(status=status)
    context = {
        "challenge": challenge,
        "queue": moderation.awaiting_decision(challenge),
        "runs": Paginator(found, _ROWS).get_page(request.GET.get("page")),
        "statuses": Evaluation.Status.values,
        "status": status,
    }
    return render(request, "manage/submissions.html", context)


@require_safe
@for_organizers
def runs_csv(request: HttpRequest, challenge: Challenge) -> HttpResponseBase:
    audit.record(signed_in(request), "runs.exported", challenge)
    return csv_download(f"{challenge.slug}-runs", _run_rows(challenge))


def _run_rows(challenge: Challenge) -> Iterator[list[object]]:
    fields = ["id", "role", "team", "filename", "method", "description", "paper_url", "code_url"]
    found = moderation.active_evaluations(challenge)
    scores: dict[int, dict[str, object]] = defaultdict(dict)
    results = SplitResult.objects.filter(evaluation__in=found.values("pk"))
    for evaluation_id, split, metrics in results.values_list("evaluation", "split", "metrics"):
        scores[evaluation_id] |= {f"{name} ({split})": value for name, value in metrics.items()}
    columns = sorted({column for values in scores.values() for column in values})
    yield [
        *("task", "phase", *fields, "sanction", "received_at", "status", "held", "protocol"),
        *(*columns, "excluded"),
    ]
    for evaluation in found:
        run = evaluation.submission
        yield [
            *(run.phase.task.slug, run.phase.slug, *(getattr(run, field) for field in fields)),
            run.sanction or (run.team.sanction if run.team else ""),
            *(run.received_at.isoformat(), evaluation.status, evaluation.held, evaluation.protocol_id),
            *map(scores[evaluation.pk].get, columns),
            run.exclusion.label if run.exclusion else "",
        ]


@require_POST
@for_organizers
def decide_run(request: HttpRequest, challenge: Challenge, submission: UUID) -> HttpResponse:
    found = get_object_or_404(Submission, phase__task__challenge=challenge, pk=submission)
    form = DecisionForm(request.POST, about=found)

    def decide(data: dict[str, str]) -> None:
        decision = moderation.Decision(data["decision"])
        moderation.decide_submission(found, decision, reason=data["reason"], by=signed_in(request))

    if handled(request, form, decide):
        return redirect(found)
    context = {"submission": found, "decision": form, "flagged": found.active_evaluation().flagged}
    return render(request, "manage/decide.html", context | {"challenge": challenge})


@for_organizers
def announcements(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    user, form = signed_in(request), AnnouncementForm(posted(request, "announce"))
    if posted(request, "delete"):
        setup.delete(picked(request, challenge.announcements.all()), by=user)
    elif not handled(request, form, lambda data: moderation.announce(challenge, **data, by=user)):
        context = {"form": form, "reach": mail.reach(moderation.participants(challenge))}
        return render(request, "manage/challenges/announcements.html", context | {"challenge": challenge})
    return redirect(request.path)


@require_safe
@for_organizers
def audit_log(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    found = Paginator(audit.search(challenge, request.GET.get("q", "")), _ROWS).get_page(
        request.GET.get("page")
    )
    lines = [
        (event, audit_events.subject(event), audit_events.reason(event), audit_events.changes(event))
        for event in found
    ]
    return render(
        request, "manage/challenges/audit_log.html", {"challenge": challenge, "events": found, "lines": lines}
    )
