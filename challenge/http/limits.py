"""Limit the size of requests and how often they may be made, before any request body is read.

A view declares its limits with the decorators here, and the middleware enforces them. A view without any
takes a body of up to 1 MB and has no rate limit. docs/participants/limits.md lists the limits for users.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import Enum, auto

from allauth.account.adapter import get_adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.access import lookups, result_sizes
from challenge.domain.common import files, outages, picture_files, rate_limits
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Forbidden, NotFound, Refused, TooLarge
from challenge.domain.papers import pdf_files
from challenge.domain.participants import accounts
from challenge.http import large_results, refusals
from challenge.http.requests import is_for_api
from challenge.http.view_marks import View, ViewMark
from challenge.models import Tally, User

_MAX_FORM_BYTES = 10**6  # What a request may hold besides its file.
_MAX_SILENCE_SECONDS = 120
# Keys of `request.META`.
_TALLY = "medalist.tally"
_PARSING_LOCK = "medalist.parsing_lock"


class Body(Enum):
    """The kinds of request body that a view can accept, such as a form, a file or a chunk of an upload."""

    FORM = auto()
    LONG_TEXT = auto()  # A form that must be read even if its text is far too long, to be shown again.
    FORM_OR_FILE = auto()  # A form with a file, unless upload.js has sent that ahead.
    FILE = auto()
    PICTURE = auto()  # A form with one picture.
    PAPER = auto()  # A form with one PDF.
    CHUNK = auto()  # Part of a resumable upload, which checks the free disk space itself.


@dataclass(frozen=True)
class _RateLimit:
    rate: Rate
    when: Callable[[HttpRequest], bool] | None


_BODY = ViewMark("body", Body.FORM)
_RATE_LIMIT = ViewMark[_RateLimit | None]("rate_limit", None)
_SUBMISSION_ARGUMENT = ViewMark[str | None]("submission_argument", None)


def size_limit(body: Body) -> Callable[[View], View]:
    """Declare the kind of request body that a view accepts. A file may reach the site's upload limit."""
    return _BODY.decorator(body)


def rate_limit(rate: Rate, *, when: Callable[[HttpRequest], bool] | None = None) -> Callable[[View], View]:
    """Mark a view so that its requests count against a rate limit.

    With `when`, only the requests for which it returns True are counted. `when` must not read the request's
    body.
    """
    return _RATE_LIMIT.decorator(_RateLimit(rate, when))


def is_post(request: HttpRequest) -> bool:
    return request.method == "POST"


def parses_result(argument: str) -> Callable[[View], View]:
    """Mark a view that reads all of a submission's scores, so that their size counts against a rate limit.

    `argument` is the name of the URL parameter that holds the submission's id.
    """
    return _SUBMISSION_ARGUMENT.decorator(argument)


class Limits(MiddlewareMixin):
    """Middleware that enforces each view's limits on request size and rate.

    It must come before Django's CSRF check, which reads the whole body to disk.
    """

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: Mapping[str, object]
    ) -> HttpResponse | None:
        if connection := request.META.get("gunicorn.socket"):
            connection.settimeout(_MAX_SILENCE_SECONDS)  # Otherwise a dead client holds its thread forever.
        try:
            _require_allowed_size(request)
            limit = _RATE_LIMIT.of_request(request)
            if limit is not None and (limit.when is None or limit.when(request)):
                request.META[_TALLY] = _spend(request, limit.rate)
                if argument := _SUBMISSION_ARGUMENT.of_request(request):
                    _count_result(request, str(kwargs[argument]))
        except Refused as refusal:
            return refusals.as_page_or_json(request, refusal)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """After a request, release any lock it took to parse large scores, and do not count a 503 against the
        rate limit.
        """
        if lock := request.META.pop(_PARSING_LOCK, None):
            lock.close()
        if response.status_code == 503 and (tally := request.META.get(_TALLY)):
            with suppress(Error):
                rate_limits.refund(tally)
        return response


def spend_on_results(request: HttpRequest, rate: Rate, size: int) -> None:
    """Charge a request for reading `size` characters of submissions' scores to its rate limit, or raise
    TooOften.
    """
    _spend(request, rate, size // 1_000 + 1)


def _count_result(request: HttpRequest, submission_id: str) -> None:
    """Count the size of a submission's stored scores against the caller's rate limit.

    If they are large, also take the lock that lets only one thread parse large scores at a time.
    """
    user = _user(request)
    if user is None:
        return
    try:
        submission = lookups.submission(user, submission_id)
    except NotFound:  # The view reports this.
        return
    if size := result_sizes.of_submission(user, submission, request.GET.get("split")):
        spend_on_results(request, Rate.READ_KILOBYTES, size)
        request.META[_PARSING_LOCK] = lock = ExitStack()
        lock.enter_context(large_results.parsing_lock(size))


def _require_allowed_size(request: HttpRequest) -> None:
    """Refuse a request whose Content-Length is more than its route accepts, or than the disk has room for.

    Django never reads more than that length. Only the resumable upload route accepts a body without that
    header, and it counts the bytes itself.
    """
    try:
        declared = int(request.META.get("CONTENT_LENGTH", ""))
    except ValueError:
        return
    body = _BODY.of_request(request) if request.method in ("POST", "PATCH") else Body.FORM
    is_large = declared > _MAX_FORM_BYTES
    if body is Body.FORM:
        if is_large:
            raise TooLarge("too-large", "The request is larger than 1 MB, which is the limit for this URL.")
        return
    if body is Body.LONG_TEXT:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE if request.user.is_authenticated else _MAX_FORM_BYTES
        if declared > limit:
            message = (
                f"Your text is larger than {limit // 10**6} MB, which is far more than a post can have. Use "
                "your browser's Back button to return to it, and shorten it."
            )
            raise TooLarge("too-large", message)
        return
    if body is Body.PICTURE:
        picture_files.require_allowed_size(declared - _MAX_FORM_BYTES, "The picture")
    # A paper that is only somewhat too large is left to its view, which can show the filled form again.
    if body is Body.PAPER and declared > 3 * pdf_files.MAX_BYTES:
        pdf_files.require_allowed_size(declared, "The file")
    files.require_allowed_size(declared - _MAX_FORM_BYTES, files.largest_limit())
    # The API needs no such check, because it reads a body only after it has checked the token.
    if is_large and not is_for_api(request) and not request.user.is_authenticated:
        raise Forbidden("not-logged-in", "You are not logged in. Log in, then upload the file again.")
    # A small form must pass on a full disk, because its file may have been stored already.
    if body is Body.FILE or (body in (Body.FORM_OR_FILE, Body.PICTURE, Body.PAPER) and is_large):
        outages.require_free_space(declared)


def _spend(request: HttpRequest, rate: Rate, amount: int = 1) -> Tally | None:
    caller = _user(request) or _ip_address(request)
    try:
        return rate_limits.spend(rate, caller, amount)
    except Error as error:
        outage = outages.as_refusal(error)
        if outage is None or outage.code != "disk-full":  # A database that is full can still be read.
            raise
    return None


def _user(request: HttpRequest) -> User | None:
    if is_for_api(request) and "Authorization" in request.headers:
        return accounts.user_with_token(request.headers["Authorization"].partition(" ")[2])
    return request.user if isinstance(request.user, User) else None


def _ip_address(request: HttpRequest) -> str:
    """Return the caller's IP address. Behind a trusted proxy, that is the address that the proxy saw."""
    try:
        return str(get_adapter(request).get_client_ip(request))
    except PermissionDenied:  # Callers with no IP address, such as over a Unix socket, share one count.
        return "::"
