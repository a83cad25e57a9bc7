"""Bring a phase's scoring settings into one form, so that they can be compared and written out."""

from collections.abc import Mapping

from pydantic import (
    JsonValue,
)

from evaluation.pipeline import kinds


def settings_with_defaults(kind: str, values: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Fill in the defaults of a phase's scoring settings and sort them, so that equal settings compare equal.

    Settings that the task's scoring code rejects are only sorted.
    """
    ordered = {key: _with_sorted_keys(values[key]) for key in sorted(values, key=str)}
    try:
        settings = kinds.read_settings(kind, ordered)
    except (kinds.BadSettings, kinds.UnknownKind):
        return ordered
    completed = settings.model_dump(mode="json")
    completed["exclude"] = sorted(set(settings.exclude))
    return completed


def _with_sorted_keys(value: JsonValue) -> JsonValue:
    """Sort the keys of a JSON value at every depth, because PostgreSQL does not keep their order."""
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return [_with_sorted_keys(item) for item in value]
    return value
