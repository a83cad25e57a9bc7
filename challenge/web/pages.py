"""The pages of challenges and tasks."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from challenge.domain import boards, files, lookups, phases, protocols, quotas, teams, visibility
from challenge.domain.refusals import Conflict, Refused
from challenge.models import Challenge, Phase
from challenge.web.forms import JoinForm
from challenge.web.requests import signed_in
from evaluation import kinds

_ROWS = 100


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    challenges = visibility.challenges(request.user).prefetch_related("tasks")
    return render(request, "home.html", {"challenges": challenges})


@require_safe
def challenge_page(request: HttpRequest, challenge: str) -> HttpResponse:
    form = JoinForm(initial={"team_name": request.user.get_username()})
    return _show_challenge(request, lookups.challenge(request.user, challenge), form)


@require_POST
@login_required
def join(request: HttpRequest, challenge: str) -> HttpResponse:
    found, form = lookups.challenge(request.user, challenge), JoinForm(request.POST)
    if form.is_valid():
        try:
            team = teams.join(
                challenge=found, user=signed_in(request), team_name=form.cleaned_data["team_name"]
            )
        except Conflict as refusal:
            form.add_error("team_name", refusal.message)
        else:
            messages.success(request, f"You have joined as {team.name}.")
            return redirect(found.tasks.get() if found.tasks.count() == 1 else found)
    return _show_challenge(request, found, form)


def _show_challenge(request: HttpRequest, challenge: Challenge, form: JoinForm) -> HttpResponse:
    context = {
        "challenge": challenge,
        "tasks": challenge.tasks.prefetch_related("phases"),
        "team": teams.team_of(request.user, challenge),
        "form": form,
    }
    return render(request, "challenge.html", context)


@require_safe
def task_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    found = lookups.task(request.user, challenge, task)
    context: dict[str, Any] = {"challenge": found.challenge, "task": found, "phases": found.phases.all()}
    if found.kind in kinds.installed():
        context["format"] = kinds.load(found.kind).submission_format
    if context["phases"]:
        context["phase"] = phase = lookups.phase(found, request.GET.get("phase"))
        if phase.protocol is not None:
            context |= _board(request, phase) | _entry(request, phase)
    return render(request, "task.html", context)


def _board(request: HttpRequest, phase: Phase) -> dict[str, Any]:
    board = visibility.board(request.user, phase, request.GET.get("split"))
    metrics, primary = board.protocol.metrics, boards.primary_metric(phase, board.protocol)
    asked = request.GET.get("sort", "")
    sort = next((metric for metric in metrics if metric.name == asked.removeprefix("-")), primary)
    worst_first = asked.startswith("-")
    rows = sorted(board.rows, key=lambda row: boards.badness(sort, row.metrics), reverse=worst_first)
    return {
        "board": board,
        "rows": Paginator(rows, _ROWS).get_page(request.GET.get("page")),
        "metrics": metrics,
        "primary": primary,
        "sort": sort,
        "worst_first": worst_first,
        "descending": sort.higher_is_better != worst_first,
    }


def _entry(request: HttpRequest, phase: Phase) -> dict[str, Any]:
    team, now = teams.team_of(request.user, phase.challenge), timezone.now()
    if team is None:
        return {}
    obstacle = None
    try:
        phases.require_open(phase, at=now)
        quotas.require_quota(phase, team, at=now)
    except Refused as refusal:
        obstacle = refusal.message
    runs = visibility.own_runs(signed_in(request), phase)
    return {
        "team": team,
        "quota": quotas.quota(phase, team, at=now),
        "obstacle": obstacle,
        "released": phase.opens_at <= now,
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
        "runs": runs,
        "pending": not all(run.evaluation.finished for run in runs),
    }


@require_safe
@login_required
def sample(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    phase = lookups.phase(lookups.task(request.user, challenge, task), request.GET.get("phase"))
    visibility.require_materials(signed_in(request), phase)
    made = protocols.sample_of(phases.active_protocol(phase))
    return files.download(made.file, made.filename)
