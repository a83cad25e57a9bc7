"""The organizers' overview of a challenge, with its checklist and the button that publishes it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import permissions
from challenge.domain.challenges import checklist, setup
from challenge.domain.submissions import moderation
from challenge.models import Challenge
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers


@require_safe
@for_organizers
def overview_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    items = checklist.of(challenge)
    context = {
        "challenge": challenge,
        "checklist": items,
        "blocked": any(item.blocks for item in items),
        "tasks": challenge.tasks.prefetch_related("phases__protocol"),
        "may_create": permissions.may_create_challenges(request.user),
        "flagged": moderation.awaiting_decision(challenge).count(),
        "applicants": challenge.registrations.filter(status="pending").count(),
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
