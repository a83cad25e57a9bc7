"""The home page, which shows the site's challenges as cards, with a search and filters."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import permissions
from challenge.domain.challenges import agenda, catalog
from challenge.models import User
from evaluation.pipeline import kinds

_CARDS_PER_PAGE = 24


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    everything = catalog.listings(request.user)
    search, status, kind = (request.GET.get(name, "").strip() for name in ("q", "status", "kind"))
    matching = [
        listing
        for listing in everything
        if listing.mentions(search) and status in ("", listing.status) and kind in ("", *listing.kinds)
    ]
    used_kinds = {name for listing in everything for name in listing.kinds}
    used_statuses = {listing.status for listing in everything} | {status}
    context = {
        "has_challenges": bool(everything),
        "page": Paginator(matching, _CARDS_PER_PAGE).get_page(request.GET.get("page")),
        "search": search,
        "status": status,
        "kind": kind,
        "statuses": [each for each in catalog.Status if each in used_statuses],
        "kind_titles": dict(
            sorted(((name, _title_of(name)) for name in used_kinds), key=lambda pair: pair[1])
        ),
        "may_create": permissions.may_create_challenges(request.user),
        "invitations": agenda.invitations(request.user) if isinstance(request.user, User) else [],
    }
    return render(request, "home/challenge_list.html", context)


def _title_of(kind: str) -> str:
    verifier = kinds.load_if_installed(kind)
    return verifier.title if verifier else kind
