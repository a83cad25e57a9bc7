"""Build the form for the settings with which a phase runs algorithms, from their JSON Schema."""

from django import forms
from django.http import QueryDict
from pydantic import JsonValue, ValidationError

from challenge.domain.protocols import algorithm_setup
from challenge.models import Phase
from challenge.web.manage.phases.settings_fields import field_for
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.sandbox.description import Limits

_LIMITS = Limits.model_json_schema()["properties"]
_SETTINGS = AlgorithmSettings.model_json_schema()["properties"]
del _SETTINGS["limits"]
_FOLDED_AWAY = {*_LIMITS, "input_sockets", "output_socket"} - {"seconds", "memory_mb"}


class AlgorithmForm(forms.Form):
    """A form with a field for each setting of running algorithms, and for each limit.

    An empty field gets the setting's default.
    """

    prefix = "algorithm"

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        stored = algorithm_setup.current(phase)["algorithm"] or {}
        limits = stored.get("limits")
        schemas = _SETTINGS | _LIMITS
        shown = {name: schema.get("default") for name, schema in schemas.items()}
        shown |= stored | (limits if isinstance(limits, dict) else {})
        super().__init__(data, initial=shown)
        for name, schema in schemas.items():
            self.fields[name] = field_for(name, schema, shown[name])
            self.fields[name].label = schema["title"]
        # Its schema allows text or null, for which a scoring setting would be typed as JSON.
        self.fields["output_socket"] = field_for(
            "Output socket", _SETTINGS["output_socket"] | {"type": "string"}, None
        )

    def values(self) -> dict[str, JsonValue]:
        """Return the settings that were filled in on this form, as `AlgorithmSettings` takes them."""
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        limits = {name: given.pop(name) for name in _LIMITS if name in given}
        return given | {"limits": limits}

    def clean(self) -> None:
        try:
            AlgorithmSettings.model_validate(self.values())
        except ValidationError as error:
            for details in error.errors():
                names = [key for key in details["loc"] if isinstance(key, str) and key in self.fields]
                name = names[0] if names else None
                if name not in self.errors:
                    self.add_error(name, _in_words(name, details["type"], details["msg"]))

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in _FOLDED_AWAY]

    def advanced_fields(self) -> list[forms.BoundField]:
        """List the fields that few organizers need, which the page folds away."""
        return [field for field in self if field.name in _FOLDED_AWAY]


def _in_words(name: str | None, error_type: str, message: str) -> str:
    """Reword those of pydantic's messages that would not tell an organizer what to type."""
    if name == "examples" and error_type in ("missing", "too_short"):
        return "Give the id of at least one case, on which algorithms are tried first."
    if error_type == "string_pattern_mismatch":
        return "Give a path such as images/ct or age.json, made of letters, digits, - and _."
    return f"{message.removeprefix('Value error, ').replace('Input should', 'It should').removesuffix('.')}."
