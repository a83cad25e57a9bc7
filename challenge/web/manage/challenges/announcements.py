"""The page on which organizers post and delete announcements."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import setup
from challenge.domain.jobs import mail
from challenge.domain.submissions import moderation
from challenge.models import Announcement, Challenge
from challenge.web.common.actions import action, posted_object, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.markdown import fields as markdown_fields


class AnnouncementForm(forms.ModelForm[Announcement]):
    class Meta:
        model = Announcement
        fields = ["title", "text"]


@require_safe
@for_organizers
def announcements_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _render_page(request, challenge, AnnouncementForm())


@action
@for_organizers
def announce(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Post an announcement on the challenge's page, and email it to the participants."""
    form = AnnouncementForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            moderation.announce(challenge, **form.cleaned_data, by=current_user(request))
            markdown_fields.warn_of_problems(request, form, challenge)
            return redirect("manage-announcements", challenge.slug)
    return _render_page(request, challenge, form)


@action
@for_organizers
def delete(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    setup.delete(posted_object(request, challenge.announcements.all()), by=current_user(request))
    return redirect("manage-announcements", challenge.slug)


def _render_page(request: HttpRequest, challenge: Challenge, form: AnnouncementForm) -> HttpResponse:
    markdown_fields.mark(form)
    context = {"challenge": challenge, "form": form, "reach": mail.reach(moderation.participants(challenge))}
    return render(request, "manage/challenges/announcements.html", context)
