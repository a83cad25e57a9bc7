"""The home page, which lists the site's challenges."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import permissions, visibility


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    challenges = visibility.challenges(request.user).prefetch_related("tasks")
    context = {"challenges": challenges, "may_create": permissions.may_create_challenges(request.user)}
    return render(request, "home/challenge_list.html", context)
