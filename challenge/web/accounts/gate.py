"""Enforce two-factor authentication before every view, so that no view has to check it."""

from allauth.mfa import signals
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.errors import Forbidden
from challenge.domain.participants import second_factor
from challenge.http.requests import expects_json, route_name
from challenge.http.view_marks import View, ViewMark
from challenge.models import User
from challenge.web.common.refusals import show_refusal

_PASSED_TOTP = "passed_totp"  # A key of the session: the id of the authenticator whose code was entered.
_IS_OPEN = ViewMark("open_without_second_factor", False)
# These views belong to allauth, so they cannot carry the mark.
_OPEN_ALLAUTH_ROUTES = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}


def open_without_second_factor(view: View) -> View:
    """Mark a view as open to users who must set up two-factor authentication and have not done so yet."""
    return _IS_OPEN.decorator(True)(view)


@receiver([signals.authenticator_used, signals.authenticator_added, signals.authenticator_removed])
def _record_passed_totp(request: HttpRequest, user: User, **_: object) -> None:
    current = second_factor.totp_id(user)
    if request.session.get(_PASSED_TOTP) != current:
        request.session.cycle_key()  # Someone with a copy of the old cookie has entered no code.
        request.session[_PASSED_TOTP] = current


class Gate(MiddlewareMixin):
    """Middleware that stops users who have not passed their second factor, or must still set one up."""

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        user = request.user
        if not isinstance(user, User):
            return None
        if request.session.get(_PASSED_TOTP) != second_factor.totp_id(user):
            return _end_session(request)
        if _IS_OPEN.of_request(request) or route_name(request) in _OPEN_ALLAUTH_ROUTES:
            return None
        try:
            second_factor.require_set_up(user)
        except Forbidden as refusal:
            return show_refusal(request, refusal) if _is_from_script(request) else _redirect_to_setup(request)
        return None


def _is_from_script(request: HttpRequest) -> bool:
    """Return whether a request came from an API client or JavaScript, which should get an error instead of a
    redirect.
    """
    return expects_json(request) or "HX-Request" in request.headers


def _redirect_to_setup(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        message = "Your form was not applied. Set up two-factor authentication, then send it again."
        messages.error(request, message)
    return redirect("mfa_activate_totp")


def _end_session(request: HttpRequest) -> HttpResponse:
    """Log out a user whose second factor was set up, turned off or reset in another session."""
    logout(request)
    refusal = Forbidden("not-logged-in", "Your two-factor authentication has changed. Log in again.")
    if _is_from_script(request):
        return show_refusal(request, refusal)
    messages.warning(request, refusal.message)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
