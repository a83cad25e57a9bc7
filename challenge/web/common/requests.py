"""What many views do with a request."""

from collections.abc import Callable
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header

from challenge.domain.access import lookups, visibility
from challenge.domain.errors import NotFound, Refused
from challenge.domain.participants import teams
from challenge.domain.submissions import uploads
from challenge.models import Challenge, Phase, User

M = TypeVar("M", bound=Model)
R = TypeVar("R", bound=HttpResponseBase)


def signed_in(request: HttpRequest) -> User:
    """The user of a view that requires a login."""
    assert isinstance(request.user, User)
    return request.user


def asked_phase(request: HttpRequest, challenge: str, task: str) -> Phase:
    return lookups.phase(lookups.task(request.user, challenge, task), request.GET.get("phase"))


def asked_board(request: HttpRequest, challenge: str, task: str) -> visibility.Leaderboard:
    phase = asked_phase(request, challenge, task)
    return visibility.leaderboard_for(request.user, phase, *map(request.GET.get, ("split", "by", "only")))


def attached(response: R, name: str) -> R:
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def frame(request: HttpRequest, challenge: Challenge) -> dict[str, Any]:
    """What the links above a challenge's pages need."""
    return {
        "challenge": challenge,
        "organizes": visibility.organizes(request.user, challenge),
        "team": teams.team_of(request.user, challenge),
    }


def route_of(request: HttpRequest) -> str:
    """Its name, with any namespace."""
    return request.resolver_match.view_name if request.resolver_match else ""


def wants_json(request: HttpRequest) -> bool:
    """True for an upload that upload.js sends."""
    return request.headers.get("Accept") == "application/json"


def go(request: HttpRequest, url: str) -> HttpResponse:
    return JsonResponse({"location": url}) if wants_json(request) else redirect(url)


def posted(request: HttpRequest, act: str) -> Any:
    """The data for the form whose button is `act`, on a page that has several."""
    return request.POST if request.POST.get("act") == act else None


def sent_files(request: HttpRequest) -> Any:
    """What a form takes as its files. upload.js sends the file ahead, and names it in `uploaded`."""
    if id_ := request.POST.get("uploaded"):
        return {"file": uploads.content(signed_in(request), id_)}
    return request.FILES


def handled(request: HttpRequest, form: forms.BaseForm, action: Callable[[dict[str, Any]], object]) -> bool:
    """Do `action` with a valid form's data. A refusal becomes the form's error."""
    try:
        if form.is_valid():
            action(form.cleaned_data)
    except Refused as refusal:
        form.add_error(None, refusal.message)
    if form.errors and wants_json(request):
        faults = (
            f"{form[name].label}: " * (name in form.fields) + str(errors[0])
            for name, errors in form.errors.items()
        )
        raise Refused("form", " ".join(faults))
    return form.is_valid()


def picked(request: HttpRequest, among: QuerySet[M]) -> M:
    """The row whose id a button sent."""
    try:
        return among.get(pk=request.POST.get("id", ""))
    except (ValueError, ValidationError, ObjectDoesNotExist):
        raise NotFound("not-found", "That is no longer there.") from None


def unknown_act() -> Refused:
    return Refused("unknown-act", "The form did not say what to do.")


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return ZoneInfo("UTC")
