"""Answer every error in the API with JSON that has a `code` and a `message`."""

import sys

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.log import log_response
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from challenge.domain.common import outages
from challenge.domain.errors import Refused
from challenge.http import refusals


def error_response(status: int, code: str, message: str) -> HttpResponse:
    return JsonResponse({"code": code, "message": message}, status=status)


def add_error_handlers(api: NinjaAPI) -> None:
    """Replace django-ninja's own error responses with the site's JSON errors."""
    for error_class in (Exception, AuthenticationError, ValidationError, HttpError):
        api.add_exception_handler(error_class, _handle_error)


def _handle_error(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    match error:
        case Refused():
            response = refusals.as_response(request, error)
        case AuthenticationError():
            message = (
                "The API token is missing or invalid. Send `Authorization: Bearer TOKEN`, with a token "
                "from your account page."
            )
            response = error_response(401, "unauthorized", message)
            response["WWW-Authenticate"] = "Bearer"
        case ValidationError():
            problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)
            response = error_response(400, "bad-request", f"{'; '.join(problems)}.")
        case HttpError():
            response = error_response(error.status_code, "bad-request", str(error))
        case MultiPartParserError() | SuspiciousOperation():
            response = error_response(400, "bad-request", f"The request cannot be read: {error}")
        case Exception() if outage := outages.as_refusal(error):
            response = refusals.as_response(request, outage, cause=error)
        case _:
            response = refusals.as_response(request, refusals.UNEXPECTED_ERROR)
            log_response("Unexpected error in %s", request.path, response=response, exception=sys.exception())
    return response
