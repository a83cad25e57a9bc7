"""Check a phase's scoring settings with the scoring code (verifier) for its type of task."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from challenge.domain.blueprints import settings_with_defaults
from challenge.domain.errors import Refused
from evaluation.contract import Settings
from evaluation.pipeline import kinds

SettingValues = Mapping[str, JsonValue]


def require_valid(kind: str, values: SettingValues) -> Settings:
    """Parse scoring settings with the task's pydantic model, or refuse them with a message that names each
    error.
    """
    try:
        return kinds.read_settings(kind, values)
    except (kinds.BadSettings, kinds.UnknownKind) as error:
        raise Refused("settings", str(error)) from None


@dataclass(frozen=True)
class CheckedSettings:
    """What a task's scoring code (verifier) reports about one set of scoring settings."""

    with_defaults: dict[str, JsonValue]  # Settings that the verifier rejects are kept as they were given.
    ground_truth_queue: str  # The queue whose workers can validate ground truth under these settings.
    error: str  # Empty if the verifier accepts the settings.

    def require_valid(self) -> None:
        if self.error:
            raise Refused("settings", self.error)


def check(kind: str, values: SettingValues) -> CheckedSettings:
    """Have a task's scoring code check some settings.

    This runs plug-in code, so call it before locking a phase.
    """
    try:
        parsed = require_valid(kind, values)
    except Refused as refusal:
        return CheckedSettings(settings_with_defaults(kind, values), "cpu", refusal.message)
    return CheckedSettings(settings_with_defaults(kind, values), kinds.load(kind).truth_queue(parsed), "")


class SettingsChecker:
    """Remembers the results of checking scoring settings, so that an import can check them all before
    locking.
    """

    def __init__(self) -> None:
        self._answers: dict[tuple[str, str], CheckedSettings] = {}

    def check(self, kind: str, values: SettingValues) -> CheckedSettings:
        key = (kind, json.dumps(dict(values), sort_keys=True))
        if key not in self._answers:
            self._answers[key] = check(kind, values)
        return self._answers[key]
