"""Downloading what a phase gives its participants."""

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.submissions import kits
from challenge.http import downloads
from challenge.web.common.requests import asked_phase, signed_in


@require_safe
@login_required
def kit(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    return downloads.content_response(
        kits.get_or_request_kit(signed_in(request), asked_phase(request, challenge, task))
    )


@require_safe
@login_required
def sample(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    return downloads.content_response(
        kits.get_or_request_sample(signed_in(request), asked_phase(request, challenge, task))
    )


@require_safe
@login_required
def attachment(request: HttpRequest, challenge: str, task: str, attachment: int) -> FileResponse:
    phase = asked_phase(request, challenge, task)
    return downloads.content_response(lookups.attached_file(signed_in(request), phase, attachment))
