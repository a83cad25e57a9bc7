"""The page on which organizers post and delete announcements."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import setup
from challenge.domain.common import audiences
from challenge.domain.forum import posting
from challenge.domain.jobs import mail
from challenge.http.limits import Body, size_limit
from challenge.models import Announcement, Challenge
from challenge.web.common.actions import action, posted_object
from challenge.web.common.requests import current_user
from challenge.web.forum.forms import AnnouncementForm
from challenge.web.manage.access import for_organizers
from challenge.web.markdown import fields as markdown_fields


@require_safe
@for_organizers
def announcements_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _render_page(request, challenge, AnnouncementForm())


@action
@for_organizers
@size_limit(Body.LONG_TEXT)
def announce(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Post an announcement on the challenge's page, and email it to the participants."""
    form = AnnouncementForm(request.POST)
    if form.is_valid():
        with form.showing_refusal():
            posting.announce(challenge, **form.cleaned_data, by=current_user(request))
            markdown_fields.warn_of_problems(request, form, challenge)
            return redirect("manage-announcements", challenge.slug)
    return _render_page(request, challenge, form)


@action
@for_organizers
def delete(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    announcement = posted_object(request, Announcement.objects.filter(challenge=challenge))
    setup.delete(announcement, by=current_user(request))
    return redirect("manage-announcements", challenge.slug)


def _render_page(request: HttpRequest, challenge: Challenge, form: AnnouncementForm) -> HttpResponse:
    markdown_fields.mark(form)
    context = {
        "challenge": challenge,
        "form": form,
        "reach": mail.reach(audiences.participants(challenge)),
        "announcements": Announcement.objects.filter(challenge=challenge),
    }
    return render(request, "forum/announcements.html", context)
