"""The pages that anyone can read."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, permissions, visibility
from challenge.domain.common import audit, phases
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import snapshots
from challenge.domain.participants import quotas, teams
from challenge.domain.protocols import ratings
from challenge.domain.submissions import kits, team_actions, uploads
from challenge.models import Phase, Team, User
from challenge.web.common.audit_events import public_words
from challenge.web.common.forms import DetailsForm
from challenge.web.common.requests import asked_phase, frame, signed_in
from challenge.web.leaderboards import tables
from challenge.web.operations import wheel
from evaluation.pipeline import kinds

_ROWS = 100


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    challenges = visibility.challenges(request.user).prefetch_related("tasks")
    context = {"challenges": challenges, "may_create": permissions.may_create_challenges(request.user)}
    return render(request, "challenges/home.html", context)


@require_safe
def markdown_page(request: HttpRequest, challenge: str, page: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    return render(
        request, "challenges/page.html", frame(request, found) | {"page": lookups.page(found, page)}
    )


@require_safe
def history(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = asked_phase(request, challenge, task)
    events = Paginator(audit.leaderboard_history(phase), _ROWS).get_page(request.GET.get("page"))
    context = {"phase": phase, "events": events, "lines": [(event, public_words(event)) for event in events]}
    return render(request, "leaderboards/history.html", context)


@require_safe
def task_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    found = lookups.task(request.user, challenge, task)
    context: dict[str, Any] = frame(request, found.challenge) | {"task": found, "phases": found.phases.all()}
    context |= {"phase": None, "board": None, "deadline": None, "pending": False}
    if context["phases"]:
        context["phase"] = phase = lookups.phase(found, request.GET.get("phase"))
        context |= _start(request, phase)
        if phase.protocol is not None:
            context |= _board(request, phase) | _entry(request, phase, context["team"])
    return render(request, "challenges/task.html", context)


def _start(request: HttpRequest, phase: Phase) -> dict[str, Any]:
    kind = phase.task.kind
    context: dict[str, Any] = {
        "verifier": kinds.load(kind) if kind in kinds.installed() else None,
        "site": request.build_absolute_uri("/").rstrip("/"),
        "wheel": wheel.filename(),
        "target": kits.client_name(phase),
        "withheld": "",
        "notes": "",
    }
    try:
        attachments = visibility.attachments(request.user, phase)
    except Refused as refusal:
        return context | {"withheld": refusal.message}
    return context | {"attachments": attachments, "notes": kits.notes(signed_in(request), phase)}


def _board(request: HttpRequest, phase: Phase) -> dict[str, Any]:
    board = visibility.leaderboard_for(request.user, phase, *map(request.GET.get, ("split", "by", "only")))
    metrics, method = board.protocol.metrics, board.rows.scheme
    asked = request.GET.get("sort", "")
    sort, worst_first = (
        next((m for m in metrics if m.name == asked.removeprefix("-")), None),
        asked.startswith("-"),
    )
    if sort:
        board.rows.sort_by(sort, worst_first=worst_first)
    elif method.is_plain:
        sort, worst_first = method.primary, False
    page = Paginator(board.rows, tables.ROWS).get_page(request.GET.get("page"))
    cuts = [(cut.partition(":")[0], cut, tables.cut_label(cut)) for cut in board.rows.subgroups]
    return tables.of_board(board, page, sort.name if sort else "", every="all" in request.GET) | {
        "further": [metric for metric in metrics if metric.own_board],
        "cuts": cuts,
        "sort": sort,
        "worst_first": worst_first,
        "correction": phase.rescores.filter(state="open", announced=True).first(),
        "has_private": phases.private_split(phase, board.protocol),
        "rated": ratings.is_rated(phase) and not ratings.rates_every_submission(phase),
        "descending": sort and sort.higher_is_better != worst_first,
        # The statistics' job takes the snapshot as it ends, so this is asked first.
        "awaits_snapshot": phase.revealed_at and phase.jobs.filter(finished_at=None).exists(),
        "snapshot": snapshots.latest_citable(phase),
    }


def _entry(request: HttpRequest, phase: Phase, team: Team | None) -> dict[str, Any]:
    """Gather what the upload card and the list of one's own submissions show."""
    user, now = request.user, timezone.now()
    listed = []
    if isinstance(user, User) and (team or not visibility.organizes(user, phase.challenge)):
        listed = visibility.own_submissions(user, phase, team, request.GET.get("split"))
    others = phase.task.phases.filter(opens_at__lte=now).exclude(pk=phase.pk)
    context = {
        "closed": phases.has_closed(phase, at=now),
        "other_open_phases": [each for each in others if not phases.has_closed(each, at=now, team=team)],
        "runs": listed,
        "pending": not all(run.evaluation.finished for run in listed),
        "choosing_for": team_actions.teams_to_choose_for(user, phase) if isinstance(user, User) else [],
    }
    return context if team is None else context | _upload_card(phase, team, now)


def _upload_card(phase: Phase, team: Team, now: datetime) -> dict[str, Any]:
    obstacle, quota = None, None
    try:
        teams.require_may_compete(team)
        phases.require_open(phase, team, at=now)
        quota = quotas.quota(phase, team, at=now)
        quotas.require_quota(phase, team, at=now)
    except Refused as refusal:
        obstacle = refusal.message
    if obstacle and quota and quota.remaining != 0:  # What is left cannot be used, so it is not promised.
        quota = None
    return {
        "quota": quota,
        "obstacle": obstacle,
        "deadline": phases.deadline(phase, team),
        "choice_deadline": phases.choice_deadline(phase, team),
        "may_choose": phases.may_choose(phase, team),
        "details": DetailsForm(),
        "unfinished": uploads.unfinished(phase, team).select_related("user"),
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
    }
