"""Download a phase's starter kit, sample submission and attachments."""

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.participants.paperwork import download_records
from challenge.domain.submissions import kits
from challenge.http.limits import rate_limit
from challenge.http.materials import recorded_response
from challenge.models import Download
from challenge.web.common.requests import current_user, requested_phase


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def kit(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    user, phase = current_user(request), requested_phase(request, challenge, task)
    return recorded_response(request, user, phase, Download.Kind.KIT, kits.get_or_request_kit(user, phase))


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def sample(request: HttpRequest, challenge: str, task: str) -> FileResponse:
    user, phase = current_user(request), requested_phase(request, challenge, task)
    return recorded_response(
        request, user, phase, Download.Kind.SAMPLE, kits.get_or_request_sample(user, phase)
    )


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def attachment(request: HttpRequest, challenge: str, task: str, attachment: int) -> HttpResponseBase:
    """Send an attached file, or redirect to an attached link. No page shows a link's address itself."""
    user, phase = current_user(request), requested_phase(request, challenge, task)
    if url := lookups.attachment(user, phase, attachment).url:
        download_records.record(user, phase, Download.Kind.LINK, url)
        return HttpResponseRedirect(url)
    return recorded_response(
        request, user, phase, Download.Kind.FILE, lookups.attached_file(user, phase, attachment)
    )
