"""`medalist serve`, `demo`, `migrate` and `worker`."""

import importlib
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exit_codes import WRONG_USE
from challenge.config.data_folder import DEFAULT

Data = Annotated[Path, typer.Option(envvar="MEDALIST_DATA", file_okay=False, help="The data folder.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


class Queue(StrEnum):
    CPU = "cpu"
    GPU = "gpu"


def serve(
    data: Data = Path(DEFAULT),
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workers: Annotated[bool, typer.Option(help="Also run a cpu and a gpu worker.")] = True,
) -> None:
    """Migrate, then run the site and its workers, restarting any that dies."""
    enter(data)
    from challenge.cli.site.serving import run_site

    run_site(host=host, port=port, workers=workers, demo=False)


def demo(data: Data = Path(DEFAULT), port: Port = 8000) -> None:
    """Seed the demo once, and serve."""
    enter(data)
    from challenge.cli.site.serving import run_site

    run_site(host="127.0.0.1", port=port, workers=True, demo=True)


def migrate(data: Data = Path(DEFAULT)) -> None:
    """Bring the database up to date, as `serve` does."""
    enter(data)
    from challenge.cli.site import serving

    serving.migrate()


def worker(
    data: Data = Path(DEFAULT),
    queue: Annotated[list[Queue] | None, typer.Option(help="May be repeated. By default both.")] = None,
    stand_in: Annotated[
        bool, typer.Option("--stand-in", help="Serve a queue only while no other worker does.")
    ] = False,
) -> None:
    """Run one worker, which scores one submission at a time."""
    enter(data)
    options = [",".join(queue or Queue), *["--stand-in"] * stand_in]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "workers", *options])


def enter(data: Path) -> None:
    """Point Django at the data folder. Call it before importing anything that needs settings."""
    if sys.platform == "win32":
        raise typer.BadParameter("The site runs on Linux and macOS. On Windows, use WSL.")
    os.environ["MEDALIST_DATA"] = str(data.expanduser().resolve())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
    from django.core.exceptions import ImproperlyConfigured

    try:
        importlib.import_module(os.environ["DJANGO_SETTINGS_MODULE"])
    except (OSError, ImproperlyConfigured) as error:
        print(f"Medalist cannot start. {error}", file=sys.stderr)
        raise typer.Exit(WRONG_USE) from None
