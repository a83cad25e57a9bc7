"""Turn the exception that refuses a request (`Refused`) into an HTTP response, for pages and the API."""

import logging
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.log import log_response

from challenge.domain import errors
from challenge.domain.common.rate_limits import TooOften
from challenge.domain.errors import Refused
from challenge.http.requests import expects_json

_RETRY_AFTER_SECONDS = 5

log = logging.getLogger(__name__)


class UnsupportedMediaType(Refused):
    """The request's body has a content type that the route does not accept."""


class RangeNotSatisfiable(Refused):
    """The request asks for bytes that lie beyond the end of the file."""


class ServerError(Refused):
    """The error that a client is sent when the site fails with an unexpected exception."""


UNEXPECTED_ERROR = ServerError("server-error", "Something failed on our side. Try again.")

_STATUSES: dict[type, HTTPStatus] = {
    Refused: HTTPStatus.BAD_REQUEST,
    errors.Forbidden: HTTPStatus.FORBIDDEN,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.Gone: HTTPStatus.GONE,
    errors.TooLarge: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    UnsupportedMediaType: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    RangeNotSatisfiable: HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
    errors.OverQuota: HTTPStatus.TOO_MANY_REQUESTS,
    TooOften: HTTPStatus.TOO_MANY_REQUESTS,
    ServerError: HTTPStatus.INTERNAL_SERVER_ERROR,
    errors.NotReady: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.DiskFull: HTTPStatus.INSUFFICIENT_STORAGE,
}


def status_of(refusal: Refused) -> int:
    """Return the HTTP status code for the exception that refused a request."""
    return next(_STATUSES[base].value for base in type(refusal).__mro__ if base in _STATUSES)


def as_page_or_json(request: HttpRequest, refusal: Refused) -> HttpResponse:
    """Answer a refused request with the site's error page, or with JSON for the API and the upload script."""
    if expects_json(request):
        return as_response(request, refusal)
    context = {"refusal": refusal, "status": status_of(refusal)}
    return as_response(request, refusal, page=render_to_string("common/refused.html", context, request))


def as_response(
    request: HttpRequest, refusal: Refused, *, page: str | None = None, cause: BaseException | None = None
) -> HttpResponse:
    """Build the response to a refused request: the given HTML page, or JSON with an error code and message.

    A used-up submission quota gets no Retry-After header, because no script should wait for the next day.
    """
    body = {"code": refusal.code, "message": refusal.message}
    response = JsonResponse(body) if page is None else HttpResponse(page)
    response.status_code = status_of(refusal)
    if isinstance(refusal, TooOften):
        response["Retry-After"] = refusal.seconds
    elif isinstance(refusal, errors.NotReady):
        response["Retry-After"] = _RETRY_AFTER_SECONDS
    if isinstance(refusal, errors.NotReady | errors.DiskFull):
        # An outage fails every request in the same way, so log one line instead of Django's traceback.
        reason = str(cause or refusal).partition("\n")[0]
        level = "info" if refusal.code == "being-prepared" else "warning"  # Clients poll while they wait.
        arguments = request.path, response.status_code, reason
        log_response(
            "%s answered %s: %s", *arguments, response=response, request=request, logger=log, level=level
        )
    return response
