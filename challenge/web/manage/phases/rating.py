"""The page on which organizers rate, and freeze their ratings."""

from uuid import UUID

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.common import audit
from challenge.domain.errors import NotFound
from challenge.domain.protocols import ratings, rescoring
from challenge.http import downloads
from challenge.models import Challenge, Protocol, RatedItem
from challenge.web.common.requests import handled, posted, signed_in, unknown_act
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import ReasonForm
from challenge.web.manage.phases.phase_page import phase_of
from challenge.web.submissions.pictures import Pictures


@for_organizers
def rating_page(request: HttpRequest, challenge: Challenge, phase: int) -> HttpResponse:
    found, user, sent = phase_of(challenge, phase), signed_in(request), request.POST
    if not ratings.is_rated(found):
        raise NotFound("not-found", "Runs of this task are not rated by people.")
    again, every_submission = None, ratings.rates_every_submission(found)
    freezing = ReasonForm(posted(request, "freeze"), "Reason, for the teams", name="freeze")
    freezing.initial["reason"] = (
        "The organizers have rated what could not be checked automatically."
        if every_submission
        else "The organizers' ratings replace provisional scores."
    )
    match sent.get("act"):
        case None:
            pass
        case "yes" | "no" as answer:
            ratings.rate(
                found, case=sent.get("case", ""), key=sent.get("key", ""), yes=answer == "yes", by=user
            )
            return redirect(request.path)
        case "undo":
            again = ratings.undo(found, key=sent.get("last", ""), by=user)
        case "freeze":
            if handled(request, freezing, lambda data: ratings.freeze(found, reason=data["reason"], by=user)):
                return redirect("manage-truth", challenge.slug, phase)
        case _:
            raise unknown_act()
    item, unseen = ratings.next_item(found, user)
    context = {
        "challenge": challenge,
        "phase": found,
        "item": again or item,
        "picture": _picture(again or item),
        "unseen": unseen,
        "every_submission": every_submission,
        "freezing": freezing,
        "last": ratings.last_answer(found, user),
        "standing": ratings.progress_of(found),
        "changing": rescoring.is_changing(found),
    }
    return render(request, "manage/phases/rating.html", context)


@require_safe
@for_organizers
def ratings_file(request: HttpRequest, challenge: Challenge, protocol: UUID) -> FileResponse:
    found = get_object_or_404(Protocol, phase__task__challenge=challenge, pk=protocol)
    if found.ratings is None:
        raise NotFound("not-found", "This protocol has no ratings.")
    audit.record(signed_in(request), "ratings.downloaded", found)
    return downloads.file_response(found.ratings, f"ratings-{found}.jsonl")


def _picture(item: RatedItem | None) -> str:
    if item is None:
        return ""
    with Pictures(item.evaluation, item.evaluation.artifacts.values_list("name", flat=True)) as pictures:
        return pictures.get(item.picture)
