"""The tus 1.0 protocol, with its extensions creation, expiration and termination."""

import base64
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import http_date
from ninja import Router
from ninja.decorators import decorate_view

from challenge.api import schemas
from challenge.api.access import Token, caller, error, in_browser
from challenge.api.openapi import BYTES, ERRORS, TASK
from challenge.domain.access import lookups
from challenge.domain.errors import Refused
from challenge.domain.submissions import uploads
from challenge.http import refusals
from challenge.models import Upload

VERSION = "1.0.0"
MEDIA_TYPE = "application/offset+octet-stream"
UPLOAD = "/uploads/{upload}"
_NUMBER = "^[0-9]{1,18}$"

View = Callable[..., HttpResponse]
router = Router(tags=["resumable uploads"], auth=[Token(), in_browser])


def _versioned(view: View) -> View:
    """Refuse other versions of the protocol. The answer's own version is added by `tus_headers`."""

    @wraps(view)
    def speak(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if request.method == "OPTIONS" or request.headers.get("Tus-Resumable") == VERSION:
            response = view(request, **arguments)
        else:
            response = error(412, "tus-version", f"Send the header Tus-Resumable: {VERSION}.")
        if request.method == "HEAD":
            response.content = b""
        return response

    return speak


def _described(
    status: int, *, numbers: tuple[str, ...] = (), texts: tuple[str, ...] = (), gives: str = "", **more: Any
) -> dict[str, Any]:
    """A route's options: the headers that it needs, may take and gives."""
    taken: list[tuple[str, bool, dict[str, Any]]] = [
        ("Tus-Resumable", True, {"enum": [VERSION]}),
        *((name, True, {"pattern": _NUMBER}) for name in numbers),
        *((name, False, {}) for name in texts),
    ]
    parameters = [
        {"in": "header", "name": name, "required": required, "schema": {"type": "string", **rule}}
        for name, required, rule in taken
    ]
    given = {name: {"schema": {"type": "string"}} for name in gives.split()}
    extra = {"parameters": parameters, "responses": {status: {"headers": given}}, **more}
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
@decorate_view(_versioned)
def upload_options(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    """The extensions and the largest size, in `Tus-Extension` and `Tus-Max-Size`."""
    offered = {
        "Tus-Extension": "creation,expiration,termination",
        "Tus-Max-Size": settings.UPLOAD_LIMIT_BYTES,
    }
    return _empty(204, offered)


@router.post(
    f"{TASK}/uploads",
    operation_id="challenge_api_tus_begin_upload",
    url_name="uploads",
    **_described(
        201,
        numbers=("Upload-Length",),
        texts=("Upload-Metadata", "Idempotency-Key"),
        gives="Location Upload-Expires",
    ),
)
@decorate_view(_versioned)
def begin_upload(request: HttpRequest, challenge: str, task: str, phase: str | None = None) -> HttpResponse:
    """Begin a run. The metadata has `filename`, and may have `sha256` and a multipart upload's fields."""
    found = lookups.phase_to_submit_to(lookups.task(caller(request), challenge, task), phase)
    key = request.headers.get("Idempotency-Key")
    return _created(uploads.begin_submission(phase=found, by=caller(request), key=key, **_declared(request)))


@router.post("/uploads", include_in_schema=False, url_name="form-uploads")
@decorate_view(_versioned)
def begin_for_form(request: HttpRequest) -> HttpResponse:
    return _created(uploads.begin_for_form(by=caller(request), **_declared(request)))


@router.api_operation(
    ["HEAD"],
    UPLOAD,
    operation_id="challenge_api_tus_upload_offset",
    url_name="upload",
    **_described(200, gives="Upload-Offset Upload-Length Upload-Metadata Upload-Expires Submission-Id"),
)
@decorate_view(_versioned)
def upload_offset(request: HttpRequest, upload: str) -> HttpResponse:
    """Where to go on. After the last byte, it answers as the last PATCH did."""
    found = uploads.resume(uploads.find(caller(request), upload))
    metadata = {"Upload-Metadata": found.metadata} if found.metadata else {}
    return _empty(200, _state(found) | metadata | {"Upload-Length": found.length})


@router.patch(
    UPLOAD,
    operation_id="challenge_api_tus_append",
    url_name="upload",
    **_described(
        204,
        numbers=("Upload-Offset",),
        gives="Upload-Offset Upload-Expires Submission-Id Submission-Repeat",
        requestBody={"content": {MEDIA_TYPE: BYTES}},
    ),
)
@decorate_view(_versioned)
def append(request: HttpRequest, upload: str) -> HttpResponse:
    """Send bytes. The last one makes the submission, whose id is in `Submission-Id`."""
    found = uploads.find(caller(request), upload)
    if request.content_type != MEDIA_TYPE:
        raise refusals.UnsupportedMediaType("media-type", f"Send the bytes as {MEDIA_TYPE}.")
    offset = _number(request, "Upload-Offset")
    if request.headers.get("Content-Length") or "Transfer-Encoding" not in request.headers:
        declared, read = int(request.headers.get("Content-Length") or 0), request.read
    elif request.META.get("wsgi.input_terminated"):  # Django itself takes a chunked body for an empty one.
        declared, read = None, request.META["wsgi.input"].read
    else:
        raise Refused("no-length", "Send the header Content-Length.")
    return _empty(204, _state(uploads.append(found, offset=offset, declared=declared, read=read)))


@router.delete(
    UPLOAD,
    operation_id="challenge_api_tus_terminate",
    url_name="upload",
    **_described(204, gives="Submission-Id"),
)
@decorate_view(_versioned)
def terminate(request: HttpRequest, upload: str) -> HttpResponse:
    """Discard an upload. A submission that it has become stays, and is named in `Submission-Id`."""
    ended = uploads.terminate(uploads.find(caller(request), upload))
    return _empty(204, {"Submission-Id": ended.submission_id} if ended.submission_id else {})


@router.post(UPLOAD, include_in_schema=False, url_name="upload")
@decorate_view(_versioned)
def overridden(request: HttpRequest, upload: str) -> HttpResponse:
    """For clients that cannot send the other methods."""
    views: dict[str, View] = {"HEAD": upload_offset, "PATCH": append, "DELETE": terminate}
    view = views.get(request.headers.get("X-HTTP-Method-Override", ""))
    if view is None:
        response = error(405, "method", f"This route takes {', '.join(views)}.")
        response["Allow"] = ", ".join(views)
        return response
    return view(request, upload)


def _declared(request: HttpRequest) -> dict[str, Any]:
    metadata = request.headers.get("Upload-Metadata", "")
    return {"length": _number(request, "Upload-Length"), "fields": _fields(metadata), "metadata": metadata}


def _number(request: HttpRequest, header: str) -> int:
    text = request.headers.get(header, "")
    if not re.fullmatch(_NUMBER, text):
        raise Refused("bad-request", f"Send the header {header}, as a whole number of bytes.")
    return int(text)


def _fields(metadata: str) -> dict[str, str]:
    pairs = [pair.strip().partition(" ") for pair in metadata.split(",")] if metadata else []
    try:
        fields = {
            key: base64.b64decode(text, validate=True).decode(errors="replace") for key, _, text in pairs
        }
    except ValueError:
        fields = {}
    if len(fields) < len(pairs) or "" in fields or not metadata.isprintable():
        message = "Upload-Metadata must be `key base64` pairs between commas, with each key once."
        raise Refused("bad-request", message)
    return fields


def _created(upload: Upload) -> HttpResponse:
    # Relative, so that it is right behind any proxy.
    return _empty(201, _state(upload) | {"Location": reverse("api:upload", args=[upload.pk])})


def _state(upload: Upload) -> dict[str, object]:
    state = {"Upload-Offset": upload.offset, "Upload-Expires": http_date(upload.expires_at.timestamp())}
    if upload.submission_id:
        state |= {"Submission-Id": upload.submission_id, "Submission-Repeat": str(upload.repeat).lower()}
    return state


def _empty(status: int, headers: Mapping[str, object]) -> HttpResponse:
    response = HttpResponse(status=status, headers={name: str(value) for name, value in headers.items()})
    del response["Content-Type"]
    return response
