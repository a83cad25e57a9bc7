"""Decorators that restrict a view to the organizers of the challenge in its URL."""

from collections.abc import Callable
from functools import wraps

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from challenge.domain.access import lookups
from challenge.models import Challenge, Phase

View = Callable[..., HttpResponseBase]


def for_organizers(view: View) -> View:
    """Restrict a view to a challenge's organizers and admins, and pass it the Challenge, not its slug."""

    @login_required
    @wraps(view)
    def restricted(request: HttpRequest, challenge: str, **arguments: object) -> HttpResponseBase:
        return view(request, lookups.organized(request.user, challenge), **arguments)

    return restricted


def for_organizers_of_phase(view: View) -> View:
    """Restrict a view to a challenge's organizers and admins, and pass it the Phase that the URL names."""

    @for_organizers
    @wraps(view)
    def with_phase(
        request: HttpRequest, challenge: Challenge, phase: int, **arguments: object
    ) -> HttpResponseBase:
        return view(request, get_object_or_404(Phase, task__challenge=challenge, pk=phase), **arguments)

    return with_phase
