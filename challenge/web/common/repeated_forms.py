"""Apply a form only once, however often a double click or a reload sends it.

Django masks the CSRF token anew for each page. Two requests with the same token and the same values are
therefore the same form, sent twice from one page. No form needs a field of its own for this.
"""

import hashlib
import json
import time
from contextlib import suppress

from django.contrib import messages
from django.core.cache import cache
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from challenge.domain.errors import Conflict
from challenge.web.common.middleware import WAS_REFUSED, refusal_page
from challenge.web.common.requests import route_of

_IN_PROGRESS = "in progress"  # Once the form is applied, the cache has the address that it led to.
_IN_PROGRESS_SECONDS, _REMEMBERED_SECONDS = 600, 24 * 3_600
_WAIT_SECONDS = 5
_CLAIM, _APPLIED = "medalist.form_claim", "medalist.form_applied"
# To send a submission's file again is an act of its own, which makes it the team's latest and costs nothing.
_REPEATABLE_ROUTES = {"upload"}


def mark_applied(request: HttpRequest) -> None:
    """Say that a view has applied its form, although it answers with a page instead of a redirect."""
    request.META[_APPLIED] = True


class ApplyFormsOnce(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        route = route_of(request)
        if request.method != "POST" or route.startswith("api:") or route in _REPEATABLE_ROUTES:
            return None
        if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return None  # A script sent it with the cookie's own token, which is the same for every page.
        key, give_up_at = _key(request), time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < give_up_at:
            # A database that is full stores no claim. The form must then pass, since it may free some room.
            if cache.add(key, _IN_PROGRESS, _IN_PROGRESS_SECONDS) or (state := cache.get(key)) is None:
                request.META[_CLAIM] = key, request.user.pk
                return None
            if state != _IN_PROGRESS:
                messages.info(request, "You had already sent this form, so it was not applied a second time.")
                return redirect(state)
            time.sleep(0.1)
        message = "You have already sent this form, and it is still being applied. Look again in a moment."
        return refusal_page(request, Conflict("in-progress", message))

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if _CLAIM not in request.META:
            return response
        key, user = request.META[_CLAIM]
        location = request.get_full_path() if request.META.get(_APPLIED) else response.get("Location")
        with suppress(Error):  # The database may be what failed, and the response then says so.
            # After a double click, a browser drops the first answer. A login must run again, for its cookie.
            if location and not request.META.get(WAS_REFUSED) and request.user.pk == user:
                _remember(request, key, location)
            else:
                cache.delete(key)
        return response


def _remember(request: HttpRequest, key: str, location: str) -> None:
    """Remember only a page's last form. To choose A, then B, then A again is no double click."""
    page = "form-page:" + hashlib.sha256(request.POST["csrfmiddlewaretoken"].encode()).hexdigest()
    if (earlier := cache.get(page)) not in (None, key):
        cache.delete(earlier)
    cache.set_many({page: key, key: location}, _REMEMBERED_SECONDS)


def _key(request: HttpRequest) -> str:
    """Keyed by the site's secret, since a form may have a password."""
    files = []
    for name, sent in request.FILES.lists():
        for file in sent:
            digest = hashlib.sha256()
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
            files.append([name, file.name, digest.hexdigest()])
    form = json.dumps([request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files])
    return "form:" + salted_hmac("medalist.repeated-forms", form, algorithm="sha256").hexdigest()
