"""The form in which organizers choose how a phase is ranked."""

import copy

from django import forms
from django.http import QueryDict

from challenge.domain.common import phases
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.leaderboards.ranking_checks import Breakdowns
from challenge.domain.leaderboards.ranking_schemes import MetricOnPart, RankingScheme
from challenge.models import Phase, Scheme
from evaluation.contract import Metric
from evaluation.contract.presets import MAX_WEIGHT, MIN_WEIGHT
from evaluation.ranking.result_tables import PART

_MIN_TIE_BREAK_FIELDS = 2


class RankingSchemeForm(forms.Form):
    """Shows the ranking that is in effect, wherever it comes from, and tells which fields a change must set.

    With `restores_default`, it shows the ranking that the phase would have without its organizers' choices.
    """

    restores_default = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, phase: Phase, *, restores_default: bool = False) -> None:
        protocol = phases.active_protocol(phase)
        self._phase = phase
        self._metrics = protocol.metrics
        self._present = ranking_schemes.of(phase, protocol)
        self._default = ranking_schemes.default_of(protocol)
        shown = self._default if restores_default else self._present
        super().__init__(data, initial=_initial_values(shown) | {"restores_default": restores_default})
        breakdowns = Breakdowns(protocol)
        parts = {metric: breakdowns.parts_of(metric) for metric in self._metrics}
        self._add_metric_fields()
        self._add_scheme_fields(breakdowns.groupings, has_parts=any(parts.values()))
        self._add_tie_break_fields(parts)
        with_parts = [
            metric
            for metric in self._metrics
            if parts[metric] or metric in self._present.part_columns or metric in shown.part_columns
        ]
        self.fields["part_columns"] = forms.MultipleChoiceField(
            choices=[(metric.name, metric.label) for metric in with_parts],
            label="Show a column for each part of",
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="These columns change no rank.",
        )

    def _add_metric_fields(self) -> None:
        choices = [(metric.name, metric.label) for metric in self._metrics]
        self.fields["primary_metric"] = forms.ChoiceField(
            choices=choices,
            help_text="The primary metric also decides which of a team's submissions is on the leaderboard.",
        )
        self.fields["combined_metrics"] = forms.MultipleChoiceField(
            choices=choices,
            label="Combine it with",
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text=(
                "If you choose metrics besides the primary one, teams are ranked in each metric, and then "
                "by the mean of those ranks."
            ),
        )
        for metric in self._metrics:
            self.fields[_weight_field(metric)] = forms.FloatField(
                label=metric.label,
                label_suffix="",
                required=False,
                min_value=MIN_WEIGHT,
                max_value=MAX_WEIGHT,
                widget=forms.NumberInput({"placeholder": "1"}),
            )

    def _add_scheme_fields(self, groupings: list[str], *, has_parts: bool) -> None:
        self.fields["scheme"] = forms.ChoiceField(choices=Scheme.choices, widget=forms.RadioSelect)
        self.fields["holm"] = forms.BooleanField(
            label="Adjust test-then-rank by Holm's method", label_suffix="", required=False
        )
        self.fields["combine_per_case"] = forms.BooleanField(
            label="Average the ranks within each case first",
            label_suffix="",
            required=False,
            help_text=(
                "For the schemes that rank within each case. A team's ranks in all metrics and parts of a "
                "case are averaged, as in BraTS. Otherwise each metric gets a ranking of its own."
            ),
        )
        names = [PART if has_parts else "", *groupings, self._present.rank_within, self._default.rank_within]
        choices = [
            (name, "Each part, such as a region or organ" if name == PART else f"Each subgroup by {name}")
            for name in dict.fromkeys(filter(None, names))
        ]
        self.fields["rank_within"] = forms.ChoiceField(
            choices=[("", "Nothing: average the scores first"), *choices],
            label="Rank separately on",
            required=False,
            help_text="The ranks on the single parts or subgroups are then averaged.",
        )

    def _add_tie_break_fields(self, parts: dict[Metric, list[str] | None]) -> None:
        offered = [MetricOnPart(metric, part) for metric, own in parts.items() for part in ("", *(own or ()))]
        in_use = [*self._present.tie_breaks, *self._default.tie_breaks]
        choices = [(each.name, each.label) for each in dict.fromkeys([*offered, *in_use])]
        # There is always room for one more.
        count = max(len(self._present.tie_breaks) + 1, len(self._default.tie_breaks), _MIN_TIE_BREAK_FIELDS)
        for index in range(count):
            self.fields[f"tie_break_{index}"] = forms.ChoiceField(
                choices=[("", "Nothing: tied teams share the rank"), *choices],
                label="Then by" if index else "Break ties by",
                required=False,
            )

    @property
    def weight_fields(self) -> list[forms.BoundField]:
        return [self[_weight_field(metric)] for metric in self._metrics]

    @property
    def tie_break_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("tie_break_")]

    def values(self) -> dict[str, object]:
        """Return the values for the phase's fields that give it the ranking in this valid form.

        What the organizer left as it was is not written, so that it goes on following the preset.
        """
        data = self.cleaned_data
        ranking = [data["primary_metric"], *data["combined_metrics"]]
        weights = {
            metric.name: data[_weight_field(metric)] for metric in self._metrics if metric.name in ranking
        }
        values: dict[str, object] = {
            **{
                name: data[name]
                for name in ("primary_metric", "scheme", "holm", "rank_within", "combine_per_case")
            },
            "combined_metrics": [name for name in data["combined_metrics"] if name != data["primary_metric"]],
            "metric_weights": {name: weight for name, weight in weights.items() if weight not in (None, 1)},
            "tie_breaks": list(
                dict.fromkeys(filter(None, (data[field.name] for field in self.tie_break_fields)))
            ),
        }
        changed = copy.copy(self._phase)
        vars(changed).update(values, part_columns=data["part_columns"])
        chosen = ranking_schemes.of(changed, phases.active_protocol(changed))
        if data["restores_default"] and chosen == self._default:
            return ranking_schemes.defaults()
        if chosen.ranks_like(self._present):
            values = {}
        if chosen.part_columns != self._present.part_columns:
            values["part_columns"] = data["part_columns"]
        return values


def _weight_field(metric: Metric) -> str:
    return f"weight_{metric.name}"


def _initial_values(scheme: RankingScheme) -> dict[str, object]:
    weights = {_weight_field(metric): scheme.weight_of(metric) for metric in scheme.metrics}
    return {
        "primary_metric": scheme.primary.name,
        "combined_metrics": [metric.name for metric in scheme.metrics[1:]],
        **(weights if scheme.weights else {}),
        "scheme": scheme.name,
        "holm": scheme.holm,
        "rank_within": scheme.rank_within,
        "combine_per_case": scheme.combine_per_case,
        **{f"tie_break_{index}": tie_break.name for index, tie_break in enumerate(scheme.tie_breaks)},
        "part_columns": [metric.name for metric in scheme.part_columns],
    }
