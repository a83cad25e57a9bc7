"""Answer visitors' requests for leaderboards from memory, compressed and with an ETag.

A visitor is a reader who sends no session, token or message. All visitors may see the same, so they can share
a response. Other readers' responses are never stored. They are not compressed either, because the length of
a compressed page can give its secrets away (the BREACH attack).

A stored response is used while the site's revision is the same and no phase has passed one of its dates.
Each web process has its own store.
"""

import gzip
import hashlib
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial, wraps
from typing import Concatenate, ParamSpec

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage
from django.core.cache import caches
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.cache import get_conditional_response, patch_cache_control, patch_vary_headers

from challenge.domain.common import phases
from challenge.infrastructure import connection_pool, revision
from challenge.infrastructure.revision import Revision

Arguments = ParamSpec("Arguments")
View = Callable[Concatenate[HttpRequest, Arguments], HttpResponseBase]

_MAX_STORED_BYTES = 1_000_000
_PERSONAL_COOKIES = {settings.SESSION_COOKIE_NAME, CookieStorage.cookie_name}
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)
# The requests for one URL take turns to render it. URLs share these locks, so that there are only a few.
_RENDERING_LOCKS = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True)
class _StoredResponse:
    """A view's response to a visitor, with what tells whether it is still true."""

    headers: dict[str, str]
    content: bytes
    compressed: bytes
    etag: str
    revision: Revision | None  # None if the view read a table that the revision does not cover.
    true_from: datetime
    true_until: datetime | None
    begun_at: float  # When its rendering began, by the monotonic clock.

    def is_true(self, current: Revision) -> bool:
        now = timezone.now()
        is_in_time = self.true_from <= now and (self.true_until is None or now < self.true_until)
        return self.revision == current and is_in_time


def cached_for_visitors(view: View[Arguments]) -> View[Arguments]:
    """Let visitors share the responses of a view that only reads.

    For a visitor, the response may depend on the URL, the time zone, the database and on whether phases have
    passed their dates, but on nothing else.
    """

    @wraps(view)
    def cached_view(
        request: HttpRequest, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> HttpResponseBase:
        render = partial(view, request, *args, **kwargs)
        if _is_from_visitor(request):
            found = _find_or_render(request, render)
            response = _respond(request, found) if isinstance(found, _StoredResponse) else found
        else:
            response = render()
            patch_cache_control(response, private=True)
        # A browser or proxy must ask again before each use.
        patch_cache_control(response, no_cache=True)
        patch_vary_headers(response, ("Cookie", "Authorization", "Accept-Encoding"))
        return response

    return cached_view


def _is_from_visitor(request: HttpRequest) -> bool:
    is_anonymous = "HTTP_AUTHORIZATION" not in request.META and _PERSONAL_COOKIES.isdisjoint(request.COOKIES)
    return is_anonymous and request.method in ("GET", "HEAD")


def _find_or_render(
    request: HttpRequest, render: Callable[[], HttpResponseBase]
) -> _StoredResponse | HttpResponseBase:
    """Return the stored response for a visitor's request, or the view's own if that cannot be shared."""
    arrived_at = time.monotonic()
    address = f"{timezone.get_current_timezone_name()} {request.build_absolute_uri()}"
    key = hashlib.sha256(address.encode()).hexdigest()
    stored, current = _load(key), revision.current()
    if stored and stored.is_true(current):
        return stored
    with connection_pool.holding(_RENDERING_LOCKS[hash(key) % len(_RENDERING_LOCKS)]):
        stored = _load(key)
        # A response that was begun after this request arrived is as fresh as its own would have been. So a
        # crowd shares one rendering even while the leaderboard changes all the time.
        if stored and (stored.begun_at > arrived_at or stored.is_true(current)):
            return stored
        rendered = _render(request, render, current)
        if isinstance(rendered, _StoredResponse) and len(rendered.content) <= _MAX_STORED_BYTES:
            caches["visitors"].set(key, rendered)
        return rendered


def _load(key: str) -> _StoredResponse | None:
    stored: _StoredResponse | None = caches["visitors"].get(key)
    return stored


def _render(
    request: HttpRequest, render: Callable[[], HttpResponseBase], current: Revision
) -> _StoredResponse | HttpResponseBase:
    begun_at, now = time.monotonic(), timezone.now()
    with revision.recording_tables() as tables:
        response = render()
    is_personal = bool(response.cookies) or request.META.get("CSRF_COOKIE_NEEDS_UPDATE")
    if response.status_code != 200 or is_personal or not isinstance(response, HttpResponse):
        return response
    return _StoredResponse(
        headers=dict(response.headers),
        content=response.content,
        compressed=gzip.compress(response.content, compresslevel=6, mtime=0),
        # The tag is weak because it stands for both the plain and the compressed bytes.
        etag=f'W/"{hashlib.sha256(response.content).hexdigest()[:32]}"',
        revision=current if tables.are_watched else None,
        true_from=now,
        true_until=phases.next_date(now),
        begun_at=begun_at,
    )


def _respond(request: HttpRequest, stored: _StoredResponse) -> HttpResponseBase:
    response = HttpResponse(stored.content, headers=stored.headers | {"ETag": stored.etag})
    if _ACCEPTS_GZIP.search(request.META.get("HTTP_ACCEPT_ENCODING", "")):
        response.content = stored.compressed
        response["Content-Encoding"] = "gzip"
    return get_conditional_response(request, etag=stored.etag, response=response) or response
