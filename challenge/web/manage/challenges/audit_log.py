"""The page on which organizers search a challenge's audit log."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.models import Challenge
from challenge.web.common import audit_events
from challenge.web.manage.access import for_organizers

_EVENTS_PER_PAGE = 100


@require_safe
@for_organizers
def audit_log_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    events = audit.search(challenge, request.GET.get("q", ""))
    page = Paginator(events, _EVENTS_PER_PAGE).get_page(request.GET.get("page"))
    rows = [
        {
            "event": event,
            "subject": audit_events.subject(event),
            "reason": audit_events.reason(event),
            "changes": audit_events.changes(event),
        }
        for event in page
    ]
    context = {"challenge": challenge, "page": page, "rows": rows}
    return render(request, "manage/challenges/audit_log.html", context)
