"""The page on which organizers choose a phase's ranking scheme, after a preview of the new ranks."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import setup
from challenge.domain.common import phases
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Conflict
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import previews
from challenge.http.limits import rate_limit
from challenge.models import Phase, Scheme
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers_of_phase


class RankingSchemeForm(forms.Form):
    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        protocol = phases.active_protocol(phase)
        self.present_scheme = ranking_schemes.of(phase, protocol)
        initial = {name: getattr(phase, name) for name in ranking_schemes.FIELDS}
        initial["primary_metric"] = ranking_schemes.primary_metric(phase, protocol).name
        super().__init__(data, initial=initial)
        metrics = [(metric.name, metric.label) for metric in protocol.metrics]
        self.fields["primary_metric"] = forms.ChoiceField(
            choices=metrics,
            help_text="The primary metric also decides which of a team's submissions is on the leaderboard.",
        )
        self.fields["combined_metrics"] = forms.MultipleChoiceField(
            choices=metrics,
            label="Combine it with",
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text=(
                "If you choose metrics besides the primary one, teams are ranked in each metric, and then "
                "by the mean of those ranks."
            ),
        )
        self.fields["scheme"] = forms.ChoiceField(choices=Scheme.choices, widget=forms.RadioSelect)
        self.fields["holm"] = forms.BooleanField(
            label="Adjust test-then-rank by Holm's method", required=False
        )

    def values(self) -> dict[str, object]:
        """Return the values of a valid form that differ from the phase's present ranking settings."""
        return {name: self.cleaned_data[name] for name in self.changed_data}


@require_safe
@for_organizers_of_phase
@rate_limit(Rate.ANALYSES)
def ranking_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    return _render_page(request, phase, RankingSchemeForm(None, phase), None)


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
    context = {"challenge": phase.challenge, "phase": phase, "form": form, "preview": changes}
    return render(request, "manage/phases/ranking.html", context)
