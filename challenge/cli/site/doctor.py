"""`medalist doctor`."""

import json
import os
import threading
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import OUR_FAULT
from challenge.cli.site.commands import Data, enter
from challenge.config.data_folder import DEFAULT

if TYPE_CHECKING:
    from challenge.domain.operations.doctor.findings import Check


class Name(StrEnum):
    DATABASE = "database"
    BROKER = "broker"
    STORAGE = "storage"
    MAIL = "mail"
    WORKERS = "workers"
    GPU = "gpu"
    MODELS = "models"
    THIS_WORKER = "this-worker"


def doctor(
    checks: Annotated[
        list[Name] | None,
        typer.Argument(metavar="[CHECK]...", help=f"{', '.join(Name)}. By default all but the last."),
    ] = None,
    data: Data = Path(DEFAULT),
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    mail_to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send a test message.")] = None,
) -> None:
    """Check a site from this host, changing nothing. Exits with 1 if a check fails."""
    names = checks or [name for name in Name if name != Name.THIS_WORKER]
    lines = []
    for name, status, message in _examine([*names, *[Name.MAIL] * bool(mail_to)], data, mail_to):
        lines.append({"check": name, "status": status, "message": message})
        if not as_json:
            print(f"{status:<8} {name:<9} {message}", flush=True)
    healthy = all(line["status"] != "failed" for line in lines)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": lines}, indent=1), flush=True)
    _leave(0 if healthy else OUR_FAULT)


def _examine(names: list[Name], data: Path, mail_to: str | None) -> Iterator[tuple[str, str, str]]:
    folder = data.expanduser().resolve()
    if not (folder if os.environ.get("DATABASE_URL") else folder / "medalist.sqlite3").exists():
        # Loading the settings would make one there.
        message = f"There is no site in {folder}. Give the --data and environment that the site runs with."
        yield from ((name, "failed", message) for name in dict.fromkeys(names))
        return
    enter(folder)
    _load_django(models_only=set(names) == {Name.THIS_WORKER})
    from challenge.domain.operations.doctor import findings

    for name, finding in findings.run({name: _check(name, mail_to) for name in names}):
        yield name, *finding


def _load_django(*, models_only: bool) -> None:
    import django
    from django.apps import apps

    if models_only:  # A health check runs every few seconds, and the admin panel imports every page.
        apps.populate(
            ["django.contrib.contenttypes", "django.contrib.auth", "challenge.apps.ChallengeConfig"]
        )
    else:
        django.setup()


def _check(name: Name, mail_to: str | None) -> "Check":
    from challenge.domain.operations.doctor import workers
    from challenge.domain.operations.doctor.findings import Check

    if name == Name.THIS_WORKER:
        return Check(workers.this_worker, seconds=10)
    from challenge.domain.operations.doctor import scoring, services

    return {
        Name.DATABASE: Check(services.database),
        Name.BROKER: Check(services.broker),
        Name.STORAGE: Check(services.storage),
        Name.MAIL: Check(partial(services.mail, mail_to)),
        Name.WORKERS: Check(workers.workers),
        Name.GPU: Check(scoring.gpu, seconds=scoring.GPU_SECONDS + 10),
        Name.MODELS: Check(scoring.models, seconds=300, if_late="warning"),  # It may hash many gigabytes.
    }[name]


def _leave(status: int) -> None:
    if any(thread.name == "check" for thread in threading.enumerate()):
        os._exit(status)  # Python would wait for the threads that a late check's library has started.
    raise typer.Exit(status)
