"""Uploading a run, and reading what became of it."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template import engines
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.errors import NotFound, Refused
from challenge.domain.jobs import job_queue
from challenge.domain.participants import teams
from challenge.domain.submissions import submitting, team_actions, uploads
from challenge.http import downloads, refusals
from challenge.models import Phase, Submission
from challenge.web.common.forms import DetailsForm
from challenge.web.common.requests import (
    attached,
    frame,
    go,
    handled,
    picked,
    signed_in,
    unknown_act,
    wants_json,
)
from challenge.web.leaderboards import tables
from challenge.web.manage.forms import DecisionForm
from challenge.web.submissions.pictures import Pictures
from evaluation.contract import Verifier
from evaluation.pipeline import kinds

_FLAGS = 24


@require_POST
@login_required
def upload(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = lookups.phase_to_submit_to(lookups.task(request.user, challenge, task), request.GET.get("phase"))
    user, details = signed_in(request), request.POST.dict()
    if request.POST.get("act") == "discard":
        uploads.terminate(
            picked(request, uploads.unfinished(phase, teams.require_team(user, phase.challenge)))
        )
        return redirect(phase)
    try:
        receipt = _receive(request, phase, details)
    except Refused as refusal:
        if wants_json(request):  # Then upload.js shows the refusal beside the form, which is still there.
            raise
        return _upload_again(request, phase, refusal)
    tell_of_repeat(request, receipt, details)
    return go(request, receipt.submission.get_absolute_url())


def _receive(request: HttpRequest, phase: Phase, details: Mapping[str, str]) -> submitting.Receipt:
    if id_ := request.POST.get("uploaded"):
        return uploads.finish_with_details(signed_in(request), id_, details)
    if (content := request.FILES.get("file")) is None:
        raise Refused("no-file", "No file arrived. Choose one, and upload again.")
    return submitting.submit(phase=phase, by=signed_in(request), content=content, details=details)


def _upload_again(request: HttpRequest, phase: Phase, refusal: Refused) -> HttpResponse:
    """Show a refused upload's form with what was typed."""
    form = DetailsForm(request.POST)
    if form.is_valid() or refusal.code != "details":
        form.add_error(None, refusal.message)
    context = {
        "phase": phase,
        "task": phase.task,
        "details": form,
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
    }
    context |= frame(request, phase.challenge)
    return refusals.answer(
        request, refusal, page=render_to_string("submissions/refused_upload.html", context, request)
    )


def tell_of_repeat(request: HttpRequest, receipt: submitting.Receipt, details: Mapping[str, str]) -> None:
    """Say that a file had been sent before, and which of the details that came with it were not taken."""
    if not receipt.repeat:
        return
    text = "This very file was sent before. That run is now your latest, and nothing was charged."
    stored = Submission.objects.values(*team_actions.DETAILS).get(pk=receipt.submission.pk)
    given = team_actions.valid_details(details)
    if kept := [team_actions.label_of(name).lower() for name in given if given[name] != stored[name]]:
        text += f" It keeps its earlier {' and '.join(kept)}."
        if not receipt.submission.verified:
            text += " To change that, edit its description below."
    messages.info(request, text)


@require_safe
@login_required
def submission_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    run = _run(request, submission)
    phase = run.submission.phase
    context: dict[str, Any] = {"run": run, "phase": phase, "task": phase.task}
    context |= _controls(request, run)
    context["standing"] = None if run.evaluation.finished else job_queue.status_of(run.evaluation.jobs.all())
    if run.result is None:
        return render(request, "submissions/submission.html", context)
    with Pictures(run.evaluation, [artifact.name for artifact in run.result.artifacts]) as pictures:
        return render(request, "submissions/submission.html", context | _result(request, run, pictures))


@require_safe
@login_required
def result_file(request: HttpRequest, submission: UUID) -> HttpResponse:
    run = _run(request, submission)
    response = HttpResponse(run.require_result().model_dump_json(), "application/json")
    team_actions.audit_download(run.submission, "result", by=signed_in(request))
    return attached(response, f"result-{submission.hex[:8]}.json")


@require_safe
@login_required
def artifact(request: HttpRequest, submission: UUID, name: str) -> FileResponse:
    run = _run(request, submission)
    if all(each.name != name for each in run.require_result().artifacts):
        raise NotFound("not-found", "This run has no such file.")
    team_actions.audit_download(run.submission, "artifact", by=signed_in(request))
    return downloads.file_response(run.evaluation.artifacts.get(name=name).file, name.rpartition("/")[2])


@require_safe
@login_required
def run_file(request: HttpRequest, submission: UUID) -> FileResponse:
    found = lookups.submission(signed_in(request), submission)
    team_actions.audit_download(found, "run", by=signed_in(request))
    return downloads.file_response(found.file, found.filename)


@require_POST
@login_required
def act(request: HttpRequest, submission: UUID) -> HttpResponse:
    """What a team does to its own run."""
    user = signed_in(request)
    found = lookups.submission(user, submission)
    match request.POST.get("act"):
        case "cancel":
            team_actions.cancel(found, by=user)
        case "choose" | "unchoose" as choice:
            team_actions.choose(found, by=user, chosen=choice == "choose")
            return redirect(found.phase)
        case "describe":
            team_actions.require_own(user, found)
            form = DetailsForm(request.POST)
            if not handled(request, form, lambda data: team_actions.describe(found, data, by=user)):
                context = frame(request, found.phase.challenge) | {"submission": found, "details": form}
                return render(request, "submissions/describe.html", context)
        case _:
            raise unknown_act()
    return redirect(found)


def _controls(request: HttpRequest, run: visibility.SubmissionView) -> dict[str, Any]:
    user, submission = signed_in(request), run.submission
    own = team_actions.owns(user, submission)
    return frame(request, submission.phase.challenge) | {
        "own": own,
        "details": DetailsForm(initial={name: getattr(submission, name) for name in team_actions.DETAILS}),
        "decision": DecisionForm(about=submission),
        "may_cancel": own and team_actions.may_cancel(submission),
        "notices": submission.notices.all(),
    }


def _run(request: HttpRequest, submission: UUID) -> visibility.SubmissionView:
    user = signed_in(request)
    return visibility.submission_with_result(
        user, lookups.submission(user, submission), request.GET.get("split")
    )


def _result(request: HttpRequest, run: visibility.SubmissionView, pictures: Pictures) -> dict[str, Any]:
    result, metrics = run.require_result(), run.evaluation.protocol.metrics
    verifier = kinds.load(result.kind) if result.kind in kinds.installed() else Verifier
    cases = Paginator(result.cases, verifier.cases_per_page).get_page(request.GET.get("page"))
    shared = {"result": result, "cases": cases, "pictures": pictures}
    panel = ""
    if verifier.panel is not None:
        template = engines["django"].from_string(verifier.panel.read_text("utf-8"))
        panel = template.render(shared | {"reveals": any(case.revealing for case in cases)}, request)
    return {
        **shared,
        **tables.columns(metrics, run.submission.phase.primary_metric),
        "metrics": metrics,
        "flags": Paginator(result.flags, _FLAGS).get_page(request.GET.get("flags")),
        "parts": tables.part_table(result, metrics),
        "case_table": tables.case_table(list(cases), metrics, request.GET.get("metric")),
        "panel": panel,
        "panel_shows": verifier.panel_shows,
    }
