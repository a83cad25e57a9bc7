"""A user's own page: their invitations, challenges, deadlines, quota, submissions and notifications."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import activity, agenda
from challenge.domain.common.rate_limits import Rate
from challenge.domain.forum import private_messages
from challenge.http.limits import rate_limit
from challenge.web.common.requests import current_user


@require_safe
@login_required
@rate_limit(Rate.ANALYSES)
def my_page(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    context = {
        "invitations": agenda.invitations(user),
        "participations": agenda.participations(user),
        "organized": [
            (challenge, activity.open_decisions(challenge), private_messages.count_awaiting_answer(challenge))
            for challenge in user.organized.all()
        ],
        "recent_submissions": agenda.recent_submissions(user),
        "notifications": agenda.notifications(user),
    }
    return render(request, "home/my_page.html", context)
