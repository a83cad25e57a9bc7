"""Send a file to a browser or an API client as a download."""

from typing import TypeVar

from django.http import FileResponse, HttpResponseBase
from django.utils.http import content_disposition_header

from challenge.domain.common import files
from challenge.models import StoredFile

Response = TypeVar("Response", bound=HttpResponseBase)


def as_attachment(response: Response, filename: str) -> Response:
    """Make a browser save a response under a file name instead of showing it, and return the response."""
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


def file_response(file: StoredFile, filename: str) -> FileResponse:
    """Send a stored file as an attachment with a generic content type, so that a browser never runs it.

    The middleware in `challenge.http.ranges` then serves the byte range that a resumed download asks for.
    """
    response = FileResponse(
        files.open_stored(file),
        as_attachment=True,
        filename=filename,
        content_type="application/octet-stream",
    )
    response["Content-Length"] = file.size
    response["Accept-Ranges"] = "bytes"
    response["ETag"] = f'"{file.sha256}"'
    response["Cache-Control"] = "private, no-cache"  # The reader's rights are checked at each request.
    return response


def content_response(content: files.StoredContent) -> FileResponse:
    """Send a stored file as a download, under the file name that is stored with it."""
    return file_response(content.stored, content.name or "")
