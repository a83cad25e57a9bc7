"""The page on which participants read and accept a data-use agreement, and reread what they accepted."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.participants.paperwork import agreements
from challenge.http import downloads
from challenge.models import Agreement, Challenge, Registration, User
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import challenge_context, current_user


class AcceptanceForm(forms.Form):
    sha256 = forms.CharField(widget=forms.HiddenInput, required=False)  # Of the text that the page showed.
    next = forms.CharField(widget=forms.HiddenInput, required=False)
    full_name = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "name"}))
    affiliation = forms.CharField(
        max_length=300,
        widget=forms.TextInput({"autocomplete": "organization"}),
        help_text="Your university, hospital or company. If you have none, write “Independent”.",
    )
    accept = forms.BooleanField(label="I have read this agreement, and I accept it")


@require_safe
def agreement_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    return _render_page(request, found, agreements.in_force(found))


@require_safe
def version_page(request: HttpRequest, challenge: str, version: int) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    return _render_page(request, found, lookups.agreement(request.user, found, version))


@require_safe
def text_file(request: HttpRequest, challenge: str, version: int) -> HttpResponse:
    """Send the exact bytes of a version's text, so that its SHA-256 can be checked."""
    found = lookups.challenge(request.user, challenge)
    response = HttpResponse(lookups.agreement(request.user, found, version).text, "text/plain; charset=utf-8")
    return downloads.as_attachment(response, f"{found.slug}-agreement-{version}.md")


@action
@login_required
def accept(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    form = AcceptanceForm(request.POST)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            acceptance = agreements.accept(
                found,
                current_user(request),
                sha256=data["sha256"],
                full_name=data["full_name"],
                affiliation=data["affiliation"],
            )
            messages.success(request, f"You have accepted {acceptance.agreement} of the data-use agreement.")
            is_on_site = data["next"].startswith("/") and url_has_allowed_host_and_scheme(data["next"], None)
            return redirect(data["next"] if is_on_site else agreements.page_of(found))
    agreement = agreements.in_force(found)
    if agreement and form["sha256"].value() != agreement.sha256:
        # The page now shows another text, and the tick was for the old one.
        form.data = request.POST.dict() | {"sha256": agreement.sha256, "accept": False}
        if not form.non_field_errors():
            form.add_error(None, agreements.CHANGED_SINCE_SHOWN)
    return _render_page(request, found, agreement, form)


def _render_page(
    request: HttpRequest,
    challenge: Challenge,
    agreement: Agreement | None,
    form: AcceptanceForm | None = None,
) -> HttpResponse:
    user = request.user
    own, registration = [], None
    if isinstance(user, User):
        own = list(agreements.acceptances(challenge).filter(user=user))
        registration = challenge.registrations.filter(user=user, status=Registration.Status.APPROVED).first()
    if form is None and agreement and registration:
        initial = {
            "sha256": agreement.sha256,
            "next": request.GET.get("next", ""),
            "full_name": registration.full_name,
            "affiliation": registration.affiliation,
        }
        form = AcceptanceForm(initial=initial)
    context = challenge_context(request, challenge) | {
        "agreement": agreement,
        "acceptance": next((each for each in own if each.agreement == agreement), None),
        "other_acceptances": [each for each in own if each.agreement != agreement],
        "is_admitted": registration is not None,
        "form": form,
        "shows_reminders": False,
    }
    return render(request, "paperwork/agreement.html", context)
