"""List the subcommands of `medalist`, and import each one only when it is asked for."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import typer
from typer.core import TyperGroup


class Subcommand(NamedTuple):
    """Where a subcommand is defined, and under which heading `medalist --help` lists it."""

    module: str  # Below challenge.cli.
    attribute: str  # A function, or a Typer with subcommands of its own.
    heading: str | None = None


_ADMINS, _PARTICIPANTS = "For admins", "For participants"
SUBCOMMANDS = {
    "demo": Subcommand("site.commands", "demo"),
    "serve": Subcommand("site.commands", "serve"),
    "migrate": Subcommand("site.commands", "migrate"),
    "worker": Subcommand("site.commands", "worker"),
    "score": Subcommand("score", "score"),
    "rank": Subcommand("rank", "rank"),
    "doctor": Subcommand("site.doctor", "doctor", _ADMINS),
    "backup": Subcommand("site.maintenance", "backup", _ADMINS),
    "restore": Subcommand("site.maintenance", "restore", _ADMINS),
    "verify": Subcommand("site.maintenance", "verify", _ADMINS),
    "clean": Subcommand("site.maintenance", "clean", _ADMINS),
    "login": Subcommand("client.commands", "login", _PARTICIPANTS),
    "kit": Subcommand("client.commands", "kit", _PARTICIPANTS),
    "check": Subcommand("client.commands", "check", _PARTICIPANTS),
    "submit": Subcommand("client.commands", "submit", _PARTICIPANTS),
    "status": Subcommand("client.commands", "status", _PARTICIPANTS),
    "leaderboard": Subcommand("client.commands", "leaderboard", _PARTICIPANTS),
    "algorithm": Subcommand("algorithm", "app"),
    "challenge": Subcommand("challenge_files", "app"),
    "models": Subcommand("models", "app"),
    "viewer": Subcommand("viewer", "app"),
}


class LazyGroup(TyperGroup):
    """The group of all subcommands. Running one of them imports none of the others."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands()  # type: ignore[assignment]  # Nothing adds a command later.


class _LazyCommands(Mapping[str, object]):
    def __getitem__(self, name: str) -> object:
        subcommand = SUBCOMMANDS[name]
        definition = getattr(import_module(f"challenge.cli.{subcommand.module}"), subcommand.attribute)
        parent = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
        if isinstance(definition, typer.Typer):
            parent.add_typer(definition, name=name, rich_help_panel=subcommand.heading)
        else:
            parent.command(name, rich_help_panel=subcommand.heading)(definition)
        return typer.main.get_group(parent).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(SUBCOMMANDS)

    def __len__(self) -> int:
        return len(SUBCOMMANDS)
