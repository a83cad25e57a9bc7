"""`medalist login`, `kit`, `check`, `submit`, `status` and `leaderboard`."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from challenge.cli.client import local_state, printing, targets
from challenge.cli.client.errors import Stop
from challenge.cli.exit_codes import INVALID, OUR_FAULT, WRONG_USE
from evaluation.intake.errors import printable

if TYPE_CHECKING:
    from challenge.cli.client.connection import Connection

_TASK = "CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or the address of the task's page"
Task = Annotated[str, typer.Argument(help=f"{_TASK}.")]
Run = Annotated[Path, typer.Argument(exists=True, help="A folder, archive or single file.")]
Site = Annotated[str | None, typer.Option(envvar="MEDALIST_SITE", help="By default, that of the last login.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, an error's too.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the outcome, and print the result.")]
Text = Annotated[str, typer.Option(show_default=False)]


def login(
    site: Annotated[str, typer.Argument(help="The site's address.")],
    token: Annotated[
        str | None, typer.Option(help="By default it is asked for, or read from a pipe.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Keep an API token, from the site's account page, for the other commands."""
    with _answering(as_json) as answer:
        site = targets.site_of(site)
        if targets.is_exposed(site):
            printing.tell(f"{site} is not https, so others on the network can read your token.")
        if token is None and sys.stdin.isatty():
            token = typer.prompt(f"Your token, from {site}/account/", hide_input=True, err=True)
        token = (sys.stdin.readline() if token is None else token).strip().lstrip("\ufeff")
        if not re.fullmatch("[!-~]+", token):
            raise Stop("bad-token", f"That is no token. Make one at {site}/account/ and copy all of it.")
        me = _connect(site, token).get("/api/v1/me")
        path = local_state.remember_login(site, token)
        words = f"You are {me['username']} at {site}. The token is kept in {path}"
        answer(me | {"site": site}, lambda: print(printable(words)))


def kit(
    task: Task,
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")] = Path("kit"),
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Download a task's starter kit."""
    from challenge.cli.client import submissions
    from challenge.cli.client.kit import unpack

    with _answering(as_json) as answer:
        target = targets.target_of(task, site)
        connection = _connect(target.site)
        names = unpack(connection, submissions.with_current_phase(connection, target), folder)
        answer({"folder": str(folder), "files": names}, lambda: print(f"Begin with {folder / 'README.md'}"))


def check(
    task: Annotated[str, typer.Argument(help=f"A kit's manifest.json, or {_TASK}.")],
    run: Run,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Find what the site's check would, without uploading. Exits 3 if the run is invalid."""
    from challenge.cli.client import checking, submissions

    with _answering(as_json) as answer:
        if Path(task).suffix in (".json", ".zip"):
            manifest = checking.read_manifest(Path(task))
        else:
            target = targets.target_of(task, site)
            connection = _connect(target.site)
            manifest = connection.get(submissions.with_current_phase(connection, target).route("/manifest"))
        with checking.packed(run) as file:
            report = checking.check(manifest, file)
        answer(report, lambda: printing.report(report))
    raise typer.Exit(0 if report["valid"] else INVALID)


def submit(
    task: Task,
    run: Run,
    wait: Wait = False,
    method: Text = "",
    description: Text = "",
    paper_url: Text = "",
    code_url: Text = "",
    check: Annotated[bool, typer.Option(help="Check the run here first.")] = True,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Pack, check and upload a run. If it is cut off, the same command goes on where it stopped."""
    from challenge.cli.client import submissions

    details = {"method": method, "description": description, "paper_url": paper_url, "code_url": code_url}
    with _answering(as_json) as answer:
        target = targets.target_of(task, site)
        connection = _connect(target.site)
        sent = submissions.submit(connection, target, run, details, check=check)
        if "id" not in sent:
            answer(sent, lambda: printing.report(sent))
            raise typer.Exit(INVALID)
        printing.tell(f"The site has your run, as {sent['id']}.")
        warnings = sent.pop("warnings")
        _show_run(connection, sent, answer, wait=wait, patient=True, warnings=warnings)


def status(
    subject: Annotated[str, typer.Argument(help=f"A run's id; or, to list your team's runs, {_TASK}.")],
    wait: Wait = False,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Show one run, or your team's runs and quota."""
    from challenge.cli.client import submissions

    with _answering(as_json) as answer:
        if named := targets.run_of(subject, site):
            return _show_run(_connect(named[0]), {"id": named[1]}, answer, wait=wait, patient=wait)
        target = targets.target_of(subject, site)
        if wait:
            raise Stop("usage", "--wait needs one run's id.")
        connection = _connect(target.site)
        target = submissions.with_current_phase(connection, target)
        listed = submissions.own_runs(connection, target)
        return answer(
            listed, lambda: printing.runs(listed, submissions.metrics_of(connection, target), str(target))
        )


def leaderboard(
    task: Task,
    split: Annotated[str | None, typer.Option(help="public or private, if both are shown.")] = None,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Show a board."""
    from challenge.cli.client import submissions

    with _answering(as_json) as answer:
        target = targets.target_of(task, site)
        connection = _connect(target.site)
        target = submissions.with_current_phase(connection, target)
        board = connection.get_all(target.route("/leaderboard"), "entries", split=split)
        answer(board, lambda: printing.board(board, submissions.metrics_of(connection, target)))


COMMANDS = (login, kit, check, submit, status, leaderboard)
Answer = Callable[[Any, Callable[[], None]], None]


def _show_run(
    site: "Connection",
    known: dict[str, Any],
    answer: Answer,
    *,
    wait: bool,
    patient: bool,
    warnings: Sequence[printing.Json] = (),
) -> None:
    """Print a submission. `warnings` are the local check's, which a person has already been shown."""
    from challenge.cli.client import submissions

    run = submissions.standing(site, known["id"], wait=wait, patient=patient) | known
    target = targets.Target(site.site, run["challenge"], run["task"], run["phase"])
    run["problems"] = [problem for problem in run["problems"] if problem not in warnings]
    whole = run | {"problems": [*warnings, *run["problems"]]}
    answer(whole, lambda: printing.run(run, submissions.metrics_of(site, target) if run["result"] else []))
    raise typer.Exit({"invalid": INVALID, "failed": OUR_FAULT, "cancelled": WRONG_USE}.get(run["status"], 0))


def _connect(site: str, token: str | None = None) -> "Connection":
    from challenge.cli.client.connection import Connection

    return Connection(site, token)


@contextmanager
def _answering(as_json: bool) -> Iterator[Answer]:
    """Gives the function that prints the answer, as JSON or for people. A Stop becomes the exit."""

    def answer(value: Any, for_people: Callable[[], None]) -> None:
        print(json.dumps(value)) if as_json else for_people()

    try:
        try:
            yield answer
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Stop("file", f"{error.filename or 'A file'} cannot be used: {error.strerror}.") from None
    except Stop as stop:
        message = stop.message
        answer({"code": stop.code, "message": message}, lambda: printing.tell(message))
        raise typer.Exit(OUR_FAULT if stop.is_the_sites else WRONG_USE) from None
