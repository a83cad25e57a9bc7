"""The base class of settings that a preset can fill in."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from evaluation import wording
from evaluation.contract import Details, Preset, Problem, Settings

ADVANCED: Details = {
    "advanced": True
}  # As a field's `json_schema_extra`, it folds the field away in the form.
PRESET_HELP = "A known challenge, which fills in the other settings and the ranking."


class PresetSettings(Settings):
    """Settings whose field `preset` names a known challenge, which supplies the values that are not given.

    A subclass sets `PRESETS`, and declares `preset` again with the names of those presets as its type.
    """

    PRESETS: ClassVar[Mapping[str, Preset]] = {}

    preset: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_preset(cls, given: object) -> object:
        if isinstance(given, dict) and (preset := cls.PRESETS.get(str(given.get("preset")))):
            return preset.settings | given
        return given

    @model_validator(mode="after")
    def _the_preset_has_an_effect(self) -> Self:
        """Refuse a preset that is overridden in full, as when only its name is edited in an exported file."""
        if not (overridden := self.differences_from_preset()):
            return self
        for other in (None, *self.PRESETS):
            if not self._differences_from(other):
                source = f"those of the preset {other}" if other else "the defaults"
                raise ValueError(
                    f"the preset is {self.preset}, but the other settings are {source}. To use "
                    f"{self.preset}, remove these settings: {wording.listing(overridden)}"
                )
        return self

    def free_of(self, original: Self) -> set[str]:
        """Name the settings that may differ from `original`, the values of a preset, with the same scores."""
        return {"exclude"}

    def differences_from_preset(self) -> list[str]:
        """List the settings that can change a score, and whose values are not those of the chosen preset."""
        return self._differences_from(self.preset) if self.preset else []

    def preset_warnings(self) -> list[Problem]:
        """Return a warning for organizers if the settings depart from the chosen preset."""
        if not (changed := self.differences_from_preset()):
            return []
        message = (
            f"These settings differ from the preset {self.preset}, so the scores may differ from that "
            f"challenge's: {wording.listing(changed)}."
        )
        return [Problem.warning("preset-changed", message)]

    def _differences_from(self, preset: str | None) -> list[str]:
        original = type(self).model_validate(self.PRESETS[preset].settings if preset else {})
        free = self.free_of(original) | {"preset"}
        return [name for name, value in self if name not in free and value != getattr(original, name)]
