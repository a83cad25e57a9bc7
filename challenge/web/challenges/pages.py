"""The text pages that organizers write."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.web.common.requests import challenge_context


@require_safe
def markdown_page(request: HttpRequest, challenge: str, page: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    context = challenge_context(request, found) | {"page": lookups.page(found, page)}
    return render(request, "challenges/page.html", context)
