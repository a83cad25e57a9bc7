"""The page on which organizers rate images or texts from submissions, and apply the ratings to the scores."""

from uuid import UUID

from django.http import FileResponse, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.protocols import ratings, rescoring
from challenge.http import downloads
from challenge.http.limits import rate_limit
from challenge.models import Challenge, Phase, Protocol, RatedItem
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.forms import ReasonForm
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers, for_organizers_of_phase
from challenge.web.submissions.pictures import Pictures


class FreezeRatingsForm(ReasonForm):
    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, "Reason, for the teams", name="freeze")
        self.initial["reason"] = (
            "The organizers have rated by hand the parts of submissions that could not be scored "
            "automatically."
            if ratings.rates_every_submission(phase)
            else "The organizers have rated answers by hand, and their ratings replace the provisional "
            "automatic scores."
        )


@require_safe
@for_organizers_of_phase
def rating_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    _require_rated(phase)
    return _render_page(request, phase, FreezeRatingsForm(None, phase))


@action
@for_organizers_of_phase
def rate(request: HttpRequest, phase: Phase, *, yes: bool) -> HttpResponse:
    """Store the organizer's Yes or No for the image or text that the rating page showed."""
    _require_rated(phase)
    case = request.POST.get("case", "")
    key = request.POST.get("key", "")
    ratings.rate(phase, case=case, key=key, yes=yes, by=current_user(request))
    return redirect("manage-rating", phase.challenge.slug, phase.pk)


@action
@for_organizers_of_phase
def undo(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Take back the organizer's last rating, and show the same image or text again."""
    _require_rated(phase)
    item = ratings.undo(phase, key=request.POST.get("last", ""), by=current_user(request))
    return _render_page(request, phase, FreezeRatingsForm(None, phase), item)


@action
@for_organizers_of_phase
def freeze(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Start re-scoring a phase's submissions with the ratings that the organizers have given so far."""
    _require_rated(phase)
    form = FreezeRatingsForm(request.POST, phase)
    if form.is_valid():
        with refusal_as_error_of(form):
            ratings.freeze(phase, reason=form.cleaned_data["reason"], by=current_user(request))
            return redirect("manage-truth", phase.challenge.slug, phase.pk)
    return _render_page(request, phase, form)


@require_safe
@for_organizers
@rate_limit(Rate.EXPORTS)
def ratings_file(request: HttpRequest, challenge: Challenge, protocol: UUID) -> FileResponse:
    """Download, as JSON Lines, the organizers' manual ratings of submitted images and texts that count in a
    phase's scores.
    """
    found = get_object_or_404(Protocol, phase__task__challenge=challenge, pk=protocol)
    if found.ratings is None:
        raise NotFound(
            "not-found",
            "There are no ratings to download, because this version of the phase's "
            "scoring uses no manual ratings by the organizers.",
        )
    audit.record(current_user(request), "ratings.downloaded", found)
    return downloads.file_response(found.ratings, f"ratings-{found}.jsonl")


def _require_rated(phase: Phase) -> None:
    if not ratings.is_rated(phase):
        raise NotFound("not-found", "This task is scored automatically, so there is nothing to rate.")


def _render_page(
    request: HttpRequest, phase: Phase, freeze_form: FreezeRatingsForm, item: RatedItem | None = None
) -> HttpResponse:
    """Show the rating page with a given image or text, or else the next one for this organizer to rate."""
    user = current_user(request)
    next_item, unseen = ratings.next_item(phase, user)
    item = item or next_item
    context = {
        "challenge": phase.challenge,
        "phase": phase,
        "item": item,
        "picture": _picture_url(item) if item else "",
        "unseen": unseen,
        "every_submission": ratings.rates_every_submission(phase),
        "freeze_form": freeze_form,
        "last": ratings.last_answer(phase, user),
        "progress": ratings.progress_of(phase),
        "is_rescoring": rescoring.is_changing(phase),
    }
    return render(request, "manage/phases/rating.html", context)


def _picture_url(item: RatedItem) -> str:
    with Pictures(item.evaluation, item.evaluation.artifacts.values_list("name", flat=True)) as pictures:
        return pictures.get(item.picture)
