"""Every route's limits on size and rate, as docs/participants/limits.md states them.

They come before any body is read.
"""

from contextlib import ExitStack, suppress
from typing import Any

from allauth.account.adapter import get_adapter
from django.core.exceptions import PermissionDenied
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.access import lookups, result_sizes
from challenge.domain.common import files, outages, rate_limits
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Forbidden, NotFound, Refused, TooLarge
from challenge.domain.participants import accounts
from challenge.http import large_results
from challenge.models import SplitResult, Tally, User
from challenge.web.common.middleware import refusal_page
from challenge.web.common.requests import route_of

_FORM_BYTES = 10**6  # What a request may hold besides its file.
_SILENCE_SECONDS = 120

_TUS, _MULTIPART = "api:upload", "api:submit"
_ORGANIZERS_FILES = (
    "import-challenge",
    "manage-as-files",
    "manage-phase",
    "manage-truth",
    *(f"admin:challenge_phase_{page}" for page in ("add", "change", "rescore")),
)
_TAKE_FILES = {"upload", _MULTIPART, _TUS, *_ORGANIZERS_FILES}


def _by_route(routes: dict[Rate, str]) -> dict[str, Rate]:
    return {route: rate for rate, names in routes.items() for route in names.split()}


_COSTLY = _by_route(
    {
        Rate.RESULTS: "submission result api:full_result",
        Rate.DOWNLOADS: "kit sample attachment run-file artifact manage-truth-file "
        "api:kit api:sample api:manifest api:attachment",
        Rate.ANALYSES: "analysis chart compare history overall snapshot "
        "manage-ranking manage-truth admin:challenge_phase_rescore",  # Their previews read Results.
        Rate.EXPORTS: "board-file cases-file snapshot-file manage-runs-csv manage-ratings-file",
        Rate.REPORTS: "manage-report manage-figures",
        Rate.CLIENT: "wheel api:openapi-json",
        Rate.ACCOUNTS: "setup delete-account openid_connect_login openid_connect_callback",
    }
)
_COSTLY_TO_POST = _by_route(
    {
        Rate.SUBMISSIONS: f"upload api:uploads {_MULTIPART}",
        Rate.IMPORTS: " ".join(["api:form-uploads", *_ORGANIZERS_FILES]),
    }
)
# The routes that parse one submission's whole Result, each with the name of its id in the address.
_PARSE_A_RESULT = dict.fromkeys(("submission", "result", "artifact"), "submission") | {
    "api:full_result": "id"
}


class Limits(MiddlewareMixin):
    """It must come before the CSRF check, which reads a body to disk."""

    def process_view(
        self, request: HttpRequest, view: object, arguments: object, named: dict[str, Any]
    ) -> HttpResponse | None:
        if connection := request.META.get("gunicorn.socket"):
            connection.settimeout(_SILENCE_SECONDS)  # Or a dead connection would hold its thread for good.
        try:
            _require_size(request)
            if rate := _rate_of(request, named):
                request.META["medalist.tally"] = _spend(request, rate)
                _ration_result(request, named)
        except Refused as refusal:
            return refusal_page(request, refusal)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Whoever is told to ask again is not held to account for it."""
        if held := request.META.pop("medalist.turn", None):
            held.close()
        if response.status_code == 503 and (tally := request.META.get("medalist.tally")):
            with suppress(Error):
                rate_limits.refund(tally)
        return response


def spend_on_results(request: HttpRequest, rate: Rate, size: int) -> None:
    """Count `size` characters of stored Results against the caller's share, or raise TooOften."""
    _spend(request, rate, size // 1_000 + 1)


def _ration_result(request: HttpRequest, named: dict[str, Any]) -> None:
    """Count the Result that the view will parse, and wait for a turn if it is large."""
    argument = _PARSE_A_RESULT.get(route_of(request))
    if argument is None or (user := _user(request)) is None:
        return
    try:
        submission = lookups.submission(user, named[argument])
    except NotFound:  # The view says so.
        return
    if size := result_sizes.of_submission(user, submission, request.GET.get("split")):
        spend_on_results(request, Rate.READ_KILOBYTES, size)
        request.META["medalist.turn"] = held = ExitStack()
        held.enter_context(large_results.turn(size))


def _require_size(request: HttpRequest) -> None:
    """Django reads no more than is declared. Only tus takes a body of no declared length, and counts it."""
    try:
        declared = int(request.META.get("CONTENT_LENGTH", ""))
    except ValueError:
        return
    route, large = route_of(request), declared > _FORM_BYTES
    if route not in _TAKE_FILES or request.method not in ("POST", "PATCH"):
        if large:
            raise TooLarge("too-large", "The request is larger than 1 MB, the most that this address takes.")
        return
    files.require_allowed_size(declared - _FORM_BYTES)
    # The API reads a body only after it has checked the token.
    if large and not route.startswith("api:") and not request.user.is_authenticated:
        raise Forbidden("not-logged-in", "Log in again, then repeat the upload.")
    # A small form must pass on a full disk: it may discard an upload. tus asks for room itself.
    if route == _MULTIPART or (large and route != _TUS):
        outages.require_free_space(declared)


def _rate_of(request: HttpRequest, named: dict[str, Any]) -> Rate | None:
    route = route_of(request)
    if route == "submission" and not SplitResult.objects.filter(evaluation__submission=named[route]).exists():
        return None  # Until there is a result, the page is cheap, and polls.
    if request.method == "POST" and route in _COSTLY_TO_POST:
        return _COSTLY_TO_POST[route]
    return _COSTLY.get(route)


def _spend(request: HttpRequest, rate: Rate, amount: int = 1) -> Tally | None:
    caller = _user(request) or _address(request)
    try:
        return rate_limits.spend(rate, caller, amount)
    except Error as error:
        outage = outages.as_refusal(error)
        if outage is None or outage.code != "disk-full":  # A database that is full can still be read.
            raise
    return None


def _user(request: HttpRequest) -> User | None:
    if route_of(request).startswith("api:") and "Authorization" in request.headers:
        return accounts.user_with_token(request.headers["Authorization"].partition(" ")[2])
    return request.user if isinstance(request.user, User) else None


def _address(request: HttpRequest) -> str:
    """As the trusted proxy saw it, if there is one."""
    try:
        return str(get_adapter(request).get_client_ip(request))
    except PermissionDenied:  # Callers with no address, as over a Unix socket, share one count.
        return "::"
