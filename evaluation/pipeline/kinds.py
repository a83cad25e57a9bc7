"""Finds the installed kinds, and reads their settings."""

import sys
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
    """As this process first found them: looking takes longer than a page may."""
    return _installed(tuple(sys.path))


@cache
def _installed(path: tuple[str, ...]) -> list[str]:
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
        faults: dict[str, str] = {}
        for fault in error.errors():  # Of a setting that takes several forms, the first form's fault.
            name = str(fault["loc"][0]) if fault["loc"] else "settings"
            unknown = f"no such setting (there are {', '.join(model.model_fields)})"
            faults.setdefault(
                name, fault["msg"] if name in model.model_fields or not fault["loc"] else unknown
            )
        listed = "; ".join(f"{name}: {fault}" for name, fault in faults.items())
        raise BadSettings(f"Wrong settings. {listed}.") from None
