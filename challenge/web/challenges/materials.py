"""Download a phase's starter kit, sample submission and attachments."""

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.submissions import kits
from challenge.http import downloads
from challenge.http.limits import rate_limit
from challenge.web.common.requests import current_user, requested_phase


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def kit(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    phase = requested_phase(request, challenge, task)
    return downloads.content_response(kits.get_or_request_kit(current_user(request), phase))


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def sample(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    phase = requested_phase(request, challenge, task)
    return downloads.content_response(kits.get_or_request_sample(current_user(request), phase))


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def attachment(request: HttpRequest, challenge: str, task: str, attachment: int) -> FileResponse:
    phase = requested_phase(request, challenge, task)
    return downloads.content_response(lookups.attached_file(current_user(request), phase, attachment))
