"""The page on which organizers choose a phase's ranking scheme, after a preview of the new ranks."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import setup
from challenge.domain.common import phases
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Conflict, Refused
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import previews
from challenge.http.limits import rate_limit
from challenge.models import Phase
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers_of_phase
from challenge.web.manage.phases.ranking_form import RankingSchemeForm


@require_safe
@for_organizers_of_phase
@rate_limit(Rate.ANALYSES)
def ranking_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Show how a phase is ranked. With `?default`, preview a return to the ranking of its settings."""
    if "default" not in request.GET:
        return _render_page(request, phase, RankingSchemeForm(None, phase), None)
    form = RankingSchemeForm(None, phase, restores_default=True)
    changes = None
    try:
        changes = previews.preview_ranking(phase, ranking_schemes.defaults())
    except Refused as refusal:
        messages.error(request, refusal.message)
    return _render_page(request, phase, form, changes)


@action
@for_organizers_of_phase
@rate_limit(Rate.ANALYSES)
def preview(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Show how a phase's ranks would move under the selected ranking scheme, without saving it."""
    form = RankingSchemeForm(request.POST, phase)
    changes = None
    if form.is_valid():
        with refusal_as_error_of(form):
            changes = previews.preview_ranking(phase, form.values())
    return _render_page(request, phase, form, changes)


@action
@for_organizers_of_phase
@rate_limit(Rate.ANALYSES)
def apply(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Save the selected ranking scheme, provided that its effect is still what the organizer previewed."""
    form = RankingSchemeForm(request.POST, phase)
    changes = None
    if form.is_valid():
        with refusal_as_error_of(form):
            changes = previews.preview_ranking(phase, form.values())
            if request.POST.get("previewed") != changes.digest:
                message = (
                    "The ranking scheme was not saved, because its effect on the leaderboard is not what "
                    "you previewed. Check the new preview, then save again."
                )
                raise Conflict("stale", message)
            setup.save(phase, form.values(), by=current_user(request))
            messages.success(
                request, "The ranking scheme was saved. The leaderboard's history shows the change."
            )
            return redirect("manage-phase", phase.challenge.slug, phase.pk)
    return _render_page(request, phase, form, changes)


def _render_page(
    request: HttpRequest, phase: Phase, form: RankingSchemeForm, changes: previews.RankingPreview | None
) -> HttpResponse:
    protocol = phases.active_protocol(phase)
    context = {
        "challenge": phase.challenge,
        "phase": phase,
        "form": form,
        "preview": changes,
        "present_scheme": ranking_schemes.of(phase, protocol),
        "default_scheme": ranking_schemes.default_of(protocol),
        "is_chosen": ranking_schemes.is_chosen(phase),
        "is_supplied": protocol.ranking is not None,
        "preset": protocol.settings.get("preset"),
    }
    return render(request, "manage/phases/ranking.html", context)
