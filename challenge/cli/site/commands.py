"""The commands that run a site: `medalist serve`, `demo`, `migrate` and `worker`."""

import importlib
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE, stop
from challenge.config import installation
from challenge.config.data_folder import DEFAULT
from challenge.infrastructure import queues

DataFolder = Annotated[
    Path, typer.Option(envvar="MEDALIST_DATA", file_okay=False, help="The folder that holds the site's data.")
]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 takes any free port.")]


Queue = StrEnum("Queue", {name: name for name in queues.NAMES})  # type: ignore[misc]


def serve(
    data: DataFolder = Path(DEFAULT),
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The IP address or host name to listen on.")] = "127.0.0.1",
    workers: Annotated[
        bool,
        typer.Option(
            help=(
                "Also run the workers that score submissions, one for the cpu queue, and one for the "
                "gpu queue and for algorithms."
            )
        ),
    ] = True,
) -> None:
    """Migrate the database, then run the site and its workers, restarting any process that dies."""
    load_settings(data)
    from challenge.cli.site.serving import run_site

    run_site(host=host, port=port, workers=workers, demo=False)


def demo(data: DataFolder = Path(DEFAULT), port: Port = 8000) -> None:
    """Run a site with example challenges, which are created on the first start."""
    load_settings(data)
    from challenge.cli.site.serving import run_site

    run_site(host="127.0.0.1", port=port, workers=True, demo=True)


def migrate(data: DataFolder = Path(DEFAULT)) -> None:
    """Apply any pending database migrations, as `medalist serve` does when it starts."""
    load_settings(data)
    from challenge.cli.site import serving

    serving.migrate()


def worker(
    data: DataFolder = Path(DEFAULT),
    queue: Annotated[
        list[Queue] | None,
        typer.Option(help="A queue to take jobs from. May be repeated. By default, both cpu and gpu."),
    ] = None,
    stand_in: Annotated[
        bool,
        typer.Option("--stand-in", help="Take jobs from a queue only while that queue has no other worker."),
    ] = False,
) -> None:
    """Run one worker, which scores one submission at a time."""
    load_settings(data)
    options = [",".join(queue or [each.name for each in queues.ALL if not each.runs_algorithms])]
    if stand_in:
        options.append("--stand-in")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "workers", *options])


def require_server() -> None:
    """Exit with the fix if only the participant's client is installed."""
    if reason := installation.why_no_site():
        stop(WRONG_USE, reason)


def load_settings(data: Path) -> None:
    """Load Django's settings for a data folder, or exit with a message if they are invalid.

    Call this before importing any module that needs the settings.
    """
    if sys.platform == "win32":
        raise typer.BadParameter("The site runs on Linux and macOS. On Windows, use WSL.")
    require_server()
    os.environ["MEDALIST_DATA"] = str(data.expanduser().resolve())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
    from django.core.exceptions import ImproperlyConfigured

    try:
        importlib.import_module(os.environ["DJANGO_SETTINGS_MODULE"])
    except (OSError, ImproperlyConfigured) as error:
        print(f"Medalist cannot start. {error}", file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None
