"""Lead users back to a form that they submitted after their session or CSRF token had expired."""

from urllib.parse import parse_qs, urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, resolve_url
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.errors import Forbidden
from challenge.http import refusals
from challenge.http.requests import is_for_api, is_from_upload_script
from challenge.web.common.actions import page_above
from challenge.web.common.refusals import referring_page, show_refusal


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Explain a failed CSRF check in plain words, in place of Django's own page.

    The usual cause is a login in another tab, which makes the token of every open page invalid.
    """
    message = (
        "Your form was not applied, because its page was from before you last logged in, or your browser "
        "sent no cookies. Reload the page, and send the form again."
    )
    return show_refusal(request, Forbidden("stale-page", message))


class ExpiredForms(MiddlewareMixin):
    """Middleware that brings users back to a form's page if their session ended before they sent the form.

    It also redirects a GET on a URL that only accepts forms to the page above that URL.
    """

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if request.method == "POST" and _asks_for_login(request, response):
            if is_from_upload_script(request):
                refusal = Forbidden("not-logged-in", "Your session has ended. Log in again.")
                return refusals.as_page_or_json(request, refusal)
            message = "Your session had ended, so your form was not applied. Log in, then send it again."
            messages.warning(request, message, extra_tags="unsent")
            return redirect_to_login(referring_page(request) or request.get_full_path())
        if request.method == "GET" and response.status_code == 405 and not is_for_api(request):
            page = page_above(request.path)
            return redirect(f"{page}?{request.GET.urlencode()}" if request.GET else page)
        return response


def _asks_for_login(request: HttpRequest, response: HttpResponse) -> bool:
    """Return whether a response is `login_required`'s redirect to the login page, with `next` set to the
    request's URL.

    Other redirects to the login page, such as after a password reset, do not count.
    """
    target = urlsplit(response.get("Location", ""))
    login_pages = (resolve_url(settings.LOGIN_URL), reverse("admin:login"))
    returns_here = parse_qs(target.query).get("next") == [request.get_full_path()]
    return target.path in login_pages and returns_here
