"""Choosing how a phase is ranked, with a preview of what would move."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from challenge.domain.challenges import setup
from challenge.domain.common import phases
from challenge.domain.errors import Conflict
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import previews
from challenge.models import Challenge, Phase, Protocol, Scheme
from challenge.web.common.requests import handled, signed_in
from challenge.web.manage.access import for_organizers
from challenge.web.manage.phases.phase_page import phase_of


class MethodForm(forms.Form):
    primary_metric = forms.ChoiceField(help_text="It picks the run that counts for each team.")
    combined_metrics = forms.MultipleChoiceField(
        label="Combine it with",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Teams are then ranked in each metric, and by the mean of those ranks.",
    )
    scheme = forms.ChoiceField(choices=Scheme.choices, widget=forms.RadioSelect)
    holm = forms.BooleanField(label="Adjust test-then-rank by Holm's method", required=False)

    def __init__(self, data: Any, phase: Phase, protocol: Protocol) -> None:
        initial = {name: getattr(phase, name) for name in ranking_schemes.FIELDS}
        super().__init__(
            data, initial=initial | {"primary_metric": ranking_schemes.primary_metric(phase, protocol).name}
        )
        fields: Any = self.fields
        for name in ("primary_metric", "combined_metrics"):
            fields[name].choices = [(metric.name, metric.label) for metric in protocol.metrics]

    def values(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}


@for_organizers
def ranking_page(request: HttpRequest, challenge: Challenge, phase: int) -> HttpResponse:
    """Preview the selected ranking. Save it only if that very selection had that very preview before."""
    found = phase_of(challenge, phase)
    protocol, act = phases.active_protocol(found), request.POST.get("act")
    form = MethodForm(request.POST if act else None, found, protocol)
    context = {
        "challenge": challenge,
        "phase": found,
        "form": form,
        "method": ranking_schemes.of(found, protocol),
    }
    context["preview"] = None

    def preview_or_save(_: object) -> None:
        context["preview"] = preview = previews.preview_ranking(found, form.values())
        if act != "apply":
            return
        if request.POST.get("previewed") != preview.digest:
            message = "Nothing was saved, since this is not what you previewed. Look at the new preview."
            raise Conflict("stale", message)
        setup.save(found, form.values(), by=signed_in(request))

    if handled(request, form, preview_or_save) and act == "apply":
        messages.success(request, "Saved. The board's history shows the change.")
        return redirect("manage-phase", challenge.slug, found.pk)
    return render(request, "manage/phases/ranking.html", context)
