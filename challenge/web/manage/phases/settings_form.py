"""Build a form for a phase's scoring settings from their JSON Schema."""

from django import forms
from django.http import QueryDict
from django.utils.html import escape
from pydantic import JsonValue

from challenge.domain.blueprints import settings_with_defaults
from challenge.domain.errors import Refused
from challenge.domain.protocols import ground_truth_uploads, verifier_settings
from challenge.models import Phase
from challenge.web.manage.phases.settings_fields import field_for
from evaluation.contract import Preset
from evaluation.pipeline import kinds

PRESET = "preset"
_FILLED_FROM = "filled_from"


class SettingsForm(forms.Form):
    """A form with a field for each of a task's scoring settings.

    An empty field gets the setting's default. If the kind has presets, choosing one fills in the other
    fields: at once in a browser that runs scripts, and otherwise when the form is sent.
    """

    prefix = "settings"

    def __init__(
        self, data: QueryDict | None, phase: Phase, *, page_url: str, preset: str | None = None
    ) -> None:
        """Build the form. With `preset`, it shows that preset's values; "" stands for the defaults."""
        self._kind = phase.task.kind
        verifier = kinds.load(self._kind)
        self._presets = verifier.presets
        self._schemas = verifier.settings_model.model_json_schema()["properties"]
        self._defaults = {name: schema.get("default") for name, schema in self._schemas.items()}
        stored = ground_truth_uploads.current_settings(phase)
        # A template or an import may have stored no more than the name of a preset.
        self._current = self._defaults | (
            settings_with_defaults(self._kind, stored) if self._presets else stored
        )
        if data is not None:
            preset = data.get(self.add_prefix(_FILLED_FROM))
        shown = self._current if preset is None else self._values_under(preset)
        super().__init__(data, initial=shown)
        for name, schema in self._schemas.items():
            self.fields[name] = field_for(name, schema, shown[name])
        if self._presets:
            self._offer_presets(preset, page_url)

    def values(self) -> dict[str, JsonValue]:
        """Return the scoring settings that were filled in on this form, by name."""
        values = {name: self.cleaned_data.get(name) for name in self._schemas}
        values = {name: value for name, value in values.items() if value is not None}
        for name in self._set_by_presets():
            if PRESET in self.changed_data and name not in self.changed_data:
                values.pop(name, None)  # The field still shows the value of the earlier preset.
            elif self.add_prefix(name) in self.data:
                # The preset must not fill an emptied field again.
                values.setdefault(name, self._defaults[name])
        return values

    def clean(self) -> None:
        try:
            verifier_settings.require_valid(self._kind, self.values())
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from None

    def chosen_preset(self) -> Preset | None:
        """Return the preset that the form shows as chosen, if there is one."""
        return self._presets.get(self[PRESET].value()) if self._presets else None

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if not self._is_advanced(field)]

    def advanced_fields(self) -> list[forms.BoundField]:
        """List the fields that few organizers need, which the page folds away."""
        return [field for field in self.visible_fields() if self._is_advanced(field)]

    def advanced_in_use(self) -> list[str]:
        """List the advanced settings that are shown with another value than their default."""
        names = (field.name for field in self.advanced_fields())
        return [name for name in names if self.initial[name] != self._defaults[name]]

    def _is_advanced(self, field: forms.BoundField) -> bool:
        return bool(self._schemas[field.name].get("advanced"))

    def _set_by_presets(self) -> set[str]:
        return {name for preset in self._presets.values() for name in preset.settings}

    def _values_under(self, preset: str) -> dict[str, JsonValue]:
        """Return the phase's settings as they would be with another preset, or with none."""
        kept = {name: value for name, value in self._current.items() if name not in self._set_by_presets()}
        if preset not in self._presets:
            return self._defaults | kept | {PRESET: None}
        return self._defaults | kept | self._presets[preset].settings | {PRESET: preset}

    def _offer_presets(self, filled_from: str | None, page_url: str) -> None:
        """Put the list of presets first, and have a choice in it load the form again with that preset's
        values.
        """
        reloading = {
            "hx-get": page_url,
            "hx-select": "#settings",
            "hx-target": "#settings",
            "hx-swap": "outerHTML",
        }
        self.fields[PRESET] = forms.TypedChoiceField(
            label=PRESET,
            help_text=escape(self._schemas[PRESET].get("description", "")),
            choices=[("", "None"), *((name, preset.title) for name, preset in self._presets.items())],
            empty_value=None,
            required=False,
            widget=forms.Select(reloading),
        )
        for name in self._schemas.keys() - self._set_by_presets() - {PRESET}:
            self.fields[name].widget.attrs["hx-preserve"] = "true"
        if filled_from is not None:
            self.fields[_FILLED_FROM] = forms.CharField(
                widget=forms.HiddenInput, required=False, initial=filled_from
            )
        self.order_fields([PRESET, *(name for name in self._schemas if name not in (PRESET, "exclude"))])
