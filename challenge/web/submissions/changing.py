"""The views with which a team cancels or describes a submission, or chooses it as the final one."""

from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from challenge.domain.access import lookups
from challenge.domain.submissions import team_actions
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.submissions.forms import DetailsForm


@action
@login_required
def cancel(request: HttpRequest, submission: UUID) -> HttpResponse:
    user = current_user(request)
    found = lookups.submission(user, submission)
    team_actions.cancel(found, by=user)
    return redirect(found)


@action
@login_required
def choose(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Choose a submission as the team's final one."""
    user = current_user(request)
    found = lookups.submission(user, submission)
    team_actions.choose(found, by=user)
    return redirect(found.phase)


@action
@login_required
def unchoose(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Undo the choice of a submission as the team's final one."""
    user = current_user(request)
    found = lookups.submission(user, submission)
    team_actions.choose(found, by=user, chosen=False)
    return redirect(found.phase)


@action
@login_required
def describe(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Save a submission's method name, description and links."""
    user = current_user(request)
    found = lookups.submission(user, submission)
    team_actions.require_own(user, found)
    form = DetailsForm(request.POST)
    if form.is_valid():
        with refusal_as_error_of(form):
            team_actions.describe(found, form.cleaned_data, by=user)
            return redirect(found)
    context = challenge_context(request, found.phase.challenge) | {"submission": found, "details_form": form}
    return render(request, "submissions/describe.html", context)
