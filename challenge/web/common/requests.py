"""Read from a request what many views need: the user, the phase, the leaderboard and the time zone."""

from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from challenge.domain.access import lookups, visibility
from challenge.domain.participants import teams
from challenge.domain.participants.paperwork import reminders
from challenge.models import Challenge, Phase, User

Context = dict[str, object]  # A template's variables.


def current_user(request: HttpRequest) -> User:
    """Return the logged-in user. Call this only in a view that requires a login."""
    assert isinstance(request.user, User)
    return request.user


def requested_phase(request: HttpRequest, challenge: str, task: str) -> Phase:
    """Return the phase that `?phase=` names, or else the task's current phase."""
    return lookups.phase(lookups.task(request.user, challenge, task), request.GET.get("phase"))


def requested_leaderboard(request: HttpRequest, phase: Phase) -> visibility.Leaderboard:
    """Return the phase's leaderboard that the URL's query asks for.

    `split` selects the public or private cases, `by` the metric to rank by, and `only` a subgroup of the
    cases.
    """
    query = request.GET
    return visibility.leaderboard_for(
        request.user, phase, split=query.get("split"), by=query.get("by"), only=query.get("only")
    )


def challenge_context(request: HttpRequest, challenge: Challenge) -> Context:
    """Return the template variables that the tabs above a challenge's pages need."""
    return {
        "challenge": challenge,
        "organizes": visibility.organizes(request.user, challenge),
        "team": teams.team_of(request.user, challenge),
        # Some pages have no tabs, and so need none of these queries.
        "reminders": SimpleLazyObject(lambda: reminders.for_reader(request.user, challenge)),
        "shows_reminders": True,
    }


def zone_or_utc(name: str) -> ZoneInfo:
    """Return the time zone with this name, or UTC if there is no such zone."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return ZoneInfo("UTC")
