"""Receive a submission from the upload form on a task's page, or discard an unfinished upload."""

from collections.abc import Mapping

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string

from challenge.domain.access import lookups
from challenge.domain.common import files
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Refused
from challenge.domain.participants import teams
from challenge.domain.submissions import submitting, team_actions, uploads
from challenge.http import refusals
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.http.requests import is_from_upload_script
from challenge.models import Phase, Submission
from challenge.web.common.actions import action, posted_object, redirect_after_upload
from challenge.web.common.repeated_forms import repeatable
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.submissions.forms import DetailsForm, WeightsChoiceForm


@action
@login_required
@repeatable  # Sending the same file again makes it the team's latest submission, and uses no quota.
@rate_limit(Rate.SUBMISSIONS)
@size_limit(Body.FORM_OR_FILE)
def upload(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = _phase_to_submit_to(request, challenge, task)
    details = request.POST.dict()
    try:
        receipt = _receive(request, phase, details)
    except Refused as refusal:
        if is_from_upload_script(request):  # The form is still open, and upload.js shows the refusal there.
            raise
        return _render_refused_upload(request, phase, refusal)
    explain_repeat(request, receipt, details)
    return redirect_after_upload(request, receipt.submission.get_absolute_url())


@action
@login_required
@rate_limit(Rate.SUBMISSIONS)
def discard(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    """Discard an unfinished resumable upload by any member of the user's team."""
    phase = _phase_to_submit_to(request, challenge, task)
    team = teams.require_team(current_user(request), phase.challenge)
    uploads.terminate(posted_object(request, uploads.unfinished(phase, team)))
    return redirect(phase)


def explain_repeat(request: HttpRequest, receipt: submitting.Receipt, details: Mapping[str, str]) -> None:
    """Tell the uploader if their file had been submitted before, and which new details were ignored."""
    if not receipt.repeat:
        return
    text = "This same file was submitted before. That submission is now your latest, and no quota was used."
    stored = Submission.objects.values(*team_actions.DETAILS).get(pk=receipt.submission.pk)
    given = team_actions.valid_details(details)
    ignored = [team_actions.label_of(name).lower() for name in given if given[name] != stored[name]]
    if ignored:
        text += (
            f" The earlier submission of this file keeps its {' and '.join(ignored)}: what you just "
            "entered was not saved."
        )
        if not receipt.submission.verified:
            text += " You can edit the submission's details below."
    messages.info(request, text)


def _phase_to_submit_to(request: HttpRequest, challenge: str, task: str) -> Phase:
    return lookups.phase_to_submit_to(lookups.task(request.user, challenge, task), request.GET.get("phase"))


def _receive(request: HttpRequest, phase: Phase, details: Mapping[str, str]) -> submitting.Receipt:
    """Create a submission from the upload form's file.

    If the upload script has already sent the file, add the form's details to that submission instead.
    """
    user = current_user(request)
    if upload_id := request.POST.get("uploaded"):
        return uploads.finish_with_details(user, upload_id, details)
    content = request.FILES.get("file")
    if content is None:
        raise Refused("no-file", "No file arrived. Choose one, and upload again.")
    weights = request.POST.get("weights", "")
    return submitting.submit(phase=phase, by=user, content=content, details=details, weights_sha256=weights)


def _render_refused_upload(request: HttpRequest, phase: Phase, refusal: Refused) -> HttpResponse:
    """Show the upload form again, with what was typed and the reason why the upload was refused."""
    form = DetailsForm(request.POST)
    if form.is_valid() or refusal.code != "details":  # Otherwise the form shows the same errors by itself.
        form.add_error(None, refusal.message)
    context = challenge_context(request, phase.challenge) | {
        "phase": phase,
        "task": phase.task,
        "details_form": form,
        "weights_form": phase.takes_algorithms
        and WeightsChoiceForm(request.POST, phase, current_user(request)),
        "upload_limit": files.submission_limit(phase),
    }
    page = render_to_string("submissions/refused_upload.html", context, request)
    return refusals.as_response(request, refusal, page=page)
