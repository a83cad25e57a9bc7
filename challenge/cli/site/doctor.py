"""The command `medalist doctor`, which checks that a host is set up to run the site."""

import json
import os
import threading
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from challenge.cli.exit_codes import FAILED
from challenge.cli.site.commands import DataFolder, load_settings, require_server
from challenge.config.data_folder import DEFAULT

if TYPE_CHECKING:
    from challenge.domain.operations.doctor.findings import DoctorCheck


class CheckName(StrEnum):
    """The names of the checks that `medalist doctor` can run."""

    DATABASE = "database"
    BROKER = "broker"
    STORAGE = "storage"
    MAIL = "mail"
    WORKERS = "workers"
    GPU = "gpu"
    MODELS = "models"
    SANDBOX = "sandbox"
    THIS_WORKER = "this-worker"


def doctor(
    checks: Annotated[
        list[CheckName] | None,
        typer.Argument(
            metavar="[CHECK]...",
            help=f"The checks to run: {', '.join(CheckName)}. By default, all but this-worker.",
        ),
    ] = None,
    data: DataFolder = Path(DEFAULT),
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome of each check as JSON.")] = False,
    mail_to: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send a test message to this email address.")
    ] = None,
) -> None:
    """Check from this host that a site's services work, such as its database, storage and workers.

    Nothing is changed. Exits with 1 if a check fails.
    """
    require_server()
    names = checks or [name for name in CheckName if name != CheckName.THIS_WORKER]
    if mail_to:
        names = [*names, CheckName.MAIL]
    lines = []
    for name, status, message in _run_checks(names, data, mail_to):
        lines.append({"check": name, "status": status, "message": message})
        if not as_json:
            print(f"{status:<8} {name:<9} {message}", flush=True)
    healthy = all(line["status"] != "failed" for line in lines)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": lines}, indent=1), flush=True)
    _exit(0 if healthy else FAILED)


def _run_checks(names: list[CheckName], data: Path, mail_to: str | None) -> Iterator[tuple[str, str, str]]:
    """Run the named health checks of a site's installation, and yield each one's name, status and message."""
    folder = data.expanduser().resolve()
    must_exist = folder if os.environ.get("DATABASE_URL") else folder / "medalist.sqlite3"
    if not must_exist.exists():
        # Loading the settings would create an empty site there.
        message = f"There is no site in {folder}. Give the --data and environment that the site runs with."
        yield from ((name, "failed", message) for name in dict.fromkeys(names))
        return
    load_settings(folder)
    _load_django(models_only=set(names) == {CheckName.THIS_WORKER})
    from challenge.domain.operations.doctor import findings

    for name, finding in findings.run({name: _make_check(name, mail_to) for name in names}):
        yield name, *finding


def _load_django(*, models_only: bool) -> None:
    import django
    from django.apps import apps

    # A container's health check runs every few seconds, and a full set-up imports every view.
    if models_only:
        apps.populate(
            ["django.contrib.contenttypes", "django.contrib.auth", "challenge.apps.ChallengeConfig"]
        )
    else:
        django.setup()


def _make_check(name: CheckName, mail_to: str | None) -> "DoctorCheck":
    from challenge.domain.operations.doctor import workers
    from challenge.domain.operations.doctor.findings import DoctorCheck

    if name == CheckName.THIS_WORKER:
        return DoctorCheck(workers.this_worker, seconds=10)
    from challenge.domain.operations.doctor import sandbox, scoring, services

    return {
        CheckName.DATABASE: DoctorCheck(services.database),
        CheckName.BROKER: DoctorCheck(services.broker),
        CheckName.STORAGE: DoctorCheck(services.storage),
        CheckName.MAIL: DoctorCheck(partial(services.mail, mail_to)),
        CheckName.WORKERS: DoctorCheck(workers.workers),
        CheckName.GPU: DoctorCheck(scoring.gpu, seconds=scoring.GPU_SECONDS + 10),
        CheckName.MODELS: DoctorCheck(
            scoring.models, seconds=300, status_on_timeout="warning"
        ),  # It may hash many gigabytes.
        CheckName.SANDBOX: DoctorCheck(sandbox.sandbox),
    }[name]


def _exit(status: int) -> None:
    if any(thread.name == "check" for thread in threading.enumerate()):
        os._exit(status)  # A normal exit would wait for the threads of a check that timed out.
    raise typer.Exit(status)
