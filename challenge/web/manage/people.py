"""Registrations, invitations, organizers and teams."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenge.domain.challenges import setup
from challenge.domain.participants import invitations, membership, registration
from challenge.domain.submissions import moderation
from challenge.models import Challenge, Registration
from challenge.web.common import invitation_forms
from challenge.web.common.forms import InvitationForm
from challenge.web.common.requests import handled, picked, posted, signed_in, unknown_act
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import DecisionForm, OrganizerForm, RemovalForm


@for_organizers
def people(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    user, done = signed_in(request), True
    invite, organizer = InvitationForm(posted(request, "invite")), OrganizerForm(posted(request, "add"))
    invited = challenge.invitations.filter(team=None, withdrawn=False)
    match request.POST.get("act"):
        case None:
            done = False
        case "approve" | "decline" as act:
            registration.decide(
                picked(request, challenge.registrations.all()), approve=act == "approve", by=user
            )
        case "invite":
            done = invitation_forms.handle(request, invite, challenge)
        case "withdraw":
            invitations.withdraw(picked(request, invited), by=user)
        case "add":
            done = handled(
                request, organizer, lambda d: setup.add_organizer(challenge, d["username"], by=user)
            )
        case "remove":
            setup.remove_organizer(challenge, leaving := picked(request, challenge.organizers.all()), by=user)
            if leaving == user:
                return redirect("home")
        case _:
            raise unknown_act()
    if done:
        return redirect(request.path)
    teams = challenge.teams.order_by("name").prefetch_related("memberships__user")
    context = {
        "challenge": challenge,
        "applicants": challenge.registrations.exclude(status=Registration.Status.APPROVED).select_related(
            "user"
        ),
        "without_team": registration.without_team(challenge).select_related("user"),
        "invitations": invitation_forms.listed(request, invited),
        "invite": invite,
        "organizer": organizer,
        "teams": Paginator(teams, 100).get_page(request.GET.get("page")),
    }
    return render(request, "manage/people.html", context)


@for_organizers
def team_page(request: HttpRequest, challenge: Challenge, team: UUID) -> HttpResponse:
    found, user = get_object_or_404(challenge.teams, pk=team), signed_in(request)
    removal = RemovalForm(posted(request, "remove"), found)
    form = DecisionForm(None if removal.is_bound else request.POST or None)

    def remove(data: dict[str, Any]) -> None:
        membership.remove(data["member"], found, reason=data["reason"], by=user)

    def decide(data: dict[str, str]) -> None:
        decision = moderation.Decision(data["decision"])
        moderation.decide_team(found, decision, reason=data["reason"], by=user)

    if handled(request, removal, remove) or handled(request, form, decide):
        return redirect(request.path)
    found.refresh_from_db()  # Without a decision that was refused.
    runs = moderation.active_evaluations(challenge).filter(submission__team=found)
    context = {
        "challenge": challenge,
        "team": found,
        "decision": form,
        "removal": removal,
        "members": found.memberships.select_related("user"),
        "notices": found.notices.all(),
        "runs": Paginator(runs, 100).get_page(request.GET.get("page")),
    }
    return render(request, "manage/team.html", context)
