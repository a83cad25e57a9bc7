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
from challenge.http import refusals
from challenge.http.requests import is_for_api
from challenge.http.view_marks import View, ViewMark
from challenge.web.common.refusals import WAS_REFUSED

_IN_PROGRESS = "in progress"  # Once the form is applied, the cache has the URL that it led to instead.
_IN_PROGRESS_SECONDS = 600
_REMEMBERED_SECONDS = 24 * 3_600
_WAIT_SECONDS = 5
# Keys of `request.META`.
_CLAIM = "medalist.form_claim"
_APPLIED = "medalist.form_applied"
_IS_REPEATABLE = ViewMark("repeatable", False)


def repeatable(view: View) -> View:
    """Mark a view whose form is applied each time it is sent, even if it repeats the last one exactly."""
    return _IS_REPEATABLE.decorator(True)(view)


def mark_applied(request: HttpRequest) -> None:
    """Record that a posted form took effect, so that it is not applied again if the browser resends it.

    Only a view that answers with a page instead of a redirect needs to call this.
    """
    request.META[_APPLIED] = True


class ApplyFormsOnce(MiddlewareMixin):
    """Middleware that ignores a form that is sent twice, as by a double click, and
    repeats the first outcome.
    """

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        if request.method != "POST" or is_for_api(request) or _IS_REPEATABLE.of_request(request):
            return None
        if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return None  # A script sent it with the cookie's own token, which is the same for every page.
        key = _cache_key(request)
        give_up_at = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < give_up_at:
            # A full database stores no claim. The form must then pass, because it may free some space.
            if cache.add(key, _IN_PROGRESS, _IN_PROGRESS_SECONDS) or (state := cache.get(key)) is None:
                request.META[_CLAIM] = key, request.user.pk
                return None
            if state != _IN_PROGRESS:
                messages.info(request, "You had already sent this form, so it was not applied a second time.")
                return redirect(state)
            time.sleep(0.1)
        message = "You have already sent this form, and it is still being applied. Look again in a moment."
        return refusals.as_page_or_json(request, Conflict("in-progress", message))

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if _CLAIM not in request.META:
            return response
        key, user = request.META[_CLAIM]
        location = request.get_full_path() if request.META.get(_APPLIED) else response.get("Location")
        with suppress(Error):  # The database may be what failed, and the response then says so.
            # After a double click, a browser drops the first response. So a login must be repeated, to set
            # its cookie.
            if location and not request.META.get(WAS_REFUSED) and request.user.pk == user:
                _remember(request, key, location)
            else:
                cache.delete(key)
        return response


def _remember(request: HttpRequest, key: str, location: str) -> None:
    """Remember where a posted form redirected to, so that a double click does not apply the form twice.

    The earlier form from the same page is forgotten.

    Choosing A, then B, then A again is not a double click, so only the last form counts.
    """
    page = "form-page:" + hashlib.sha256(request.POST["csrfmiddlewaretoken"].encode()).hexdigest()
    if (earlier := cache.get(page)) not in (None, key):
        cache.delete(earlier)
    cache.set_many({page: key, key: location}, _REMEMBERED_SECONDS)


def _cache_key(request: HttpRequest) -> str:
    """Compute the cache key of a posted form from its user, URL, values and files.

    The digest is keyed with the site's secret, because a form may contain a password.
    """
    files = []
    for name, uploaded in request.FILES.lists():
        for file in uploaded:
            digest = hashlib.sha256()
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
            files.append([name, file.name, digest.hexdigest()])
    form = json.dumps([request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files])
    return "form:" + salted_hmac("medalist.repeated-forms", form, algorithm="sha256").hexdigest()
