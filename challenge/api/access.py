"""Who is calling, and how errors are worded."""

import sys

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.log import log_response
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from challenge.domain.access import lookups
from challenge.domain.access.visibility import Reader
from challenge.domain.common import outages
from challenge.domain.errors import Refused
from challenge.domain.participants import accounts
from challenge.http import refusals
from challenge.models import Phase, User


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return accounts.user_with_token(token)


def anyone(request: HttpRequest) -> AnonymousUser | None:
    """A wrong token is refused, not taken for none."""
    return None if "Authorization" in request.headers else AnonymousUser()


def in_browser(request: HttpRequest) -> User | None:
    """The site's own pages upload with their session."""
    if "Authorization" in request.headers or not isinstance(request.user, User):
        return None
    return request.user if check_csrf(request) is None else None  # Last, since it may read the body.


def reader(request: HttpRequest) -> Reader:
    found: Reader = request.auth  # type: ignore[attr-defined]
    return found


def caller(request: HttpRequest) -> User:
    user = reader(request)
    assert isinstance(user, User)
    return user


def phase_of(request: HttpRequest, challenge: str, task: str, phase: str | None) -> Phase:
    return lookups.phase(lookups.task(reader(request), challenge, task), phase)


def error(status: int, code: str, message: str) -> HttpResponse:
    return JsonResponse({"code": code, "message": message}, status=status)


def word_errors(api: NinjaAPI) -> None:
    def respond(request: HttpRequest, fault: Exception | type[Exception]) -> HttpResponse:
        match fault:
            case Refused():
                response = refusals.answer(request, fault)
            case AuthenticationError():
                message = "Send `Authorization: Bearer TOKEN`, with a token from your account page."
                response = error(401, "unauthorized", message)
                response["WWW-Authenticate"] = "Bearer"
            case ValidationError():
                faults = (f"{each['loc'][-1]}: {each['msg']}" for each in fault.errors)
                response = error(400, "bad-request", f"{'; '.join(faults)}.")
            case HttpError():
                response = error(fault.status_code, "bad-request", str(fault))
            case MultiPartParserError() | SuspiciousOperation():
                response = error(400, "bad-request", f"The request cannot be read: {fault}")
            case Exception() if outage := outages.as_refusal(fault):
                response = refusals.answer(request, outage, cause=fault)
            case _:
                response = refusals.answer(request, refusals.OUR_FAULT)
                log_response("Fault in %s", request.path, response=response, exception=sys.exception())
        return response

    for kind in (Exception, AuthenticationError, ValidationError, HttpError):
        api.add_exception_handler(kind, respond)
