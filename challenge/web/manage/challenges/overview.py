"""The organizers' dashboard: what waits for them, what teams are doing, and the button that publishes."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import permissions
from challenge.domain.challenges import activity, checklist, setup
from challenge.domain.forum import private_messages, reading
from challenge.models import Challenge
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.manage.challenges import activity_chart


@require_safe
@for_organizers
def overview_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    items = checklist.of(challenge)
    days = activity.submissions_per_day(challenge)
    context = {
        "challenge": challenge,
        "checklist": items,
        "blocked": any(item.blocks for item in items),
        "tasks": challenge.tasks.prefetch_related("phases__protocol"),
        "may_create": permissions.may_create_challenges(request.user),
        "decisions": activity.open_decisions(challenge),
        "unanswered_messages": private_messages.count_awaiting_answer(challenge),
        "unanswered_topics": reading.unanswered(challenge).count(),
        "totals": activity.totals(challenge),
        "figure": activity_chart.figure(days) if days else None,
        "invalid_reasons": activity.commonest_invalid_reasons(challenge),
        "max_invalid_read": activity.MAX_INVALID_READ,
    }
    return render(request, "manage/challenges/overview.html", context)


@action
@for_organizers
def publish(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    setup.publish(challenge, by=current_user(request))
    return redirect("manage", challenge.slug)


@action
@for_organizers
def unpublish(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Make a published challenge a draft again."""
    setup.publish(challenge, by=current_user(request), published=False)
    return redirect("manage", challenge.slug)
