"""The public page that lists the organizers' actions that changed a leaderboard."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.domain.common.rate_limits import Rate
from challenge.http.limits import rate_limit
from challenge.models import AuditEvent, Sanction
from challenge.web.common import audit_events
from challenge.web.common.requests import requested_phase
from evaluation import wording

_EVENTS_PER_PAGE = 100


@require_safe
@rate_limit(Rate.ANALYSES)
def history_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    phase = requested_phase(request, challenge, task)
    page = Paginator(audit.leaderboard_history(phase), _EVENTS_PER_PAGE).get_page(request.GET.get("page"))
    events = [(event, _describe(event)) for event in page]
    return render(request, "leaderboards/history.html", {"phase": phase, "page": page, "events": events})


def _describe(event: AuditEvent) -> str:
    if not event.action.startswith("paper."):
        return audit_events.describe_for_public(event)
    if event.team is None:
        teams = wording.count(event.after["teams"], "team")
        return f"{teams} had not sent the required method paper by the reveal, and got no final rank."
    team = "a team" if event.team.sanction == Sanction.HIDDEN else f"the team {event.team.name}"
    if event.action == "paper.rejected":
        return f"The organizers rejected the method paper of {team}, which lost its final rank."
    return f"The method paper of {team} arrived, and the team got its final rank."
