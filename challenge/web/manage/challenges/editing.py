"""Creating a challenge, and editing its details, pages and tasks."""

import copy
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenge.domain.access import permissions
from challenge.domain.challenges import checklist, setup
from challenge.domain.common.disclosures import Disclosure, Unconfirmed
from challenge.domain.definitions import applying
from challenge.domain.submissions import moderation
from challenge.models import Challenge, Page, Phase, Task
from challenge.presets import PRESETS
from challenge.web.common.requests import handled, posted, signed_in, unknown_act
from challenge.web.manage import forms
from challenge.web.manage.access import for_organizers


@login_required
def new_challenge(request: HttpRequest) -> HttpResponse:
    permissions.require_creator(request.user)
    form = forms.NewChallengeForm(request.POST or None)

    def create(data: dict[str, Any]) -> None:
        _, preset = PRESETS[data["preset"]]
        applying.create(preset(data["slug"], data["title"]), organizer=signed_in(request))

    if handled(request, form, create):
        return redirect("manage", form.cleaned_data["slug"])
    return render(request, "manage/challenges/new.html", {"form": form})


@for_organizers
def overview(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    match request.POST.get("act"):
        case None:
            items = checklist.of(challenge)
            context = {
                "challenge": challenge,
                "checklist": items,
                "blocked": any(item.blocks for item in items),
                "tasks": challenge.tasks.prefetch_related("phases__protocol"),
                "may_create": permissions.may_create_challenges(request.user),
                "flagged": moderation.awaiting_decision(challenge).count(),
                "applicants": challenge.registrations.filter(status="pending").count(),
            }
            return render(request, "manage/challenges/overview.html", context)
        case "publish" | "withdraw" as act:
            setup.publish(challenge, by=signed_in(request), published=act == "publish")
            return redirect(request.path)
    raise unknown_act()


@for_organizers
def details(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return edit(request, challenge, forms.ChallengeForm, challenge, "Details")


@for_organizers
def page(request: HttpRequest, challenge: Challenge, page: int | None = None) -> HttpResponse:
    found = Page(challenge=challenge) if page is None else get_object_or_404(challenge.pages, pk=page)
    return edit(request, challenge, forms.PageForm, found, found.title or "New page")


@for_organizers
def task(request: HttpRequest, challenge: Challenge, task: int | None = None) -> HttpResponse:
    found = Task(challenge=challenge) if task is None else get_object_or_404(challenge.tasks, pk=task)
    return edit(request, challenge, forms.TaskForm, found, found.title or "New task")


@for_organizers
def new_phase(request: HttpRequest, challenge: Challenge, task: int) -> HttpResponse:
    found = get_object_or_404(challenge.tasks, pk=task)
    return edit(request, challenge, forms.PhaseForm, Phase(task=found), f"New phase of {found.title}")


def edit(
    request: HttpRequest, challenge: Challenge, form_class: type[forms.PartForm], part: Any, title: str
) -> HttpResponse:
    user = signed_in(request)
    if part.pk and posted(request, "delete"):
        setup.delete(part, by=user)
        messages.success(request, f"{part.title} is deleted.")
        return redirect("home") if part is challenge else redirect("manage", challenge.slug)
    form = form_class(posted(request, "save"), instance=copy.copy(part))
    to_confirm: list[Disclosure] = []

    def save(_: object) -> None:
        try:
            setup.save(part, form.values(), by=user, confirmed=request.POST.getlist("confirmed"))
        except Unconfirmed as refusal:
            to_confirm.extend(refusal.disclosures)
            raise

    if handled(request, form, save):
        messages.success(request, "Saved.")
        return redirect("manage", challenge.slug)
    context = {
        "challenge": challenge,
        "form": form,
        "title": title,
        "disclosures": to_confirm,
        "deletable": form.instance.pk and part._meta.model_name,
    }
    return render(request, "manage/challenges/edit.html", context)
