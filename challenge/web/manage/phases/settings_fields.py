"""Choose the form field for one scoring setting from its JSON Schema."""

import json
from collections.abc import Mapping
from typing import TypedDict

from django import forms
from django.utils.html import escape
from pydantic import JsonValue


class _LinesField(forms.CharField):
    """A form field for a list of strings, which are typed one per line."""

    def prepare_value(self, value: object) -> object:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: object) -> list[str] | None:
        if value is None:  # The form was sent without this field.
            return None
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]

    def has_changed(self, initial: object, data: object) -> bool:
        return initial != self.clean(data)


class _CheckboxesField(forms.MultipleChoiceField):
    """A form field for a list of names out of a fixed set. With none ticked, the setting gets its default."""

    widget = forms.CheckboxSelectMultiple({"class": "choices"})

    def clean(self, value: object) -> list[str] | None:
        return super().clean(value) or None


class _JsonField(forms.JSONField):
    """A form field for JSON that shows a missing value as empty instead of as "null"."""

    def prepare_value(self, value: object) -> str:
        return "" if value is None else super().prepare_value(value)


class _FieldOptions(TypedDict):
    label: str
    help_text: str
    required: bool


def field_for(name: str, schema: Mapping[str, object], initial: JsonValue) -> forms.Field:
    """Return the form field that suits a setting's JSON Schema. A complex setting is typed as JSON."""
    options = _FieldOptions(label=name, help_text=escape(schema.get("description", "")), required=False)
    match schema:
        case {"enum": list(choices), "type": "string" | "integer" as type_}:
            return forms.TypedChoiceField(
                choices=[(each, each) for each in choices],
                coerce=int if type_ == "integer" else str,
                empty_value=None,
                **options,
            )
        case {"type": "boolean"}:
            return forms.BooleanField(**options)
        case {"type": "integer"} | {"anyOf": [{"type": "integer"}, {"type": "null"}]}:
            return forms.IntegerField(**options)
        case {"type": "number"} | {"anyOf": [{"type": "number"}, {"type": "null"}]}:
            return forms.FloatField(**options)
        case {"type": "string"}:
            return forms.CharField(empty_value=None, **options)
        case {"type": "array", "items": {"enum": list(choices), "type": "string"}}:
            # Browsers send boxes in the page's order, so the present values come first to keep their order.
            ticked = [each for each in initial if each in choices] if isinstance(initial, list) else []
            ordered = dict.fromkeys([*ticked, *choices])
            return _CheckboxesField(choices=[(each, each) for each in ordered], **options)
        case {"type": "array", "items": {"type": "string"}}:
            options["help_text"] += " Write one value per line."
            return _LinesField(widget=forms.Textarea({"rows": 2}), **options)
    options["help_text"] += " Write the value as JSON."
    rows = min(6, 1 + len(json.dumps(initial)) // 60)
    return _JsonField(widget=forms.Textarea({"rows": rows}), **options)
