"""The page on which organizers upload and delete a challenge's pictures."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import picture_uses, pictures
from challenge.domain.common.rate_limits import Rate
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge
from challenge.web.common.actions import action, posted_object, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.manage.front_page.forms import PictureForm


@require_safe
@for_organizers
def pictures_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _render_page(request, challenge, PictureForm())


@action
@for_organizers
@rate_limit(Rate.IMPORTS)
@size_limit(Body.PICTURE)
def upload(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    form = PictureForm(request.POST, request.FILES)
    if form.is_valid():
        with refusal_as_error_of(form):
            stored = pictures.store(form.cleaned_data["file"])
            replace = form.cleaned_data["replace"]
            picture = pictures.add(challenge, stored, by=current_user(request), replace=replace)
            messages.success(request, f"The picture was saved as {picture.name}.")
            return redirect("manage-pictures", challenge.slug)
    return _render_page(request, challenge, form)


@action
@for_organizers
def remove(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    picture = posted_object(request, challenge.pictures.all())
    pictures.remove(picture, by=current_user(request))
    messages.success(request, f"{picture.name} was deleted.")
    return redirect("manage-pictures", challenge.slug)


def _render_page(request: HttpRequest, challenge: Challenge, form: PictureForm) -> HttpResponse:
    uses = picture_uses.by_name(challenge)
    listed = [(picture, uses.pop(picture.name, [])) for picture in challenge.pictures.select_related("file")]
    context = {"challenge": challenge, "form": form, "pictures": listed, "missing": sorted(uses.items())}
    return render(request, "manage/front_page/pictures.html", context)
