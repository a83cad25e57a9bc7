"""The routes and actions of a phase's Ground truth page: uploading ground truth, and re-scoring.

The page appears both under Manage and in the admin panel. Each place gets the same views from `routes`, and
wraps them in its own permission check.
"""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.domain.common.rate_limits import Rate
from challenge.domain.protocols import ground_truth_uploads, rescoring
from challenge.domain.submissions import evaluations
from challenge.http import downloads
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge, Evaluation, Phase, Protocol
from challenge.web.common.actions import (
    action,
    page_path,
    posted_files,
    posted_object,
    raise_errors_for_script,
    redirect_after_upload,
    refusal_as_error_of,
)
from challenge.web.common.requests import current_user
from challenge.web.manage.access import View, for_organizers, for_organizers_of_phase
from challenge.web.manage.phases.algorithm_form import AlgorithmForm
from challenge.web.manage.phases.ground_truth_page import GoBackForm, GroundTruthForm, GroundTruthPage
from challenge.web.manage.phases.settings_form import SettingsForm
from evaluation import wording


def routes(name: str, wrap: Callable[[View], View]) -> list[URLPattern]:
    """Return the routes of the Ground truth page and its actions, whose route names start with `name`.

    `wrap` must check the user's permission, and call the view with the request and a GroundTruthPage.
    """
    actions = {
        "upload": upload,
        "cancel-validation": cancel_validation,
        "go-back": go_back,
        "retry": retry_failed,
        "waive": waive_failure,
        "switch": switch,
        "cancel-rescore": cancel_rescore,
    }
    return [
        path("", require_safe(wrap(show)), name=name),
        *(path(f"{slug}/", action(wrap(view)), name=f"{name}-{slug}") for slug, view in actions.items()),
    ]


def within_manage(view: View) -> View:
    """Wrap a view of a phase's ground-truth page so that only organizers can open it, in the layout of their
    own pages.
    """

    @for_organizers_of_phase
    @wraps(view)
    def with_page(request: HttpRequest, phase: Phase) -> HttpResponseBase:
        return view(request, GroundTruthPage(phase, "manage/phases/ground_truth.html"))

    return with_page


@rate_limit(Rate.ANALYSES)  # The preview of a re-score reads many Results.
def show(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    return page.render(request)


@rate_limit(Rate.IMPORTS)
@size_limit(Body.FORM_OR_FILE)
def upload(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Store new ground truth or scoring settings for a phase, for a worker to validate."""
    form = GroundTruthForm(page.phase, request.POST, posted_files(request))
    settings_form = SettingsForm(request.POST, page.phase, page_url=page_path(request))
    algorithm_form = AlgorithmForm(request.POST, page.phase) if page.phase.takes_algorithms else None
    all_forms = [each for each in (settings_form, algorithm_form, form) if each is not None]
    if all(each.is_valid() for each in all_forms):
        data = form.cleaned_data
        with refusal_as_error_of(form):
            ground_truth_uploads.upload_ground_truth(
                phase=page.phase,
                by=current_user(request),
                content=data["file"],
                settings=settings_form.values(),
                replaces_in=data["folder"] if data.get("partial") else None,
                reason=data.get("reason", ""),
                announced=data.get("announced", True),
                algorithm=algorithm_form.values() if algorithm_form else None,
                inputs=data.get("inputs"),
            )
            return redirect_after_upload(request, page_path(request))
    for each in all_forms:
        raise_errors_for_script(request, each)
    return page.render(request, upload_form=form, settings_form=settings_form, algorithm_form=algorithm_form)


@rate_limit(Rate.IMPORTS)
def cancel_validation(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Cancel the validation of the ground truth that was last uploaded to a phase."""
    ground_truth_uploads.cancel_validation(page.phase, by=current_user(request))
    return redirect(page_path(request))


@rate_limit(Rate.IMPORTS)
def go_back(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Start a re-score that returns a phase to earlier ground truth and settings."""
    form = GoBackForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            protocol = posted_object(request, page.phase.protocols.all())
            reason = form.cleaned_data["reason"]
            ground_truth_uploads.go_back(protocol, by=current_user(request), reason=reason)
            return redirect(page_path(request))
    return page.render(request, go_back_form=form)


@rate_limit(Rate.IMPORTS)
def retry_failed(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Queue again every submission of a phase whose scoring failed."""
    count = evaluations.retry_failed(page.phase, Evaluation.objects.all(), by=current_user(request))
    messages.success(request, f"Retrying {wording.count(count, 'submission')}.")
    return redirect(page_path(request))


@rate_limit(Rate.IMPORTS)
def waive_failure(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Let the re-scoring of a phase finish, although one submission failed to be scored again."""
    rescoring.waive(posted_object(request, page.phase.submissions.all()), by=current_user(request))
    return redirect(page_path(request))


@rate_limit(Rate.IMPORTS)
def switch(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    """Switch a phase's leaderboard to the scores of the re-score that the organizer has previewed."""
    rescoring.switch_as_previewed(
        posted_object(request, page.phase.rescores.all()),
        digest=request.POST.get("previewed", ""),
        confirmed=request.POST.getlist("confirmed"),
        by=current_user(request),
    )
    messages.success(request, "The re-score is complete. The leaderboard now shows the new scores.")
    return redirect(page_path(request))


@rate_limit(Rate.IMPORTS)
def cancel_rescore(request: HttpRequest, page: GroundTruthPage) -> HttpResponse:
    rescoring.cancel(posted_object(request, page.phase.rescores.all()), by=current_user(request))
    return redirect(page_path(request))


@require_safe
@for_organizers
@rate_limit(Rate.DOWNLOADS)
def download(request: HttpRequest, challenge: Challenge, protocol: UUID) -> FileResponse:
    """Send one version of a phase's ground truth to an organizer, and record the download
    in the audit log.
    """
    found = get_object_or_404(Protocol, phase__task__challenge=challenge, pk=protocol)
    audit.record(current_user(request), "truth.downloaded", found)
    return downloads.file_response(found.truth, found.truth_name)


@require_safe
@for_organizers
@rate_limit(Rate.DOWNLOADS)
def download_inputs(request: HttpRequest, challenge: Challenge, protocol: UUID) -> FileResponse:
    """Send one version of a phase's hidden inputs to an organizer, and record that in the audit log."""
    with_inputs = Protocol.objects.exclude(inputs=None)
    found = get_object_or_404(with_inputs, phase__task__challenge=challenge, pk=protocol)
    assert found.inputs is not None
    audit.record(current_user(request), "inputs.downloaded", found)
    return downloads.file_response(found.inputs, found.inputs_name)
