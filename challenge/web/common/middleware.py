"""The reader's time zone, and refusals and outages as pages."""

import sys
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from challenge.domain.common import outages
from challenge.domain.common.rate_limits import TooOften
from challenge.domain.errors import NotFound, Refused
from challenge.http import refusals
from challenge.web.common.requests import wants_json, zone_named

View = Callable[[HttpRequest], HttpResponse]
WAS_REFUSED = "medalist.was_refused"  # A key of `request.META`.


def show_refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    """On the page whose form was refused, if there is one."""
    request.META[WAS_REFUSED] = True
    if request.method == "POST" and (page := form_page(request)) and not _takes_json(request):
        messages.error(
            request, refusal.message, extra_tags="unsent"
        )  # forms.js then restores what was typed.
        return redirect(page)
    return refusal_page(request, refusal)


def form_page(request: HttpRequest) -> str | None:
    """Return the address of the page that a form was sent from, if that is one of ours."""
    came_from = request.headers.get("Referer", "")
    return came_from if url_has_allowed_host_and_scheme(came_from, {request.get_host()}) else None


def refusal_page(request: HttpRequest, refusal: Refused) -> HttpResponse:
    context = {"refusal": refusal, "status": refusals.status_of(refusal)}
    page = None if _takes_json(request) else render_to_string("common/refused.html", context, request)
    return refusals.answer(request, refusal, page=page)


def too_many_attempts(request: HttpRequest) -> HttpResponse:
    """allauth's handler429."""
    return refusal_page(request, TooOften("attempts", 60))


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's handler500, which also gets what is raised inside middleware."""
    error = sys.exception()
    return _without_database(request, outages.as_refusal(error) or refusals.OUR_FAULT, error)


def _without_database(request: HttpRequest, refusal: Refused, cause: BaseException | None) -> HttpResponse:
    # The user and the messages are given, since looking them up would need the database.
    context = {"refusal": refusal, "status": refusals.status_of(refusal), "user": None, "messages": ()}
    page = None if _takes_json(request) else render_to_string("500.html", context)
    return refusals.answer(request, refusal, page=page, cause=cause)


def _takes_json(request: HttpRequest) -> bool:
    return request.path.startswith("/api/") or wants_json(request)


def use_readers_zone(respond: View) -> View:
    """site.js keeps the browser's zone in a cookie. The admin panel and the API stay in UTC."""

    def localize(request: HttpRequest) -> HttpResponse:
        name = "" if request.path.startswith(("/admin/", "/api/")) else request.COOKIES.get("zone", "")
        with timezone.override(zone_named(name)):
            return respond(request)

    return localize


class ShowRefusals(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Errors that arise before the API is reached get its form too."""
        if request.path.startswith("/api/") and "json" not in response.get("Content-Type", ""):
            if response.status_code == 404:
                return show_refusal(request, NotFound("not-found", "There is no such route."))
            if response.status_code == 405:
                message = f"This route takes {response['Allow']}."
                return JsonResponse(
                    {"code": "method", "message": message}, status=405, headers={"Allow": response["Allow"]}
                )
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, Refused):
            return show_refusal(request, exception)
        outage = outages.as_refusal(exception)
        return _without_database(request, outage, exception) if outage else None
