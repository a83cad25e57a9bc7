"""The commands that look after a site's data: `medalist backup`, `restore`, `verify` and `clean`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from challenge.cli.exit_codes import FAILED, INVALID, WRONG_USE, stop
from challenge.cli.site.commands import DataFolder, load_settings, require_server
from challenge.config.data_folder import DEFAULT, foreign_files
from challenge.domain.errors import Refused
from evaluation import wording

_NOUN_BY_COUNT_KEY = {
    "files": "file",
    "results": "result",
    "board_rows": "leaderboard row",
    "snapshots": "snapshot",
}


def backup(
    folder: Annotated[
        Path,
        typer.Argument(
            file_okay=False,
            metavar="DIR",
            help="Where to write the backup: a new folder, or the folder of this site's earlier backup.",
        ),
    ],
    data: DataFolder = Path(DEFAULT),
) -> None:
    """Back up the database and the stored files as they are at one moment. The site may be running."""
    _open_site(data)
    from challenge.domain.operations.backup import backups

    with _exit_on_error("The backup did not finish. Any earlier backup in that folder is still intact."):
        summary = backups.take(folder)
    print(
        f"Backed up {wording.count(summary.rows, 'row')} and {wording.count(summary.files, 'file')} to "
        f"{folder}. Copied {wording.count(summary.copied, 'file')} ({wording.size(summary.copied_bytes)}) "
        "that the backup lacked."
    )
    if not summary.has_key:
        print("The backup does not hold MEDALIST_SECRET_KEY, which a restore needs. Keep it safe elsewhere.")
    _exit_if_problems(summary.problems, "The backup can be restored, but the site has")


def restore(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, metavar="DIR", help="The backup's folder.")
    ],
    data: DataFolder = Path(DEFAULT),
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Restore even if files are damaged, or the secret key is lost.")
    ] = False,
) -> None:
    """Restore a backup into an empty site that is not running, on any database and storage."""
    _require_no_foreign_files(data.expanduser().resolve())
    load_settings(data)
    import django

    django.setup()
    from challenge.config import data_folder, startup
    from challenge.domain.operations.backup import restoring

    with startup.exit_if_unusable():
        startup.require_writable_data()
    unfinished = (
        "The restore did not finish. Run it again. If the second attempt says that the site already has "
        "users or challenges, finish with `medalist migrate` instead."
    )
    with ExitStack() as stack:
        try:
            stack.enter_context(data_folder.lock_for_serving(data_folder.prepare()))
        except data_folder.AlreadyServed:
            stop(WRONG_USE, f"A site is running in {data}. Stop it, or choose another --data.")
        with _exit_on_error(unfinished):
            summary = restoring.restore(folder, salvage=salvage)
    print(
        f"Restored {wording.count(summary.rows, 'row')} and {wording.count(summary.files, 'file')}, as they "
        f"were at {summary.taken_at:%Y-%m-%d %H:%M:%S} UTC. Run `medalist verify`, then start the site.",
        *summary.notes,
        sep="\n",
    )
    _exit_if_problems(summary.problems, "The site is restored, but has")


def verify(
    data: DataFolder = Path(DEFAULT),
    rescore: Annotated[
        int,
        typer.Option(
            min=0,
            max=10**9,
            metavar="N",
            help="Also score N random submissions again, to check their stored scores.",
        ),
    ] = 0,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print what was checked and the problems found as JSON.")
    ] = False,
) -> None:
    """Check every stored file and result, and compute the leaderboards again. The site may be running."""
    _open_site(data)
    from challenge.domain.operations.integrity import verifying

    with (
        _exit_on_error("An error stopped the check. Not all of the site's data was checked."),
        redirect_stdout(sys.stderr),
    ):  # A verifier may print.
        report = verifying.verify(rescore=rescore)
    if as_json:
        findings = {
            "ok": not (report.faults or report.not_checked),
            "checked": report.checked,
            "faults": [asdict(problem) for problem in report.faults],
            "not_checked": [asdict(problem) for problem in report.not_checked],
        }
        print(json.dumps(findings))
    else:
        counts = [wording.count(report.checked[key], noun) for key, noun in _NOUN_BY_COUNT_KEY.items()]
        line = f"Checked {', '.join(counts)}."
        if rescore:
            line += f" Scored {wording.count(report.checked['rescored'], 'submission')} again."
        print(line)
        _warn([problem.message for problem in (*report.not_checked, *report.faults)])
    if report.faults:
        stop(INVALID, f"The site has {wording.count(len(report.faults), 'problem')}.")
    if report.not_checked:
        stop(FAILED, "No problem was found, but not all of the site's data was checked.")
    if not as_json:
        print("No problem was found.")


def clean(
    data: DataFolder = Path(DEFAULT),
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Only say how much unused data would be removed, and remove nothing."),
    ] = False,
) -> None:
    """Remove stored files that nothing has referred to for two days. A worker does so daily."""
    _open_site(data)
    from challenge.domain.operations import cleaning
    from challenge.infrastructure.database import Locked

    try:
        with _exit_on_error(
            "Removing unused files did not finish. It is safe to run `medalist clean` again."
        ):
            summary = cleaning.clean(dry_run=dry_run)
    except Locked:
        stop(WRONG_USE, "A backup, a restore or another cleaning is running. Try again when it has finished.")
    print(f"{'Would remove' if dry_run else 'Removed'} {summary}.")
    if summary.waiting:
        print(
            f"Keeping {wording.count(summary.waiting, 'unused file')} for now. A file is removed two days "
            "after a cleaning first finds it unused."
        )


def _require_no_foreign_files(data: Path) -> None:
    """Exit if the data folder holds files that are not Medalist's.

    Call this before the settings are loaded, because loading them writes into the data folder.
    """
    if names := list(islice(foreign_files(data), 3)):
        message = (
            f"{data} holds files that are not Medalist's, such as {', '.join(names)}. A site needs its "
            "data folder to itself: move them away, or give a new folder as --data."
        )
        _warn([message])
        raise typer.Exit(WRONG_USE)


def _open_site(data: Path) -> None:
    require_server()
    if not (data.expanduser().is_dir() or os.environ.get("DATABASE_URL")):
        raise typer.BadParameter(
            f"There is no Medalist site in {data}. Give the site's data folder.", param_hint="--data"
        )
    load_settings(data)
    from challenge.cli.site.serving import open_database

    open_database(create=False)


@contextmanager
def _exit_on_error(consequence: str) -> Iterator[None]:
    """Exit with a message if a maintenance command is refused, or if the disk or the database fails.

    `consequence` is printed after a failure, to say what state the site or the backup is left in.
    """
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
        stop(FAILED, consequence)
    except DatabaseError as error:
        if (damage := startup.sqlite_damage(error)) is None:
            raise
        _warn([damage])
        stop(FAILED, consequence)


def _exit_if_problems(problems: Sequence[str], opening: str) -> None:
    if problems:
        _warn(problems)
        stop(INVALID, f"{opening} {wording.count(len(problems), 'problem')}.")


def _warn(lines: Sequence[str]) -> None:
    from evaluation.intake.errors import printable

    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)
