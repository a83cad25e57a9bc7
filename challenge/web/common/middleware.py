"""The site's general middleware and error handlers, for time zones, refused requests and outages."""

import sys
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.common import outages, site_identity
from challenge.domain.common.rate_limits import TooOften
from challenge.domain.errors import NotFound, Refused
from challenge.http import refusals
from challenge.http.requests import expects_json, is_for_api
from challenge.web.common.refusals import show_refusal
from challenge.web.common.requests import zone_or_utc

View = Callable[[HttpRequest], HttpResponse]


def use_readers_zone(get_response: View) -> View:
    """Show times in the browser's time zone, which site.js stores in a cookie.

    The admin panel and the API always use UTC.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        name = "" if request.path.startswith(("/admin/", "/api/")) else request.COOKIES.get("zone", "")
        with timezone.override(zone_or_utc(name)):
            return get_response(request)

    return middleware


class ShowRefusals(MiddlewareMixin):
    """Middleware that sends an error response for a refused request, or a database or storage outage."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Rewrite Django's own 404 and 405 responses under /api/ as the API's JSON errors."""
        if is_for_api(request) and "json" not in response.get("Content-Type", ""):
            if response.status_code == 404:
                return show_refusal(request, NotFound("not-found", "The API has no route at this URL."))
            if response.status_code == 405:
                message = f"This route accepts only these HTTP methods: {response['Allow']}."
                return JsonResponse(
                    {"code": "method", "message": message}, status=405, headers={"Allow": response["Allow"]}
                )
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, Refused):
            return show_refusal(request, exception)
        outage = outages.as_refusal(exception)
        return _respond_without_database(request, outage, exception) if outage else None


def too_many_attempts(request: HttpRequest) -> HttpResponse:
    """Answer a request that exceeded one of django-allauth's rate limits, such as the limit on logins."""
    return refusals.as_page_or_json(request, TooOften("attempts", 60))


def server_error(request: HttpRequest) -> HttpResponse:
    """Answer a request after an unhandled exception in a view or in middleware, as Django's `handler500`."""
    error = sys.exception()
    return _respond_without_database(request, outages.as_refusal(error) or refusals.UNEXPECTED_ERROR, error)


def _respond_without_database(
    request: HttpRequest, refusal: Refused, cause: BaseException | None
) -> HttpResponse:
    context = {
        "refusal": refusal,
        "status": refusals.status_of(refusal),
        # These are given explicitly, because looking them up would need the database.
        "user": None,
        "messages": (),
        "identity": site_identity.last_loaded(),
    }
    page = None if expects_json(request) else render_to_string("500.html", context)
    return refusals.as_response(request, refusal, page=page, cause=cause)
