"""A form made from a verifier's settings model."""

import json
from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.html import escape

from challenge.domain.errors import Refused
from challenge.domain.protocols import verifier_settings
from evaluation.pipeline import kinds


class _Lines(forms.CharField):
    """A list of texts, one a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class _Json(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else super().prepare_value(value)


class SettingsForm(forms.Form):
    """A field that is left empty takes the verifier's default."""

    prefix = "settings"

    def __init__(self, data: Any, kind: str, values: Mapping[str, Any]) -> None:
        model, self._kind = kinds.load(kind).settings_model, kind
        properties = model.model_json_schema()["properties"]
        initial = {name: schema.get("default") for name, schema in properties.items()} | dict(values)
        super().__init__(data, initial=initial)
        for name, schema in properties.items():
            self.fields[name] = _field(
                schema, initial[name], label=name, help_text=escape(schema.get("description", ""))
            )

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value is not None}

    def clean(self) -> None:
        try:
            verifier_settings.require_valid(self._kind, self.values())
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from None


def _field(schema: Mapping[str, Any], initial: Any, **options: Any) -> forms.Field:
    options["required"] = False
    match schema:
        case {"enum": choices, "type": "string"}:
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
            options["help_text"] += " One a line."
            return _Lines(widget=forms.Textarea({"rows": 2}), **options)
    options["help_text"] += " As JSON."
    return _Json(widget=forms.Textarea({"rows": min(6, 1 + len(json.dumps(initial)) // 60)}), **options)
