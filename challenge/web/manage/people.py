"""The organizers' People page, with registrations, invitations, organizers and the list of teams."""

from django import forms
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import setup
from challenge.domain.common.rate_limits import Rate
from challenge.domain.participants import invitations, registration
from challenge.domain.participants.paperwork import answers, exports
from challenge.http.limits import rate_limit
from challenge.models import Challenge, Invitation, Registration
from challenge.web.common import invitation_forms
from challenge.web.common.actions import action, posted_object, refusal_as_error_of
from challenge.web.common.invitation_forms import InvitationForm
from challenge.web.common.requests import current_user
from challenge.web.common.spreadsheets import csv_download
from challenge.web.manage.access import for_organizers

_TEAMS_PER_PAGE = 100


class AddOrganizerForm(forms.Form):
    username = forms.CharField(max_length=150)


@require_safe
@for_organizers
def people_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _render_page(request, challenge)


@require_safe
@for_organizers
@rate_limit(Rate.EXPORTS)
def people_csv(request: HttpRequest, challenge: Challenge) -> StreamingHttpResponse:
    return csv_download(f"{challenge.slug}-people", exports.people(challenge, by=current_user(request)))


@action
@for_organizers
def approve(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Approve a person's registration for the challenge."""
    applicant = posted_object(request, challenge.registrations.all())
    registration.decide(applicant, approve=True, by=current_user(request))
    return redirect("manage-people", challenge.slug)


@action
@for_organizers
def decline(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Decline a person's registration for the challenge."""
    applicant = posted_object(request, challenge.registrations.all())
    registration.decide(applicant, approve=False, by=current_user(request))
    return redirect("manage-people", challenge.slug)


@action
@for_organizers
def invite(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Invite a person to the challenge, so that their registration needs no approval."""
    form = InvitationForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            invitation_forms.send(request, form, challenge)
            return redirect("manage-people", challenge.slug)
    return _render_page(request, challenge, invitation_form=form)


@action
@for_organizers
def withdraw_invitation(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    invitations.withdraw(posted_object(request, _open_invitations(challenge)), by=current_user(request))
    return redirect("manage-people", challenge.slug)


@action
@for_organizers
def add_organizer(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    form = AddOrganizerForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            setup.add_organizer(challenge, form.cleaned_data["username"], by=current_user(request))
            return redirect("manage-people", challenge.slug)
    return _render_page(request, challenge, organizer_form=form)


@action
@for_organizers
def remove_organizer(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    user = current_user(request)
    organizer = posted_object(request, challenge.organizers.all())
    setup.remove_organizer(challenge, organizer, by=user)
    return redirect("home") if organizer == user else redirect("manage-people", challenge.slug)


def _open_invitations(challenge: Challenge) -> QuerySet[Invitation]:
    return challenge.invitations.filter(team=None, withdrawn=False)


def _render_page(request: HttpRequest, challenge: Challenge, **refused_forms: forms.BaseForm) -> HttpResponse:
    applicants = challenge.registrations.exclude(status=Registration.Status.APPROVED)
    teams = challenge.teams.order_by("name").prefetch_related("memberships__user")
    context = {
        "challenge": challenge,
        "applicants": answers.with_answers(applicants),
        "without_team": answers.with_answers(registration.without_team(challenge)),
        "invitations": invitation_forms.with_links(request, _open_invitations(challenge)),
        "teams": Paginator(teams, _TEAMS_PER_PAGE).get_page(request.GET.get("page")),
        "invitation_form": InvitationForm(),
        "organizer_form": AddOrganizerForm(),
        **refused_forms,
    }
    return render(request, "manage/people.html", context)
