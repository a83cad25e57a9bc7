"""`medalist backup`, `restore`, `verify` and `clean`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exit_codes import INVALID, OUR_FAULT, WRONG_USE, stop
from challenge.cli.site.commands import Data, enter
from challenge.config.data_folder import DEFAULT, foreign_files
from challenge.domain.errors import Refused
from evaluation import wording

_CHECKED = {
    "files": "file",
    "results": "result",
    "board_rows": "board row",
    "snapshots": "snapshot",
    "rescored": "run",
}


def backup(
    folder: Annotated[
        Path,
        typer.Argument(file_okay=False, metavar="DIR", help="A new folder, or this site's earlier backup."),
    ],
    data: Data = Path(DEFAULT),
) -> None:
    """Copy the database and the stored files as they are at one moment. The site may be running."""
    _open_site(data)
    from challenge.domain.operations.backup import backups

    with _stops("The backup did not finish. Any earlier one there is still whole."):
        taken = backups.take(folder)
    print(
        f"Backed up {wording.count(taken.rows, 'row')} and {wording.count(taken.files, 'file')} to {folder}. "
        f"Copied {wording.count(taken.copied, 'file')} of {wording.size(taken.copied_bytes)}."
    )
    if not taken.has_key:
        print("The backup does not hold MEDALIST_SECRET_KEY, which a restore needs. Keep it safe elsewhere.")
    _end_on(taken.faults, "The backup can be restored, but the site has")


def restore(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, metavar="DIR", help="The backup.")],
    data: Data = Path(DEFAULT),
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Go on although files are damaged, or the secret key is lost.")
    ] = False,
) -> None:
    """Restore a backup into an empty site that is not running, on any database and storage."""
    _require_no_foreign_files(data.expanduser().resolve())
    enter(data)
    import django

    django.setup()
    from challenge.config import data_folder, startup
    from challenge.domain.operations.backup import restoring

    with startup.usable():
        startup.require_writable_data()
    try:
        lock = data_folder.lock_for_serving(data_folder.prepare())
    except BlockingIOError:
        stop(WRONG_USE, f"A site is running in {data}. Stop it, or choose another --data.")
    with lock, _stops("The restore did not finish. Run it again, or if the rows are in, `medalist migrate`."):
        done = restoring.restore(folder, salvage=salvage)
    print(
        f"Restored {wording.count(done.rows, 'row')} and {wording.count(done.files, 'file')}, as they were "
        f"at {done.taken_at:%Y-%m-%d %H:%M:%S} UTC. Run `medalist verify`, then start the site.",
        *done.notes,
        sep="\n",
    )
    _end_on(done.faults, "The site is restored, but has")


def verify(
    data: Data = Path(DEFAULT),
    rescore: Annotated[
        int, typer.Option(min=0, max=10**9, metavar="N", help="Also score N sampled runs again.")
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Check every stored file and result, and compute the boards again. The site may be running."""
    _open_site(data)
    from challenge.domain.operations.integrity import verifying

    with _stops("Not everything was checked."), redirect_stdout(sys.stderr):  # A verifier may print.
        report = verifying.verify(rescore=rescore)
    if as_json:
        findings = {name: [*map(asdict, getattr(report, name))] for name in ("faults", "not_checked")}
        print(json.dumps({"ok": not any(findings.values()), "checked": report.checked} | findings))
    else:
        *stored, rescored = (wording.count(report.checked[key], noun) for key, noun in _CHECKED.items())
        print(f"Checked {', '.join(stored)}." + f" Scored {rescored} again." * bool(rescore))
        _warn([each.message for each in (*report.not_checked, *report.faults)])
    if report.faults:
        stop(INVALID, f"The site has {wording.count(len(report.faults), 'fault')}.")
    if report.not_checked:
        stop(OUR_FAULT, "No fault was found, but not everything was checked.")
    if not as_json:
        print("No fault was found.")


def clean(
    data: Data = Path(DEFAULT),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much would be removed.")] = False,
) -> None:
    """Remove stored files that nothing has referred to for two days. A worker does so daily."""
    _open_site(data)
    from challenge.domain.operations import cleaning
    from challenge.infrastructure.database import Locked

    try:
        with _stops("Cleaning did not finish. It is safe to run it again."):
            cleaned = cleaning.clean(dry_run=dry_run)
    except Locked:
        stop(WRONG_USE, "A backup, a restore or another cleaning is running. Try again after it.")
    print(f"{'Would remove' if dry_run else 'Removed'} {cleaned}.")
    if cleaned.waiting:
        print(
            f"Unreferenced, but kept until two days after a cleaning first finds them: {cleaned.waiting:,}."
        )


def _require_no_foreign_files(data: Path) -> None:
    """Call it before the settings are loaded, which writes into the data folder."""
    if found := list(islice(foreign_files(data), 3)):
        _warn(
            [
                f"{data} holds files that are not Medalist's, such as {', '.join(found)}. A site needs its "
                "data folder to itself: move them away, or give a new folder as --data."
            ]
        )
        raise typer.Exit(WRONG_USE)


def _open_site(data: Path) -> None:
    if not (data.expanduser().is_dir() or os.environ.get("DATABASE_URL")):
        raise typer.BadParameter(f"There is no site in {data}.", param_hint="--data")
    enter(data)
    from challenge.cli.site.serving import open_database

    open_database(create=False)


@contextmanager
def _stops(consequence: str) -> Iterator[None]:
    from django.db import DatabaseError, InterfaceError, OperationalError

    from challenge.config import startup

    try:
        yield
    except Refused as refusal:
        _warn([refusal.message])
        raise typer.Exit(WRONG_USE) from None
    except (OSError, OperationalError, InterfaceError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        _warn([f"{'A file' if isinstance(error, OSError) else 'The database'} cannot be used: {cause}."])
        stop(OUR_FAULT, consequence)
    except DatabaseError as error:
        if (damage := startup.sqlite_damage(error)) is None:
            raise
        _warn([damage])
        stop(OUR_FAULT, consequence)


def _end_on(faults: Sequence[str], opening: str) -> None:
    if faults:
        _warn(faults)
        stop(INVALID, f"{opening} {wording.count(len(faults), 'fault')}.")


def _warn(lines: Sequence[str]) -> None:
    from evaluation.intake.errors import printable

    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)
