"""Find the installed task kinds by their entry points, and validate a task's settings."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points

from pydantic import ValidationError

from evaluation.contract import Settings, Verifier

GROUP = "medalist.verifiers"


class UnknownKind(LookupError):
    """Raised when no installed package provides the task kind."""


class BadSettings(ValueError):
    """Raised when a task's settings have an unknown name or an invalid value."""


def installed() -> list[str]:
    """List the names of the installed task kinds.

    The list is cached, since the search is too slow for a page.
    """
    return _installed(tuple(sys.path))


@cache
def _installed(path: tuple[str, ...]) -> list[str]:
    return sorted(entry_points(group=GROUP).names)


@cache
def load(kind: str) -> Verifier[Settings]:
    """Return this process's one instance of a task kind's scoring class (verifier), or raise UnknownKind."""
    for entry in entry_points(group=GROUP, name=kind):
        verifier: Verifier[Settings] = entry.load()()
        return verifier
    raise UnknownKind(f"The task kind {kind!r} is not installed. Installed kinds: {', '.join(installed())}.")


def load_if_installed(kind: str) -> Verifier[Settings] | None:
    """Return the scoring code (verifier) of a task kind, or None if that kind is not installed."""
    return load(kind) if kind in installed() else None


def read_settings(kind: str, values: Mapping[str, object]) -> Settings:
    """Validate a task's settings against its kind, and fill in the defaults. Raise BadSettings if invalid."""
    model = load(kind).settings_model
    try:
        return model.model_validate(values)
    except ValidationError as error:
        messages: dict[str, str] = {}
        for detail in error.errors():
            name = str(detail["loc"][0]) if detail["loc"] else "settings"
            message = detail["msg"]
            if detail["loc"] and name not in model.model_fields:
                message = f"no such setting (there are {', '.join(model.model_fields)})"
            # A setting that accepts several types has an error for each. The first is enough.
            messages.setdefault(name, message)
        listed = "; ".join(f"{name}: {message}" for name, message in messages.items())
        raise BadSettings(f"Wrong settings. {listed}.") from None
