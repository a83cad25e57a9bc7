"""Build a form for a phase's scoring settings from their JSON Schema."""

import json
from collections.abc import Mapping
from typing import TypedDict

from django import forms
from django.http import QueryDict
from django.utils.html import escape
from pydantic import JsonValue

from challenge.domain.errors import Refused
from challenge.domain.protocols import ground_truth_uploads, verifier_settings
from challenge.models import Phase
from evaluation.pipeline import kinds


class SettingsForm(forms.Form):
    """A form with a field for each of a task's scoring settings.

    An empty field gets the setting's default.
    """

    prefix = "settings"

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        self._kind = phase.task.kind
        properties = kinds.load(self._kind).settings_model.model_json_schema()["properties"]
        defaults = {name: schema.get("default") for name, schema in properties.items()}
        initial = defaults | ground_truth_uploads.current_settings(phase)
        super().__init__(data, initial=initial)
        for name, schema in properties.items():
            self.fields[name] = _field_for(name, schema, initial[name])

    def values(self) -> dict[str, JsonValue]:
        """Return the scoring settings that were filled in on this form, by name."""
        return {name: value for name, value in self.cleaned_data.items() if value is not None}

    def clean(self) -> None:
        try:
            verifier_settings.require_valid(self._kind, self.values())
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from None


class _LinesField(forms.CharField):
    """A form field for a list of strings, which are typed one per line."""

    def prepare_value(self, value: object) -> object:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: object) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class _JsonField(forms.JSONField):
    """A form field for JSON that shows a missing value as empty instead of as "null"."""

    def prepare_value(self, value: object) -> str:
        return "" if value is None else super().prepare_value(value)


class _FieldOptions(TypedDict):
    label: str
    help_text: str
    required: bool


def _field_for(name: str, schema: Mapping[str, object], initial: JsonValue) -> forms.Field:
    """Return the form field that suits a setting's JSON Schema. A complex setting is typed as JSON."""
    options = _FieldOptions(label=name, help_text=escape(schema.get("description", "")), required=False)
    match schema:
        case {"enum": list(choices), "type": "string"}:
            return forms.TypedChoiceField(
                choices=[(each, each) for each in choices], empty_value=None, **options
            )
        case {"type": "boolean"}:
            return forms.BooleanField(**options)
        case {"type": "integer"}:
            return forms.IntegerField(**options)
        case {"type": "number"}:
            return forms.FloatField(**options)
        case {"type": "string"}:
            return forms.CharField(empty_value=None, **options)
        case {"type": "array", "items": {"type": "string"}}:
            options["help_text"] += " Write one value per line."
            return _LinesField(widget=forms.Textarea({"rows": 2}), **options)
    options["help_text"] += " Write the value as JSON."
    rows = min(6, 1 + len(json.dumps(initial)) // 60)
    return _JsonField(widget=forms.Textarea({"rows": rows}), **options)
