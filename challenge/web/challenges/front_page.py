"""A challenge's front page, where people register, and their team's page."""

from collections.abc import Callable

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from challenge.domain.access import lookups
from challenge.domain.errors import Refused
from challenge.domain.participants import invitations, membership, registration, teams
from challenge.models import Challenge, Notice, Registration, Team, User
from challenge.web.common import invitation_forms
from challenge.web.common.forms import InvitationForm, RegistrationForm, TeamNameForm
from challenge.web.common.requests import frame, handled, picked, posted, signed_in, unknown_act


@require_safe
def challenge_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    return _show(request, found, _form(request, found))


@require_POST
@login_required
def join(request: HttpRequest, challenge: str) -> HttpResponse:
    found, user = lookups.challenge(request.user, challenge), signed_in(request)
    form = _form(request, found)

    def register(data: dict[str, str]) -> None:
        name, message = data.get("team_name", ""), data.get("message", "")
        registration.register(challenge=found, user=user, team_name=name, message=message)

    if not handled(request, form, register):
        return _show(request, found, form)
    if team := teams.team_of(user, found):
        messages.success(request, f"You have joined as {team.name}.")
    return redirect(found.tasks.get() if team and found.tasks.count() == 1 else found)


@require_POST
@login_required
def answer_invitation(request: HttpRequest, challenge: str) -> HttpResponse:
    found, user = lookups.challenge(request.user, challenge), signed_in(request)
    to_teams = invitations.received_by(user, found).exclude(team=None)
    match request.POST.get("act"):
        case "claim":
            invitations.claim(found, request.POST.get("id", ""), user=user)
        case "accept":
            invitations.accept(picked(request, to_teams), user=user)
            return redirect("team", challenge)
        case "decline":
            invitations.withdraw(picked(request, to_teams), by=user)
        case _:
            raise unknown_act()
    return redirect(found)


def _form(request: HttpRequest, challenge: Challenge) -> TeamNameForm:
    user, data = request.user, request.POST if request.method == "POST" else None
    initial = {"team_name": user.get_username()}
    if not isinstance(user, User) or challenge.registrations.filter(user=user).exists():
        return TeamNameForm(data, initial=initial)
    form = RegistrationForm(data, initial=initial)
    admitted = registration.status_on_registering(user, challenge) == Registration.Status.APPROVED
    if admitted:
        del form.fields["message"]
    if not admitted or invitations.received_by(user, challenge).exclude(team=None):
        del form.fields["team_name"]  # The team is chosen afterwards.
    return form


def _show(request: HttpRequest, challenge: Challenge, form: TeamNameForm) -> HttpResponse:
    context = frame(request, challenge) | {
        "tasks": challenge.tasks.prefetch_related("phases"),
        "announcements": challenge.announcements.all(),
        "form": form,
        "code": (code := request.GET.get("invitation", "")),
        "linked": invitations.with_code(challenge, code),
        "invitations": (),
    }
    if isinstance(user := request.user, User):
        received = invitations.received_by(user, challenge)
        context |= {
            "registration": challenge.registrations.filter(user=user).first(),
            "may_register": registration.status_on_registering(user, challenge),
            "invitations": [
                (each, _obstacle(membership.require_may_join, user, each.team))
                for each in received
                if each.team
            ],
            "insider": teams.admins_with_access(challenge).filter(pk=user.pk).exists(),
            "listed_organizer": challenge.organizers.filter(pk=user.pk).exists(),
        }
    return render(request, "challenges/challenge.html", context)


def _obstacle(check: Callable[[User, Team], None], user: User, team: Team) -> str:
    """Return why the check refuses, so that a page offers no button that would fail."""
    try:
        check(user, team)
    except Refused as refusal:
        return refusal.message
    return ""


@login_required
def team_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found, user = lookups.challenge(request.user, challenge), signed_in(request)
    team = teams.require_team(user, found)
    invite = InvitationForm(posted(request, "invite"))
    rename = TeamNameForm(posted(request, "rename"), initial={"team_name": team.name})
    match request.POST.get("act"):
        case None:
            done = False
        case "invite":
            done = invitation_forms.handle(request, invite, found, team)
        case "rename":
            done = handled(request, rename, lambda data: teams.rename(team, data["team_name"]))
        case "withdraw":
            invitations.withdraw(picked(request, team.invitations.all()), by=user)
            done = True
        case "leave":
            membership.leave(user, found)
            return redirect(found)
        case _:
            raise unknown_act()
    if done:
        return redirect(request.path)
    team.refresh_from_db()  # Without a name that was refused.
    context = {
        "team": team,
        "cannot_leave": _obstacle(membership.require_may_leave, user, team),
        "members": team.memberships.select_related("user"),
        "invitations": invitation_forms.listed(request, team.invitations.all()),
        "notices": Notice.objects.filter(Q(team=team) | Q(team__challenge=found, team__last_member=user)),
        "invite": invite,
        "rename": rename,
    }
    return render(request, "challenges/team.html", frame(request, found) | context)
