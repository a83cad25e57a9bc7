"""The gate before every organizer's page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase

from challenge.domain.access import lookups

View = Callable[..., HttpResponseBase]


def for_organizers(view: View) -> View:
    """The view gets the Challenge in place of its slug."""

    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, challenge: str, **arguments: Any) -> HttpResponseBase:
        return view(request, lookups.organized(request.user, challenge), **arguments)

    return guarded
