"""Finds the installed kinds, and reads their settings."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from pydantic import ValidationError

from evaluation.contract import Settings, Verifier

GROUP = "medalist.verifiers"


class UnknownKind(LookupError):
    pass


class BadSettings(ValueError):
    pass


def installed() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


@cache
def load(kind: str) -> Verifier[Any]:
    for entry in entry_points(group=GROUP, name=kind):
        verifier: Verifier[Any] = entry.load()()
        return verifier
    raise UnknownKind(f"The kind {kind!r} is not installed. Installed kinds: {', '.join(installed())}.")


def read_settings(kind: str, values: Mapping[str, Any]) -> Settings:
    model: type[Settings] = load(kind).settings_model
    try:
        return model.model_validate(values)
    except ValidationError as error:
        known = ", ".join(model.model_fields)
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: "
            + (f"no such setting (there are {known})" if _unknown(fault) else fault["msg"])
            for fault in error.errors()
        ]
        raise BadSettings(f"Wrong settings. {'; '.join(faults)}.") from None


def _unknown(fault: Mapping[str, Any]) -> bool:
    return fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1
