"""The pages on which organizers edit or delete a challenge, and its text pages, tasks and phases."""

import copy

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenge.domain.challenges import setup
from challenge.domain.common.disclosures import Disclosure, Unconfirmed
from challenge.domain.errors import Refused
from challenge.models import Challenge, Page, Phase, Task
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers, for_organizers_of_phase
from challenge.web.manage.challenges import forms
from challenge.web.manage.forms import OrganizerModelForm
from challenge.web.markdown import fields as markdown_fields


@for_organizers
def edit_challenge(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    return _edit(request, challenge, forms.ChallengeForm, challenge, "Details")


@for_organizers
def edit_page(request: HttpRequest, challenge: Challenge, page: int | None = None) -> HttpResponse:
    """Edit one of a challenge's text pages, or add a page if the URL names none."""
    found = Page(challenge=challenge) if page is None else get_object_or_404(challenge.pages, pk=page)
    return _edit(request, challenge, forms.PageForm, found, found.title or "New page")


@for_organizers
def edit_task(request: HttpRequest, challenge: Challenge, task: int | None = None) -> HttpResponse:
    """Edit one of a challenge's tasks, or add a task if the URL names none."""
    found = Task(challenge=challenge) if task is None else get_object_or_404(challenge.tasks, pk=task)
    return _edit(request, challenge, forms.TaskForm, found, found.title or "New task")


@for_organizers
def new_phase(request: HttpRequest, challenge: Challenge, task: int) -> HttpResponse:
    found = get_object_or_404(challenge.tasks, pk=task)
    return _edit(request, challenge, forms.PhaseForm, Phase(task=found), f"New phase of {found.title}")


@for_organizers_of_phase
def edit_phase(request: HttpRequest, phase: Phase) -> HttpResponse:
    return _edit(request, phase.challenge, forms.PhaseForm, phase, f"{phase.task.title}, {phase.title}")


@action
@for_organizers
def delete_challenge(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    _delete(request, challenge)
    return redirect("home")


@action
@for_organizers
def delete_page(request: HttpRequest, challenge: Challenge, page: int) -> HttpResponse:
    _delete(request, get_object_or_404(challenge.pages, pk=page))
    return redirect("manage", challenge.slug)


@action
@for_organizers
def delete_task(request: HttpRequest, challenge: Challenge, task: int) -> HttpResponse:
    _delete(request, get_object_or_404(challenge.tasks, pk=task))
    return redirect("manage", challenge.slug)


@action
@for_organizers_of_phase
def delete_phase(request: HttpRequest, phase: Phase) -> HttpResponse:
    challenge = phase.challenge
    _delete(request, phase)
    return redirect("manage", challenge.slug)


def _edit(
    request: HttpRequest,
    challenge: Challenge,
    form_class: type[OrganizerModelForm],
    part: setup.Part,
    title: str,
) -> HttpResponse:
    """Show the form for a challenge, page, task or phase, and save it when it is posted."""
    data = request.POST if request.method == "POST" else None
    form = form_class(data, instance=copy.copy(part))  # Validating a model form changes its instance.
    to_confirm: list[Disclosure] = []
    if form.is_valid():
        try:
            confirmed = request.POST.getlist("confirmed")
            setup.save(part, form.values(), by=current_user(request), confirmed=confirmed)
        except Refused as refusal:
            form.add_error(None, refusal.message)
            if isinstance(refusal, Unconfirmed):
                to_confirm.extend(refusal.disclosures)
        else:
            messages.success(request, "Saved.")
            markdown_fields.warn_of_problems(request, form, challenge)
            return redirect("manage", challenge.slug)
    context = {
        "challenge": challenge,
        "form": form,
        "title": title,
        "disclosures": to_confirm,
        "deletable": form.instance.pk and part._meta.model_name,
    }
    return render(request, "manage/challenges/edit.html", context)


def _delete(request: HttpRequest, part: Challenge | Page | Task | Phase) -> None:
    setup.delete(part, by=current_user(request))
    messages.success(request, f"{part.title} was deleted.")
