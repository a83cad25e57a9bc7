"""The page that creates a new challenge from a ready-made template."""

from collections import defaultdict

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from challenge import presets
from challenge.domain.access import permissions
from challenge.domain.definitions import applying
from challenge.models import Challenge
from challenge.web.common.actions import refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.forms import OrganizerModelForm


def _template_choices() -> list[tuple[str, str | list[tuple[str, str]]]]:
    """List the templates for a form, with those of one kind's presets under a common heading."""
    by_group = defaultdict(list)
    for name, template in presets.available().items():
        by_group[template.group].append((name, template.description))
    return [*by_group.pop(""), *by_group.items()]


class NewChallengeForm(OrganizerModelForm):
    preset = forms.ChoiceField(
        choices=_template_choices,
        label="Start from",
        widget=forms.RadioSelect,
        initial="blank",
    )

    class Meta:
        model = Challenge
        fields = ["title", "slug"]


@login_required
def new_challenge(request: HttpRequest) -> HttpResponse:
    permissions.require_creator(request.user)
    form = NewChallengeForm(request.POST or None)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            blueprint = presets.available()[data["preset"]].build(data["slug"], data["title"])
            applying.create(blueprint, organizer=current_user(request))
            return redirect("manage", data["slug"])
    return render(request, "manage/challenges/new.html", {"form": form})
