"""A challenge's front page, where people register and answer invitations."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.errors import Refused
from challenge.domain.participants import invitations, membership, prizes, registration, teams
from challenge.domain.participants.paperwork import questions
from challenge.models import Challenge, Invitation, Registration, Team, User
from challenge.web.challenges import front_page_content
from challenge.web.challenges.forms import TeamNameForm
from challenge.web.common.actions import action, posted_object, refusal_as_error_of
from challenge.web.common.requests import Context, challenge_context, current_user
from challenge.web.paperwork import registration_page
from challenge.web.paperwork.forms import RegistrationForm


@require_safe
def challenge_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    return _render_page(request, found, _join_form(request, found, None))


@action
@login_required
def join(request: HttpRequest, challenge: str) -> HttpResponse:
    """Register the user for a challenge, and form their team if they need no approval."""
    found = lookups.challenge(request.user, challenge)
    user = current_user(request)
    form = _join_form(request, found, request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            registration.register(
                challenge=found,
                user=user,
                team_name=form.cleaned_data.get("team_name", ""),
                message=form.cleaned_data.get("message", ""),
                details=form.details() if isinstance(form, RegistrationForm) else None,
            )
    if form.errors and isinstance(form, RegistrationForm) and form.questions:
        return registration_page.render_new(request, found, form)
    if form.errors:
        return _render_page(request, found, form)
    if team := teams.team_of(user, found):
        messages.success(request, f"You have joined as {team.name}.")
    return redirect(found.tasks.get() if team and found.tasks.count() == 1 else found)


@action
@login_required
def claim_invitation(request: HttpRequest, challenge: str) -> HttpResponse:
    """Assign an invitation that arrived as a link to the logged-in user."""
    found = lookups.challenge(request.user, challenge)
    invitations.claim(found, request.POST.get("id", ""), user=current_user(request))
    return redirect(found)


@action
@login_required
def accept_invitation(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    invitations.accept(_posted_invitation(request, found), user=current_user(request))
    return redirect("team", challenge)


@action
@login_required
def decline_invitation(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    invitations.withdraw(_posted_invitation(request, found), by=current_user(request))
    return redirect(found)


def _posted_invitation(request: HttpRequest, challenge: Challenge) -> Invitation:
    to_teams = invitations.received_by(current_user(request), challenge).exclude(team=None)
    return posted_object(request, to_teams)


def _join_form(
    request: HttpRequest, challenge: Challenge, data: QueryDict | None
) -> TeamNameForm | RegistrationForm:
    """Return the form for joining a challenge. Someone who has registered only has to name their team."""
    user = request.user
    if not isinstance(user, User) or challenge.registrations.filter(user=user).exists():
        return TeamNameForm(data, initial={"team_name": user.get_username()})
    return RegistrationForm(data, challenge, user)


def _render_page(
    request: HttpRequest, challenge: Challenge, form: TeamNameForm | RegistrationForm
) -> HttpResponse:
    code = request.GET.get("invitation", "")
    context = challenge_context(request, challenge) | {
        "form": form,
        "code": code,
        "linked_invitation": invitations.with_code(challenge, code),
    }
    team = context["team"]
    context |= front_page_content.context(challenge, team if isinstance(team, Team) else None)
    if isinstance(request.user, User):
        context |= _participation_context(request.user, challenge)
    return render(request, "challenges/challenge.html", context)


def _participation_context(user: User, challenge: Challenge) -> Context:
    """Return the template variables from which the page chooses a logged-in user's next step."""
    registered = challenge.registrations.filter(user=user).first()
    received = [
        (invitation, _why_cannot_join(user, invitation.team))
        for invitation in invitations.received_by(user, challenge)
        if invitation.team
    ]
    is_admitted = registered is not None and registered.status == Registration.Status.APPROVED
    return {
        "registration": registered,
        "may_register": registration.status_on_registering(user, challenge),
        "has_questions": registered is None and questions.asked(challenge).exists(),
        "invitations": received,
        "brings_prize_mark": bool(received) and prizes.would_mark_a_new_team(user, challenge),
        "can_accept": is_admitted and any(not obstacle for _, obstacle in received),
        "is_or_was_admin": teams.admins_with_access(challenge).filter(pk=user.pk).exists(),
        "is_listed_organizer": challenge.organizers.filter(pk=user.pk).exists(),
    }


def _why_cannot_join(user: User, team: Team) -> str:
    """Return the reason why a user cannot join a team, or "" if they can."""
    try:
        membership.require_may_join(user, team)
    except Refused as refusal:
        return refusal.message
    return ""
