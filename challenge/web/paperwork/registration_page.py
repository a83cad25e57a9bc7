"""The page on which a person answers a challenge's questions, first to register and later to change them."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.errors import Forbidden
from challenge.domain.participants import registration
from challenge.domain.participants.paperwork import agreements, answers
from challenge.models import Challenge, Registration
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.paperwork.forms import AnswersForm, RegistrationForm, saved_values


@require_safe
@login_required
def registration_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found, user = lookups.challenge(request.user, challenge), current_user(request)
    if saved := found.registrations.filter(user=user).first():
        return _render_saved(request, saved, AnswersForm(None, found, saved_values(saved)))
    # The front page says why someone cannot register.
    if visibility.organizes(user, found) or registration.status_on_registering(user, found) is None:
        return redirect(found)
    return render_new(request, found, RegistrationForm(None, found, user))


@action
@login_required
def save(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    saved = found.registrations.filter(user=current_user(request)).first()
    if saved is None:
        raise Forbidden("not-registered", f"Register for {found.title} first.")
    form = AnswersForm(request.POST, found, {})
    if form.is_valid():
        with refusal_as_error_of(form):
            answers.save(saved, form.details())
            messages.success(request, "Your registration is saved.")
            return redirect("registration", found.slug)
    return _render_saved(request, saved, form)


def render_new(request: HttpRequest, challenge: Challenge, form: RegistrationForm) -> HttpResponse:
    """Show the form that registers a person, which is too long for the front page if it has questions."""
    status = registration.status_on_registering(current_user(request), challenge)
    context = challenge_context(request, challenge) | {"form": form, "may_register": status}
    return render(request, "paperwork/register.html", context)


def _render_saved(request: HttpRequest, saved: Registration, form: AnswersForm) -> HttpResponse:
    challenge = saved.challenge
    context = challenge_context(request, challenge) | {
        "form": form,
        "registration": saved,
        "unanswered": answers.unanswered(saved),
        "earlier_answers": saved.answers.exclude(question__retired_at=None).select_related("question"),
        "has_agreement": agreements.in_force(challenge) is not None,
        "acceptances": agreements.acceptances(challenge).filter(user=saved.user_id),
        "shows_reminders": False,
    }
    return render(request, "paperwork/registration.html", context)
