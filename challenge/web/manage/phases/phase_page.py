"""Running one phase: its settings, the organizers' own runs, attachments, grants and the reveal."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.challenges import reveals
from challenge.domain.common import phases
from challenge.domain.participants import grants
from challenge.domain.protocols import ratings
from challenge.domain.submissions import attachments, submitting
from challenge.models import Challenge, Phase, Submission
from challenge.web.common.requests import go, handled, picked, posted, sent_files, signed_in, unknown_act
from challenge.web.leaderboards import tables
from challenge.web.manage import forms
from challenge.web.manage.access import for_organizers
from challenge.web.manage.challenges import editing
from challenge.web.submissions.submission_page import tell_of_repeat


def phase_of(challenge: Challenge, pk: int) -> Phase:
    return get_object_or_404(Phase, task__challenge=challenge, pk=pk)


@for_organizers
def edit_phase(request: HttpRequest, challenge: Challenge, phase: int) -> HttpResponse:
    found = phase_of(challenge, phase)
    return editing.edit(request, challenge, forms.PhaseForm, found, f"{found.task.title}, {found.title}")


@for_organizers
def phase_page(request: HttpRequest, challenge: Challenge, phase: int) -> HttpResponse:
    found, user = phase_of(challenge, phase), signed_in(request)
    upload = forms.OwnRunForm(*_with_files(request, "upload"))
    attachment = forms.AttachmentForm(*_with_files(request, "attach"), auto_id="attachment_%s")
    grant = forms.GrantForm(posted(request, "grant"), challenge)
    withdrawal = forms.GrantWithdrawalForm(posted(request, "ungrant"), found)
    override = forms.ReasonForm(posted(request, "force"), "Reason, for the board's history", name="override")

    def give(data: dict[str, Any]) -> None:
        grants.give(
            found,
            data["team"],
            closes_at=data["closes_at"],
            extra_daily=data["extra_daily"] or 0,
            extra_total=data["extra_total"] or 0,
            reason=data["reason"],
            by=user,
        )

    def withdraw(data: dict[str, Any]) -> None:
        grants.withdraw(found, data["team"], reason=data["reason"], by=user)

    def submit(data: dict[str, Any]) -> None:
        role = Submission.Role(data["role"])
        data["receipt"] = submitting.submit(
            phase=found, by=user, content=data["file"], details=data, role=role
        )
        tell_of_repeat(request, data["receipt"], data)

    def attach(data: dict[str, Any]) -> None:
        attachments.add(found, title=data["title"], url=data["url"], content=data["file"], by=user)

    match request.POST.get("act"):
        case None:
            pass
        case "upload":
            if handled(request, upload, submit):
                return go(request, upload.cleaned_data["receipt"].submission.get_absolute_url())
        case "attach":
            if handled(request, attachment, attach):
                return go(request, request.path)
        case "detach":
            attachments.remove(picked(request, found.attachments.all()), by=user)
            return redirect(request.path)
        case "grant":
            if handled(request, grant, give):
                return redirect(request.path)
        case "ungrant":
            if handled(request, withdrawal, withdraw):
                return redirect(request.path)
        case "reveal":
            if not reveals.request(found, by=user):
                messages.info(request, "The reveal waits, and happens as soon as nothing is in its way.")
            return redirect(request.path)
        case "cancel-reveal":
            reveals.cancel_request(found, by=user)
            return redirect(request.path)
        case "force":
            if handled(request, override, lambda data: reveals.force(found, reason=data["reason"], by=user)):
                return redirect(request.path)
        case _:
            raise unknown_act()
    now = timezone.now()
    context = {
        "challenge": challenge,
        "phase": found,
        "upload": upload,
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
        "runs": visibility.own_submissions(user, found, None),
        "rated": found.protocol and ratings.is_rated(found),
        "attachment": attachment,
        "attachments": visibility.attachments(user, found),
        "release": phases.release_time(found),
        "grant": grant,
        "grants": [(each.team, grants.describe(each)) for each in found.grants.select_related("team")],
        "withdrawal": withdrawal,
        "override": override,
        "obstacles": reveals.obstacles(found, at=now),
        "waiting": reveals.is_due(found, at=now),
        "has_private": found.protocol and phases.private_split(found, found.protocol),
    }
    columns = tables.columns(found.protocol.metrics if found.protocol else [], found.primary_metric)
    return render(request, "manage/phases/phase.html", context | columns)


def _with_files(request: HttpRequest, act: str) -> tuple[Any, Any]:
    data = posted(request, act)
    return data, sent_files(request) if data else None
