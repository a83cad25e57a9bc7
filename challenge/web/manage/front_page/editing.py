"""The pages on which organizers set a challenge's banner, and edit its people, sponsors and prizes."""

import copy
from dataclasses import dataclass
from typing import cast

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from challenge.domain.challenges import front_page_lists, pictures
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound, Refused
from challenge.http.limits import Body, is_post, rate_limit, size_limit
from challenge.models import Challenge, Person, Prize, Sponsor
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.manage.front_page import forms


@dataclass(frozen=True)
class _List:
    """One of the front page's lists, with the words and the form for editing it."""

    slug: str
    title: str
    noun: str
    explanation: str
    model: type[Person | Sponsor | Prize]
    form: type[forms.ListItemForm]


_LISTS = (
    _List(
        slug="people",
        title="Organizers",
        noun="person",
        explanation=(
            "The people whom the front page names. They need no account, and get no rights by being listed "
            "here. Rights are given under People."
        ),
        model=Person,
        form=forms.PersonForm,
    ),
    _List(
        slug="prizes",
        title="Prizes",
        noun="prize",
        explanation="The first prize is also shown at the top of the page, if its award is short.",
        model=Prize,
        form=forms.PrizeForm,
    ),
    _List(
        slug="sponsors",
        title="Sponsors",
        noun="sponsor",
        explanation="Logos are shown on white, also in dark mode.",
        model=Sponsor,
        form=forms.SponsorForm,
    ),
)


@require_safe
@for_organizers
def front_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _render_page(request, challenge, forms.BannerForm(None, None, challenge=challenge))


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
@size_limit(Body.PICTURE)
def save_banner(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    form = forms.BannerForm(request.POST, request.FILES, challenge=challenge)
    user = current_user(request)
    if form.is_valid():
        with refusal_as_error_of(form):
            upload = form.cleaned_data["file"]
            stored = pictures.store(upload) if upload else None
            with transaction.atomic():
                banner = pictures.add(challenge, stored, by=user) if stored else form.cleaned_data["picture"]
                pictures.set_banner(challenge, banner, by=user)
            messages.success(
                request, "The banner was saved." if banner else "The challenge has no banner now."
            )
            return redirect("manage-front-page", challenge.slug)
    return _render_page(request, challenge, form)


@for_organizers
@rate_limit(Rate.IMPORTS, when=is_post)
@size_limit(Body.PICTURE)
def edit_item(
    request: HttpRequest, challenge: Challenge, list_name: str, item: int | None = None
) -> HttpResponse:
    """Edit a person, sponsor or prize, or add one if the URL names none."""
    listed = _list_named(list_name)
    found = listed.model(challenge=challenge) if item is None else _find(challenge, listed, item)
    data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = listed.form(
        data, files, instance=copy.copy(found)
    )  # Validating a model form changes its instance.
    user = current_user(request)
    if form.is_valid():
        with refusal_as_error_of(form):
            upload = form.cleaned_data.get("file")
            stored = pictures.store(upload) if upload else None
            with transaction.atomic():
                new_picture = {"picture": pictures.add(challenge, stored, by=user)} if stored else {}
                front_page_lists.save(copy.copy(found), form.values() | new_picture, by=user)
            messages.success(request, "Saved.")
            return _back_to(challenge, listed)
    context = {"challenge": challenge, "form": form, "list": listed, "item": found}
    return render(request, "manage/front_page/list_item.html", context)


@action
@for_organizers
@size_limit(Body.PICTURE)  # Its button is in the item's form, in which a file may have been chosen.
def remove_item(request: HttpRequest, challenge: Challenge, list_name: str, item: int) -> HttpResponse:
    listed = _list_named(list_name)
    found = _find(challenge, listed, item)
    front_page_lists.remove(found, by=current_user(request))
    messages.success(request, f"{found} was removed.")
    return _back_to(challenge, listed)


@action
@for_organizers
def move_item(request: HttpRequest, challenge: Challenge, list_name: str, item: int) -> HttpResponse:
    listed = _list_named(list_name)
    found = _find(challenge, listed, item)
    try:
        place = int(request.POST.get("place", ""))
    except ValueError:
        raise Refused("invalid", "Give the new place in the list as a whole number.") from None
    front_page_lists.move(found, place, by=current_user(request))
    return _back_to(challenge, listed)


def _list_named(slug: str) -> _List:
    for listed in _LISTS:
        if listed.slug == slug:
            return listed
    raise NotFound("not-found", "The front page has no such list.")


def _find(challenge: Challenge, listed: _List, item: int) -> Person | Sponsor | Prize:
    return cast(Person | Sponsor | Prize, get_object_or_404(listed.model, challenge=challenge, pk=item))


def _back_to(challenge: Challenge, listed: _List) -> HttpResponse:
    return redirect(f"{reverse('manage-front-page', args=[challenge.slug])}#{listed.slug}")


def _render_page(request: HttpRequest, challenge: Challenge, form: forms.BannerForm) -> HttpResponse:
    lists = [(listed, listed.model.objects.filter(challenge=challenge)) for listed in _LISTS]
    context = {"challenge": challenge, "form": form, "lists": lists}
    return render(request, "manage/front_page/front_page.html", context)
