"""Lead someone back to their form when it was sent from a page that is older than their session."""

from urllib.parse import parse_qs, urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, resolve_url
from django.urls import is_valid_path, reverse
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.errors import Forbidden
from challenge.web.common.middleware import form_page, refusal_page, show_refusal
from challenge.web.common.requests import wants_json


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer in place of Django's page. Logging in, as in another tab, makes every open page's token old."""
    message = (
        "That was not done, since the page was from before you last logged in, or your browser sent no "
        "cookies. Send the form again from a fresh page."
    )
    return show_refusal(request, Forbidden("stale-page", message))


class LapsedForms(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if request.method == "POST" and _asks_for_login(request, response):
            if wants_json(request):
                return refusal_page(request, Forbidden("not-logged-in", "Your session has ended."))
            message = "Your session had ended, so that was not done. Log in, then send the form again."
            messages.warning(request, message, extra_tags="unsent")
            return redirect_to_login(form_page(request) or request.get_full_path())
        if request.method == "GET" and response.status_code == 405 and not request.path.startswith("/api/"):
            return redirect(_page_above(request))
        return response


def _asks_for_login(request: HttpRequest, response: HttpResponse) -> bool:
    """Tell the answer of `login_required` from that of a form, such as a password reset, that leads there."""
    target = urlsplit(response.get("Location", ""))
    logins = (resolve_url(settings.LOGIN_URL), reverse("admin:login"))
    returns_here = parse_qs(target.query).get("next") == [request.get_full_path()]
    return target.path in logins and returns_here


def _page_above(request: HttpRequest) -> str:
    """Find the nearest page above an address that only takes forms, such as a task's above its `upload/`."""
    path = request.path
    while path != "/":
        path = path.rstrip("/").rpartition("/")[0] + "/"
        if is_valid_path(path):
            break
    return f"{path}?{request.GET.urlencode()}" if request.GET else path
