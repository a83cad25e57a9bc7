"""Send a phase's data to a browser or an API client, and put that on the record of downloads."""

from django.http import FileResponse, HttpRequest

from challenge.domain.common import files
from challenge.domain.participants.paperwork import download_records
from challenge.http import downloads
from challenge.models import Download, Phase, User


def recorded_response(
    request: HttpRequest, user: User, phase: Phase, kind: Download.Kind, content: files.StoredContent
) -> FileResponse:
    """Send a file that the visibility rule has allowed. A HEAD request gets no data, and is not recorded."""
    if request.method != "HEAD":
        download_records.record(user, phase, kind, content.name or "", sha256=content.stored.sha256)
    return downloads.content_response(content)
