"""The forms with which organizers pin topics, and hide and restore posts."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from challenge.domain.forum import moderating, reading
from challenge.models import Challenge
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.forum.forms import HideForm, render_form
from challenge.web.forum.lookups import post_in
from challenge.web.manage.access import for_organizers


@action
@for_organizers
def pin(request: HttpRequest, challenge: Challenge, topic: int, pinned: bool) -> HttpResponse:
    found = reading.topic(reading.access_of(request.user, challenge), topic)
    moderating.pin(found, pinned=pinned, by=current_user(request))
    return redirect(found)


@require_http_methods(["GET", "HEAD", "POST"])
@for_organizers
def hide(request: HttpRequest, challenge: Challenge, topic: int, reply: int | None = None) -> HttpResponse:
    post = post_in(reading.access_of(request.user, challenge), topic, reply)
    form = HideForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form.showing_refusal():
            moderating.hide(post, **form.cleaned_data, by=current_user(request))
            return redirect(post)
    return render_form(request, challenge, "forum/hide.html", form, {"post": post, "is_topic": reply is None})


@action
@for_organizers
def restore(request: HttpRequest, challenge: Challenge, topic: int, reply: int | None = None) -> HttpResponse:
    post = post_in(reading.access_of(request.user, challenge), topic, reply)
    moderating.restore(post, by=current_user(request))
    return redirect(post)
