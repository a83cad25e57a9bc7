"""The organizers' page of a phase.

On it they reveal the final results, upload test submissions and baselines, attach files, and grant teams
extra time or submissions.
"""

from django.conf import settings
from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.challenges import checklist, reveals
from challenge.domain.common import files, phases
from challenge.domain.common.rate_limits import Rate
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.papers import duties
from challenge.domain.participants import grants
from challenge.domain.protocols import ratings
from challenge.domain.submissions import attachments, submitting
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Phase
from challenge.web.common import metric_columns
from challenge.web.common.actions import (
    action,
    posted_files,
    posted_object,
    raise_errors_for_script,
    redirect_after_upload,
    refusal_as_error_of,
)
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers_of_phase
from challenge.web.manage.phases import forms
from challenge.web.submissions.uploading import explain_repeat

_ATTACHMENT_IDS = "attachment_%s"  # The page has another form with a field named `file`.


@require_safe
@for_organizers_of_phase
def phase_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    return _render_page(request, phase)


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
@size_limit(Body.FORM_OR_FILE)
def upload_test_or_baseline(request: HttpRequest, phase: Phase) -> HttpResponse:
    form = forms.TestOrBaselineForm(phase, current_user(request), request.POST, posted_files(request))
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            receipt = submitting.submit(
                phase=phase,
                by=current_user(request),
                content=data["file"],
                details=data,
                role=data["role"],
                weights_sha256=data.get("weights", ""),
            )
            explain_repeat(request, receipt, data)
            return redirect_after_upload(request, receipt.submission.get_absolute_url())
    raise_errors_for_script(request, form)
    return _render_page(request, phase, upload_form=form)


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
@size_limit(Body.FORM_OR_FILE)
def attach(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Attach a file or a link to a phase, for its participants."""
    form = forms.AttachmentForm(request.POST, posted_files(request), auto_id=_ATTACHMENT_IDS)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            attachments.add(
                phase, title=data["title"], url=data["url"], content=data["file"], by=current_user(request)
            )
            return redirect_after_upload(request, _page_url(phase))
    raise_errors_for_script(request, form)
    return _render_page(request, phase, attachment_form=form)


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def detach(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Remove an attached file or link from a phase."""
    attachments.remove(posted_object(request, phase.attachments.all()), by=current_user(request))
    return redirect(_page_url(phase))


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def grant(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Give one team a later deadline or more submissions in a phase."""
    form = forms.GrantForm(request.POST, phase.challenge)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            grants.give(
                phase,
                data["team"],
                closes_at=data["closes_at"],
                extra_daily=data["extra_daily"] or 0,
                extra_total=data["extra_total"] or 0,
                reason=data["reason"],
                by=current_user(request),
            )
            return redirect(_page_url(phase))
    return _render_page(request, phase, grant_form=form)


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def withdraw_grant(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Take back the extra time and quota that a team was granted in a phase."""
    form = forms.WithdrawGrantForm(request.POST, phase)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            grants.withdraw(phase, data["team"], reason=data["reason"], by=current_user(request))
            return redirect(_page_url(phase))
    return _render_page(request, phase, withdrawal_form=form)


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def reveal(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Reveal a phase's final results now, or as soon as nothing blocks that."""
    if not reveals.request(phase, by=current_user(request)):
        message = (
            "The results cannot be revealed yet. They will be revealed automatically as soon as the "
            "warnings below are gone."
        )
        messages.info(request, message)
    return redirect(_page_url(phase))


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def cancel_reveal(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Cancel an organizer's request to reveal a phase's final results, while it is still waiting."""
    reveals.cancel_request(phase, by=current_user(request))
    return redirect(_page_url(phase))


@action
@for_organizers_of_phase
@rate_limit(Rate.IMPORTS)
def force_reveal(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Reveal a phase's final results at once, even if something would normally delay that."""
    form = forms.ForceRevealForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            reveals.force(phase, reason=form.cleaned_data["reason"], by=current_user(request))
            return redirect(_page_url(phase))
    return _render_page(request, phase, force_reveal_form=form)


def _page_url(phase: Phase) -> str:
    return reverse("manage-phase", args=[phase.challenge.slug, phase.pk])


def _render_page(request: HttpRequest, phase: Phase, **refused_forms: BaseForm) -> HttpResponse:
    user = current_user(request)
    now = timezone.now()
    protocol = phase.protocol
    lacking = duties.teams_without_paper(phase)
    primary_metric = ranking_schemes.primary_metric(phase, protocol).name if protocol else ""
    context = {
        "challenge": phase.challenge,
        "phase": phase,
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
        "submission_limit": files.submission_limit(phase),
        "own_submissions": visibility.own_submissions(user, phase, None),
        "is_rated": protocol and ratings.is_rated(phase),
        "attachments": visibility.attachments(user, phase),
        "release": phases.release_time(phase),
        "grants": [(each.team, grants.describe(each)) for each in phase.grants.select_related("team")],
        "obstacles": reveals.obstacles(phase, at=now),
        "missing_papers": lacking and checklist.missing_papers_notice(phase, len(lacking)),
        "reveal_is_due": reveals.is_due(phase, at=now),
        "has_private": protocol and phases.private_split(phase, protocol),
        **metric_columns.context(protocol.metrics if protocol else [], primary_metric),
        "upload_form": forms.TestOrBaselineForm(phase, user),
        "attachment_form": forms.AttachmentForm(auto_id=_ATTACHMENT_IDS),
        "grant_form": forms.GrantForm(None, phase.challenge),
        "withdrawal_form": forms.WithdrawGrantForm(None, phase),
        "force_reveal_form": forms.ForceRevealForm(None),
        **refused_forms,
    }
    return render(request, "manage/phases/phase.html", context)
