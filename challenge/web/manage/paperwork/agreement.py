"""The organizers' pages for a data-use agreement: its text, who accepted it, and who downloaded what."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.blueprints import MAX_AGREEMENT_CHARACTERS
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Conflict, Refused
from challenge.domain.participants.paperwork import agreements, download_records, exports
from challenge.http.limits import rate_limit
from challenge.models import Challenge, Registration
from challenge.web.common.actions import action
from challenge.web.common.forms import TextareaField
from challenge.web.common.requests import current_user
from challenge.web.common.spreadsheets import csv_download
from challenge.web.manage.access import for_organizers

_ROWS_PER_PAGE = 100
_SEARCHED_FIELDS = ("full_name", "affiliation", "email", "user__username")


class AgreementForm(forms.Form):
    # The domain checks the length. With `max_length`, a browser would silently cut a pasted text short.
    text = TextareaField(
        label="Text of the agreement",
        widget=forms.Textarea({"rows": 18}),
        help_text=f"Markdown without pictures, of up to {MAX_AGREEMENT_CHARACTERS:,} characters.",
    )
    edited_version = forms.IntegerField(widget=forms.HiddenInput)


@require_safe
@for_organizers
def agreement_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    latest = challenge.agreements.first()
    initial = {"text": latest.text if latest else "", "edited_version": latest.number if latest else 0}
    return _render_page(request, challenge, AgreementForm(initial=initial))


@action
@for_organizers
def preview(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    """Show a text as participants would see it. A version cannot be corrected once it is published."""
    form = AgreementForm(request.POST)
    text = agreements.clean_text(form.cleaned_data["text"]) if form.is_valid() else ""
    return _render_page(request, challenge, form, previewed=text[:MAX_AGREEMENT_CHARACTERS])


@action
@for_organizers
def publish(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    form = AgreementForm(request.POST)
    if not form.is_valid():
        return _render_page(request, challenge, form)
    before = agreements.in_force(challenge)
    text, edited_version = form.cleaned_data["text"], form.cleaned_data["edited_version"]
    try:
        agreement = agreements.publish_edit(
            challenge, text, edited_version=edited_version, by=current_user(request)
        )
    except Refused as refusal:
        form.add_error(None, refusal.message)
        if isinstance(refusal, Conflict) and before:  # The organizer has now been told of that version.
            form.data = request.POST.dict() | {"edited_version": before.number}
        return _render_page(request, challenge, form)
    if agreement == before:
        messages.info(request, f"The text has not changed, so {agreement} stays in force.")
    else:
        messages.success(request, f"Participants must now accept {agreement} before their next download.")
    return redirect("manage-agreement", challenge.slug)


@action
@for_organizers
def withdraw(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    agreements.withdraw(challenge, by=current_user(request))
    messages.success(request, "The agreement is withdrawn. The record so far is kept.")
    return redirect("manage-agreement", challenge.slug)


@require_safe
@for_organizers
def acceptances_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    found = agreements.acceptances(challenge).filter(_matches_person(request))
    page = Paginator(found, _ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "manage/paperwork/acceptances.html", {"challenge": challenge, "page": page})


@require_safe
@for_organizers
def downloads_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    found = download_records.of_challenge(challenge).filter(_matches_person(request, "acceptance__"))
    page = Paginator(found, _ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "manage/paperwork/downloads.html", {"challenge": challenge, "page": page})


@require_safe
@for_organizers
@rate_limit(Rate.EXPORTS)
def acceptances_csv(request: HttpRequest, challenge: Challenge) -> StreamingHttpResponse:
    rows = exports.acceptances(challenge, by=current_user(request))
    return csv_download(f"{challenge.slug}-acceptances", rows)


@require_safe
@for_organizers
@rate_limit(Rate.EXPORTS)
def downloads_csv(request: HttpRequest, challenge: Challenge) -> StreamingHttpResponse:
    return csv_download(f"{challenge.slug}-downloads", exports.downloads(challenge, by=current_user(request)))


def _matches_person(request: HttpRequest, prefix: str = "") -> Q:
    """Build a filter for the acceptances whose person matches `?q=`. `prefix` leads to the acceptance."""
    text = request.GET.get("q", "").replace("\0", "").strip()
    return Q(*((f"{prefix}{field}__icontains", text) for field in _SEARCHED_FIELDS if text), _connector=Q.OR)


def _render_page(
    request: HttpRequest, challenge: Challenge, form: AgreementForm, *, previewed: str = ""
) -> HttpResponse:
    versions = list(
        challenge.agreements.defer("text").annotate(accepted=Count("acceptances")).order_by("-number")
    )
    admitted = challenge.registrations.filter(status=Registration.Status.APPROVED)
    in_force = next((version for version in versions if version.ended_at is None), None)
    context = {
        "challenge": challenge,
        "form": form,
        "previewed": previewed,
        "versions": versions,
        "in_force": in_force,
        "yet_to_accept": admitted.exclude(user__acceptances__agreement=in_force).count() if in_force else 0,
    }
    return render(request, "manage/paperwork/agreement.html", context)
