"""Stands before every view, so that no page has to remember the second factor."""

import logging
from typing import Any

from allauth.mfa import signals
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin
from requests import RequestException

from challenge.domain.errors import Forbidden, NotReady
from challenge.domain.participants import second_factor
from challenge.models import User
from challenge.web.common.middleware import show_refusal
from challenge.web.common.requests import route_of, wants_json

_PASSED = "passed_totp"  # In the session: the id of the TOTP that it has shown a code for.
_OPENID = {"openid_connect_login", "openid_connect_callback"}
_CONFIGURED = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
_OPEN_BEFORE_SET_UP = {"mfa_activate_totp", "account_reauthenticate", "account_logout", "healthz", *_OPENID}


@receiver([signals.authenticator_used, signals.authenticator_added, signals.authenticator_removed])
def _note_passed(request: HttpRequest, user: User, **_: Any) -> None:
    if request.session.get(_PASSED) != (current := second_factor.totp_id(user)):
        request.session.cycle_key()  # A copy of the old cookie has shown no code.
        request.session[_PASSED] = current


class Gate(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        user = request.user
        if not isinstance(user, User):
            return None
        if request.session.get(_PASSED) != second_factor.totp_id(user):
            return _end_session(request)
        try:
            if route_of(request) not in _OPEN_BEFORE_SET_UP:
                second_factor.require_set_up(user)
        except Forbidden as refusal:
            return show_refusal(request, refusal) if _from_script(request) else _lead(request)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        """allauth does not catch a provider's configuration that is out of reach or incomplete."""
        incomplete = isinstance(exception, KeyError) and any(key in _CONFIGURED for key in exception.args)
        if not ((incomplete or isinstance(exception, RequestException)) and route_of(request) in _OPENID):
            return None
        fault = "names no" if incomplete else "does not answer:"
        logging.getLogger(__name__).warning("MEDALIST_OIDC_URL %s %s", fault, exception)
        message = "Your institution's login cannot be reached. Try again later, or tell this site's admin."
        return show_refusal(request, NotReady("provider-unreachable", message))


def _from_script(request: HttpRequest) -> bool:
    """A page's script would follow a redirect, and take the page that it finds for its answer."""
    return request.path.startswith("/api/") or wants_json(request) or "HX-Request" in request.headers


def _lead(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        messages.error(request, "That was not done. Set up two-factor authentication, then do it again.")
    return redirect("mfa_activate_totp")


def _end_session(request: HttpRequest) -> HttpResponse:
    """TOTP was set up, turned off or reset elsewhere since this session began."""
    logout(request)
    refusal = Forbidden("not-logged-in", "Your two-factor authentication has changed. Log in again.")
    if _from_script(request):
        return show_refusal(request, refusal)
    messages.warning(request, refusal.message)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
