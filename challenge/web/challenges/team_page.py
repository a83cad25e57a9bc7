"""The page on which members see their team's progress, invite people to it, rename it or leave it."""

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.analysis import team_progress
from challenge.domain.errors import Refused
from challenge.domain.papers import duties
from challenge.domain.participants import invitations, membership, teams
from challenge.models import Notice, Team, User
from challenge.web.challenges import papers_page, progress_chart
from challenge.web.challenges.forms import TeamNameForm
from challenge.web.common import invitation_forms
from challenge.web.common.actions import action, posted_object, refusal_as_error_of
from challenge.web.common.invitation_forms import InvitationForm
from challenge.web.common.requests import Context, challenge_context, current_user

_SUBMISSIONS_PER_PAGE = 25


@require_safe
@login_required
def team_page(request: HttpRequest, challenge: str) -> HttpResponse:
    return _render_page(request, _own_team(request, challenge))


@action
@login_required
def invite(request: HttpRequest, challenge: str) -> HttpResponse:
    team = _own_team(request, challenge)
    form = InvitationForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            invitation_forms.send(request, form, team.challenge, team)
            return redirect("team", challenge)
    return _render_page(request, team, invitation_form=form)


@action
@login_required
def withdraw_invitation(request: HttpRequest, challenge: str) -> HttpResponse:
    team = _own_team(request, challenge)
    invitations.withdraw(posted_object(request, team.invitations.all()), by=current_user(request))
    return redirect("team", challenge)


@action
@login_required
def rename(request: HttpRequest, challenge: str) -> HttpResponse:
    team = _own_team(request, challenge)
    form = TeamNameForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            teams.rename(team, form.cleaned_data["team_name"])
            return redirect("team", challenge)
    team.refresh_from_db()  # The page's heading must not show the name that was refused.
    return _render_page(request, team, name_form=form)


@action
@login_required
def leave(request: HttpRequest, challenge: str) -> HttpResponse:
    team = _own_team(request, challenge)
    membership.leave(current_user(request), team.challenge)
    return redirect(team.challenge)


def _own_team(request: HttpRequest, challenge: str) -> Team:
    return teams.require_team(current_user(request), lookups.challenge(request.user, challenge))


def _render_page(request: HttpRequest, team: Team, **refused_forms: forms.BaseForm) -> HttpResponse:
    user = current_user(request)
    paper_duties = duties.of_user(user, team.challenge)
    of_merged_teams = Q(team__challenge=team.challenge, team__last_member=user)
    context = challenge_context(request, team.challenge) | {
        "team": team,
        "why_cannot_leave": _why_cannot_leave(user, team),
        "members": team.memberships.select_related("user"),
        **_progress_context(request, team),
        "paper_duties": paper_duties,
        "papers_sent": sum(duty.is_met for duty in paper_duties),
        "missing_papers": papers_page.missing_papers(paper_duties, only_entered=True),
        "invitations": invitation_forms.with_links(request, team.invitations.all()),
        "notices": Notice.objects.filter(Q(team=team) | of_merged_teams),
        "invitation_form": InvitationForm(),
        "name_form": TeamNameForm(initial={"team_name": team.name}),
        **refused_forms,
    }
    return render(request, "challenges/team.html", context)


def _progress_context(request: HttpRequest, team: Team) -> Context:
    """Return the template variables for the team's scores in the phase that `?phase=` names by its id."""
    phases = list(team_progress.phases_with_submissions(team))
    if not phases:
        return {"progress": None, "sent_by": {}}
    phase = next((each for each in phases if str(each.pk) == request.GET.get("phase")), phases[0])
    progress = team_progress.of(current_user(request), team, phase)
    return {
        "phases": phases,
        "progress": progress,
        "figure": progress_chart.figure(progress),
        "page": Paginator(progress.steps[::-1], _SUBMISSIONS_PER_PAGE).get_page(request.GET.get("page")),
        "sent_by": team_progress.submissions_by_member(team),
    }


def _why_cannot_leave(user: User, team: Team) -> str:
    """Return the reason why a user cannot leave their team, or "" if they can."""
    try:
        membership.require_may_leave(user, team)
    except Refused as refusal:
        return refusal.message
    return ""
