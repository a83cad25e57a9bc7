"""The page on which a team keeps its weights, and submits an image again that it has sent before."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.common import files
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.submissions import submitting
from challenge.domain.submissions.algorithms import weights
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Phase
from challenge.web.common.actions import (
    action,
    posted_files,
    posted_object,
    raise_errors_for_script,
    redirect_after_upload,
    refusal_as_error_of,
)
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.submissions.algorithms.forms import SubmitAgainForm, WeightsUploadForm
from challenge.web.submissions.uploading import explain_repeat


@require_safe
@login_required
def weights_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = lookups.phase(lookups.task(request.user, challenge, task), request.GET.get("phase"))
    return _render_page(request, _require_algorithms(phase))


@action
@login_required
@rate_limit(Rate.SUBMISSIONS)
@size_limit(Body.FORM_OR_FILE)
def add(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = _posted_phase(request, challenge, task)
    form = WeightsUploadForm(request.POST, posted_files(request))
    if form.is_valid():
        with refusal_as_error_of(form):
            added = weights.add(phase, form.cleaned_data["file"], by=current_user(request))
            messages.success(request, f"{added.filename} is stored. Choose it when you submit an image.")
            return redirect_after_upload(request, _page_url(phase))
    raise_errors_for_script(request, form)
    return _render_page(request, phase, weights_form=form)


@action
@login_required
@rate_limit(Rate.SUBMISSIONS)
def remove(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    user, phase = current_user(request), _posted_phase(request, challenge, task)
    listed = posted_object(request, weights.usable_by(user, phase.challenge))
    weights.remove(phase.challenge, listed.file_id, by=user)
    return redirect(_page_url(phase))


@action
@login_required
@rate_limit(Rate.SUBMISSIONS)
def submit_again(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    """Submit an earlier image to a phase, with the weights that are chosen now."""
    user, phase = current_user(request), _posted_phase(request, challenge, task)
    form = SubmitAgainForm(request.POST, phase, user)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            receipt = submitting.submit_again(
                phase=phase,
                by=user,
                earlier=form.earlier[data["image"]],
                weights_sha256=data["weights"],
                details=data,
            )
            explain_repeat(request, receipt, data)
            return redirect(receipt.submission)
    return _render_page(request, phase, again_form=form)


def _posted_phase(request: HttpRequest, challenge: str, task: str) -> Phase:
    found = lookups.task(request.user, challenge, task)
    return _require_algorithms(lookups.phase_to_submit_to(found, request.GET.get("phase")))


def _require_algorithms(phase: Phase) -> Phase:
    if not phase.takes_algorithms:
        raise NotFound("not-found", f"{phase.title} takes result files, so it has no images or weights.")
    return phase


def _page_url(phase: Phase) -> str:
    return f"{reverse('weights', args=[phase.challenge.slug, phase.task.slug])}?phase={phase.slug}"


def _render_page(request: HttpRequest, phase: Phase, **refused_forms: BaseForm) -> HttpResponse:
    user = current_user(request)
    context = challenge_context(request, phase.challenge) | {
        "phase": phase,
        "task": phase.task,
        "again_form": SubmitAgainForm(None, phase, user),
        "weights": weights.usable_by(user, phase.challenge),
        "max_weights": weights.MAX_PER_USER,
        "weights_form": WeightsUploadForm(),
        "upload_limit": files.submission_limit(phase),
        **refused_forms,
    }
    return render(request, "submissions/algorithms/weights.html", context)
