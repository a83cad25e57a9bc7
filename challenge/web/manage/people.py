"""Registrations, invitations, organizers and teams."""

from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenge.domain import moderation, registration, setup
from challenge.models import Challenge, Registration
from challenge.web.forms import InvitationForm
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import DecisionForm, OrganizerForm
from challenge.web.requests import handled, picked, posted, signed_in, unknown_act


@for_organizers
def people(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    user, done = signed_in(request), True
    invite, organizer = InvitationForm(posted(request, "invite")), OrganizerForm(posted(request, "add"))
    invitations = challenge.invitations.filter(team=None, withdrawn=False).select_related("user")
    match request.POST.get("act"):
        case None:
            done = False
        case "approve" | "decline" as act:
            registration.decide(
                picked(request, challenge.registrations.all()), approve=act == "approve", by=user
            )
        case "invite":
            done = handled(
                request, invite, lambda d: registration.invite(challenge=challenge, who=d["who"], by=user)
            )
        case "withdraw":
            registration.withdraw(picked(request, invitations), by=user)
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
        "invitations": invitations,
        "invite": invite,
        "organizer": organizer,
        "teams": Paginator(teams, 100).get_page(request.GET.get("page")),
    }
    return render(request, "manage/people.html", context)


@for_organizers
def team_page(request: HttpRequest, challenge: Challenge, team: UUID) -> HttpResponse:
    found, form = get_object_or_404(challenge.teams, pk=team), DecisionForm(request.POST or None)

    def decide(data: dict[str, str]) -> None:
        decision = moderation.Decision(data["decision"])
        moderation.decide_team(found, decision, reason=data["reason"], by=signed_in(request))

    if handled(request, form, decide):
        return redirect(request.path)
    runs = moderation.active_evaluations(challenge).filter(submission__team=found)
    context = {
        "challenge": challenge,
        "team": found,
        "form": form,
        "members": found.memberships.select_related("user"),
        "notices": found.notices.all(),
        "runs": Paginator(runs, 100).get_page(request.GET.get("page")),
    }
    return render(request, "manage/team.html", context)
