"""Uploading a run, and reading what became of it."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template import engines
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from challenge.domain import files, jobs, lookups, submitting, visibility
from challenge.domain.refusals import NotFound, Refused
from challenge.web import tables
from challenge.web.requests import signed_in
from evaluation import kinds
from evaluation.contract import Result

_CASES = 200


@require_POST
@login_required
def upload(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = lookups.phase_to_submit_to(lookups.task(request.user, challenge, task), request.GET.get("phase"))
    content = request.FILES.get("file")
    if content is None:
        raise Refused("no-file", "No file arrived. Choose one, and upload again.")
    receipt = submitting.submit(phase=phase, by=signed_in(request), content=content)
    if receipt.repeat:
        messages.info(
            request, "Your team has sent this very file before. This is that run; nothing was charged."
        )
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({"location": receipt.submission.get_absolute_url()})
    return redirect(receipt.submission)


@require_safe
@login_required
def submission_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    run = _run(request, submission)
    phase = run.submission.phase
    context: dict[str, Any] = {"run": run, "phase": phase, "task": phase.task, "challenge": phase.challenge}
    if not run.evaluation.finished:
        context["standing"] = jobs.standing(run.evaluation.jobs.all())
    if run.result is not None:
        metrics = run.evaluation.protocol.metrics
        cases = Paginator(run.result.cases, _CASES).get_page(request.GET.get("page"))
        context |= {
            "metrics": metrics,
            "parts": tables.part_table(run.result, metrics),
            "cases": cases,
            "case_table": tables.case_table(list(cases), metrics, request.GET.get("metric")),
            "panel": _panel(run.result),
        }
    return render(request, "submission.html", context)


@require_safe
@login_required
def result_file(request: HttpRequest, submission: UUID) -> HttpResponse:
    response = HttpResponse(_result(_run(request, submission)).model_dump_json(), "application/json")
    response["Content-Disposition"] = (
        content_disposition_header(True, f"result-{submission.hex[:8]}.json") or ""
    )
    return response


@require_safe
@login_required
def artifact(request: HttpRequest, submission: UUID, name: str) -> FileResponse:
    run = _run(request, submission)
    if all(each.name != name for each in _result(run).artifacts):
        raise NotFound("not-found", "This run has no such file.")
    return files.download(run.evaluation.artifacts.get(name=name).file, name.rpartition("/")[2])


def _run(request: HttpRequest, submission: UUID) -> visibility.Run:
    user = signed_in(request)
    return visibility.run(user, lookups.submission(user, submission), request.GET.get("split"))


def _result(run: visibility.Run) -> Result:
    if run.result is None:
        raise NotFound("not-found", "This run has no result to show.")
    return run.result


def _panel(result: Result) -> str:
    path = kinds.load(result.kind).panel if result.kind in kinds.installed() else None
    return engines["django"].from_string(path.read_text("utf-8")).render({"result": result}) if path else ""
