"""Who is calling, and how errors are worded."""

import logging

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from challenge.domain import accounts, lookups
from challenge.domain.refusals import Refused
from challenge.domain.visibility import Reader
from challenge.models import Phase, User


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return accounts.user_with_token(token)


def anyone(request: HttpRequest) -> AnonymousUser | None:
    """A wrong token is refused, not taken for none."""
    return None if "Authorization" in request.headers else AnonymousUser()


def in_browser(request: HttpRequest) -> User | None:
    """The site's own pages upload with their session."""
    trusted = "Authorization" not in request.headers and check_csrf(request) is None
    return request.user if trusted and isinstance(request.user, User) else None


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
                response = error(fault.status, fault.code, fault.message)
                if fault.status == 503:
                    response["Retry-After"] = "5"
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
            case _:
                logging.getLogger(__name__).exception("Fault in %s", request.path)
                response = error(500, "server-error", "Something failed on our side. Try again.")
        return response

    for kind in (Exception, AuthenticationError, ValidationError, HttpError):
        api.add_exception_handler(kind, respond)
