"""Limits on requests, the reader's time zone, and refusals as pages."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from challenge.domain import files
from challenge.domain.refusals import Forbidden, NotFound, Refused
from challenge.web.requests import wants_json, zone_named

_FORM_BYTES = 10**6  # What a request may hold besides its file.
_SILENCE_SECONDS = 120

View = Callable[[HttpRequest], HttpResponse]


def show_refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    if request.path.startswith("/api/") or wants_json(request):
        return JsonResponse({"code": refusal.code, "message": refusal.message}, status=refusal.status)
    came_from = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(came_from, {request.get_host()})
    if request.method == "POST" and ours and hasattr(request, "_messages"):
        messages.error(request, refusal.message)
        return redirect(came_from)
    return render(request, "refused.html", {"refusal": refusal}, status=refusal.status)


def limit_request_size(respond: View) -> View:
    """Refuse by the declared length, before the CSRF check reads the body to disk."""

    def guard(request: HttpRequest) -> HttpResponse:
        if connection := request.META.get("gunicorn.socket"):
            connection.settimeout(_SILENCE_SECONDS)  # Or a dead connection would hold its thread for good.
        declared = request.META.get("CONTENT_LENGTH", "")
        excess = int(declared) - _FORM_BYTES if declared.isdecimal() else 0
        try:
            files.require_size(excess)
            # The API reads a body only after it has checked the token.
            if excess > 0 and not request.path.startswith("/api/") and not request.user.is_authenticated:
                raise Forbidden("not-logged-in", "Log in again, then repeat the upload.")
        except Refused as refusal:
            return show_refusal(request, refusal)
        return respond(request)

    return guard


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
        return show_refusal(request, exception) if isinstance(exception, Refused) else None
