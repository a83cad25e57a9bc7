"""The organizers' page about one team, where they moderate it and remove members."""

from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.participants import membership, prizes
from challenge.domain.participants.paperwork import answers
from challenge.domain.submissions import moderation
from challenge.models import Challenge, Team, User
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.forms import ReasonForm, reason_field
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.submissions.forms import DecisionForm

_SUBMISSIONS_PER_PAGE = 100


class RemoveMemberForm(forms.Form):
    member = forms.ModelChoiceField(User.objects.none())
    reason = reason_field("Why you are removing this member. The reason is sent to the team.")

    def __init__(self, data: QueryDict | None, team: Team) -> None:
        super().__init__(data, auto_id="removal_%s")
        members = User.objects.filter(memberships__team=team).order_by("username")
        self.fields["member"] = forms.ModelChoiceField(members)


@require_safe
@for_organizers
def team_page(request: HttpRequest, challenge: Challenge, team: UUID) -> HttpResponse:
    return _render_page(request, get_object_or_404(challenge.teams, pk=team))


@action
@for_organizers
def decide(request: HttpRequest, challenge: Challenge, team: UUID) -> HttpResponse:
    """Apply an organizer's decision to a team, such as hiding or disqualifying it."""
    found = get_object_or_404(challenge.teams, pk=team)
    form = DecisionForm(request.POST)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            moderation.decide_team(found, data["decision"], reason=data["reason"], by=current_user(request))
            return redirect("manage-team", challenge.slug, team)
    found.refresh_from_db()  # The page must not show a decision that was refused.
    return _render_page(request, found, decision_form=form)


@action
@for_organizers
def remove_member(request: HttpRequest, challenge: Challenge, team: UUID) -> HttpResponse:
    found = get_object_or_404(challenge.teams, pk=team)
    form = RemoveMemberForm(request.POST, found)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            membership.remove(data["member"], found, reason=data["reason"], by=current_user(request))
            return redirect("manage-team", challenge.slug, team)
    found.refresh_from_db()  # The page must not show a change that was rolled back.
    return _render_page(request, found, removal_form=form)


@action
@for_organizers
def decide_prize(request: HttpRequest, challenge: Challenge, team: UUID, not_for_prize: bool) -> HttpResponse:
    """Mark a team as not for a prize, or clear that mark."""
    found = get_object_or_404(challenge.teams, pk=team)
    form = _prize_form(request.POST)
    if form.is_valid():
        reason = form.cleaned_data["reason"]
        with refusal_as_error_of(form):
            prizes.decide(found, not_for_prize=not_for_prize, reason=reason, by=current_user(request))
            return redirect("manage-team", challenge.slug, team)
    found.refresh_from_db()  # The page must not show a change that was rolled back.
    return _render_page(request, found, prize_form=form)


def _prize_form(data: QueryDict | None) -> ReasonForm:
    return ReasonForm(data, "Why, as the team will be told", name="prize")


def _render_page(request: HttpRequest, team: Team, **refused_forms: forms.BaseForm) -> HttpResponse:
    evaluations = moderation.active_evaluations(team.challenge).filter(submission__team=team)
    registrations = team.challenge.registrations.filter(user__memberships__team=team).order_by("pk")
    context = {
        "challenge": team.challenge,
        "team": team,
        "members": answers.with_answers(registrations),
        "notices": team.notices.all(),
        "evaluations": Paginator(evaluations, _SUBMISSIONS_PER_PAGE).get_page(request.GET.get("page")),
        "decision_form": DecisionForm(),
        "removal_form": RemoveMemberForm(None, team),
        "prize_form": _prize_form(None),
        **refused_forms,
    }
    return render(request, "manage/team.html", context)
