"""The API routes for resumable uploads, by the tus 1.0 protocol.

They support its extensions creation, expiration and termination.
"""

import base64
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypedDict

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import http_date
from ninja import Router
from ninja.decorators import decorate_view

from challenge.api import schemas
from challenge.api.access import Token, caller, in_browser
from challenge.api.errors import error_response
from challenge.api.openapi import BYTES, ERRORS, TASK
from challenge.domain.access import lookups
from challenge.domain.common import files
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Refused
from challenge.domain.submissions import uploads
from challenge.http import refusals
from challenge.http.limits import Body, is_post, rate_limit, size_limit
from challenge.http.view_marks import ViewMark
from challenge.models import Upload

VERSION = "1.0.0"
MEDIA_TYPE = "application/offset+octet-stream"
UPLOAD = "/uploads/{upload}"
_NUMBER = "^[0-9]{1,18}$"
IS_TUS_ROUTE = ViewMark("is_tus_route", False)

View = Callable[..., HttpResponse]
router = Router(tags=["resumable uploads"], auth=[Token(), in_browser])


class _DeclaredUpload(TypedDict):
    length: int
    fields: dict[str, str]
    metadata: str


def _tus_route(operation: View) -> View:
    """Mark an API route as part of the tus upload protocol, and refuse requests for other tus versions."""
    return IS_TUS_ROUTE.decorator(True)(decorate_view(_require_version)(operation))


def _require_version(view: View) -> View:

    @wraps(view)
    def checked(request: HttpRequest, **arguments: object) -> HttpResponse:
        if request.method == "OPTIONS" or request.headers.get("Tus-Resumable") == VERSION:
            response = view(request, **arguments)
        else:
            response = error_response(
                412,
                "tus-version",
                "The upload protocol's version is missing or unsupported. Send the header Tus-Resumable: "
                f"{VERSION}.",
            )
        if request.method == "HEAD":
            response.content = b""
        return response

    return checked


def _route_options(
    status: int,
    *,
    numbers: tuple[str, ...] = (),
    texts: tuple[str, ...] = (),
    gives: str = "",
    **openapi_extra: object,
) -> dict[str, Any]:
    """Return the decorator arguments that describe an upload route's headers in the OpenAPI document.

    `numbers` names required numeric request headers, `texts` optional text ones, and `gives` response
    headers.
    """

    def header(name: str, *, required: bool, **rule: object) -> dict[str, object]:
        return {"in": "header", "name": name, "required": required, "schema": {"type": "string", **rule}}

    parameters = [
        header("Tus-Resumable", required=True, enum=[VERSION]),
        *(header(name, required=True, pattern=_NUMBER) for name in numbers),
        *(header(name, required=False) for name in texts),
    ]
    response_headers = {name: {"schema": {"type": "string"}} for name in gives.split()}
    extra = {"parameters": parameters, "responses": {status: {"headers": response_headers}}, **openapi_extra}
    return {
        "response": {status: None, frozenset({412, 415}): schemas.Error, **ERRORS},
        "openapi_extra": extra,
    }


@router.api_operation(
    ["OPTIONS"],
    f"{TASK}/uploads",
    operation_id="challenge_api_tus_upload_options",
    auth=None,
    response={204: None},
    url_name="uploads",
)
@_tus_route
def upload_options(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    """Get the supported tus extensions and the largest upload size, in `Tus-Extension` and `Tus-Max-Size`."""
    capabilities = {
        "Tus-Extension": "creation,expiration,termination",
        "Tus-Max-Size": files.largest_limit(),
    }
    return _empty_response(204, capabilities)


@router.post(
    f"{TASK}/uploads",
    operation_id="challenge_api_tus_begin_upload",
    url_name="uploads",
    **_route_options(
        201,
        numbers=("Upload-Length",),
        texts=("Upload-Metadata", "Idempotency-Key"),
        gives="Location Upload-Expires",
    ),
)
@_tus_route
@rate_limit(Rate.SUBMISSIONS, when=is_post)
def begin_upload(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> HttpResponse:
    """Begin the resumable upload of a submission.

    `Upload-Metadata` must have `filename`. It may also have `sha256`, `method`, `description`, `paper_url`
    and `code_url`, and for an algorithm `weights`, the SHA-256 of weights that your team has uploaded.
    """
    found = lookups.phase_to_submit_to(lookups.task(caller(request), challenge, task), phase)
    key = request.headers.get("Idempotency-Key")
    return _created(
        uploads.begin_submission(phase=found, by=caller(request), key=key, **_declared_upload(request))
    )


@router.post(
    "/uploads",
    operation_id="challenge_api_tus_begin_file_upload",
    url_name="form-uploads",
    **_route_options(
        201, numbers=("Upload-Length",), texts=("Upload-Metadata",), gives="Location Upload-Expires"
    ),
)
@_tus_route
@rate_limit(Rate.IMPORTS, when=is_post)
def begin_for_form(request: HttpRequest) -> HttpResponse:
    """Begin the resumable upload of a file that is not a submission, such as an algorithm's weights.

    When it is complete, give the id at the end of its `Location` to the route that takes the file.
    """
    return _created(uploads.begin_for_form(by=caller(request), **_declared_upload(request)))


@router.api_operation(
    ["HEAD"],
    UPLOAD,
    operation_id="challenge_api_tus_upload_offset",
    url_name="upload",
    **_route_options(200, gives="Upload-Offset Upload-Length Upload-Metadata Upload-Expires Submission-Id"),
)
@_tus_route
def upload_offset(request: HttpRequest, upload: str) -> HttpResponse:
    """Get the offset from which to resume an upload.

    For a complete upload, the response has the same headers as the response to its last PATCH request.
    """
    found = uploads.resume(uploads.find(caller(request), upload))
    metadata = {"Upload-Metadata": found.metadata} if found.metadata else {}
    return _empty_response(200, _progress_headers(found) | metadata | {"Upload-Length": found.length})


@router.patch(
    UPLOAD,
    operation_id="challenge_api_tus_append",
    url_name="upload",
    **_route_options(
        204,
        numbers=("Upload-Offset",),
        gives="Upload-Offset Upload-Expires Submission-Id Submission-Repeat",
        requestBody={"content": {MEDIA_TYPE: BYTES}},
    ),
)
@_tus_route
@size_limit(Body.CHUNK)
def append(request: HttpRequest, upload: str) -> HttpResponse:
    """Add bytes to an upload. The last byte turns it into a submission, whose id is in `Submission-Id`."""
    found = uploads.find(caller(request), upload)
    if request.content_type != MEDIA_TYPE:
        raise refusals.UnsupportedMediaType(
            "media-type", f"The Content-Type is wrong. Send the bytes as {MEDIA_TYPE}."
        )
    offset = _number_header(request, "Upload-Offset")
    if request.headers.get("Content-Length") or "Transfer-Encoding" not in request.headers:
        declared, read = int(request.headers.get("Content-Length") or 0), request.read
    elif request.META.get("wsgi.input_terminated"):  # Django itself takes a chunked body for an empty one.
        declared, read = None, request.META["wsgi.input"].read
    else:
        raise Refused("no-length", "The request does not give its size. Send the header Content-Length.")
    return _empty_response(
        204, _progress_headers(uploads.append(found, offset=offset, declared=declared, read=read))
    )


@router.delete(
    UPLOAD,
    operation_id="challenge_api_tus_terminate",
    url_name="upload",
    **_route_options(204, gives="Submission-Id"),
)
@_tus_route
def terminate(request: HttpRequest, upload: str) -> HttpResponse:
    """Discard a resumable upload.

    If the upload has already become a submission, the submission is kept, and the header `Submission-Id`
    gives its id.
    """
    ended = uploads.terminate(uploads.find(caller(request), upload))
    return _empty_response(204, {"Submission-Id": ended.submission_id} if ended.submission_id else {})


@router.post(UPLOAD, include_in_schema=False, url_name="upload")
@_tus_route
def overridden(request: HttpRequest, upload: str) -> HttpResponse:
    """Treat a POST as the method that `X-HTTP-Method-Override` names, for clients that can only POST."""
    views: dict[str, View] = {"HEAD": upload_offset, "PATCH": append, "DELETE": terminate}
    view = views.get(request.headers.get("X-HTTP-Method-Override", ""))
    if view is None:
        response = error_response(
            405, "method", f"This route accepts only these HTTP methods: {', '.join(views)}."
        )
        response["Allow"] = ", ".join(views)
        return response
    return view(request, upload)


def _declared_upload(request: HttpRequest) -> _DeclaredUpload:
    metadata = request.headers.get("Upload-Metadata", "")
    return {
        "length": _number_header(request, "Upload-Length"),
        "fields": _parse_metadata(metadata),
        "metadata": metadata,
    }


def _number_header(request: HttpRequest, header: str) -> int:
    text = request.headers.get(header, "")
    if not re.fullmatch(_NUMBER, text):
        raise Refused(
            "bad-request", f"The header {header} is missing or invalid. Send it as a whole number of bytes."
        )
    return int(text)


def _parse_metadata(metadata: str) -> dict[str, str]:
    pairs = [pair.strip().partition(" ") for pair in metadata.split(",")] if metadata else []
    try:
        fields = {
            key: base64.b64decode(text, validate=True).decode(errors="replace") for key, _, text in pairs
        }
    except ValueError:
        fields = {}
    if len(fields) < len(pairs) or "" in fields or not metadata.isprintable():
        message = (
            "Upload-Metadata must be a comma-separated list of `key base64` pairs, with no key repeated."
        )
        raise Refused("bad-request", message)
    return fields


def _created(upload: Upload) -> HttpResponse:
    # The URL is relative, so that it is right behind any proxy.
    return _empty_response(
        201, _progress_headers(upload) | {"Location": reverse("api:upload", args=[upload.pk])}
    )


def _progress_headers(upload: Upload) -> dict[str, object]:
    state = {"Upload-Offset": upload.offset, "Upload-Expires": http_date(upload.expires_at.timestamp())}
    if upload.submission_id:
        state |= {"Submission-Id": upload.submission_id, "Submission-Repeat": str(upload.repeat).lower()}
    return state


def _empty_response(status: int, headers: Mapping[str, object]) -> HttpResponse:
    response = HttpResponse(status=status, headers={name: str(value) for name, value in headers.items()})
    del response["Content-Type"]
    return response
