"""The participant's commands: `medalist login`, `kit`, `check`, `submit`, `status` and `leaderboard`."""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from challenge.cli.client import local_state, printing, targets
from challenge.cli.client.api_types import LeaderboardJson, UserJson
from challenge.cli.client.errors import ClientError
from challenge.cli.exit_codes import FAILED, INVALID, WRONG_USE
from evaluation.intake.errors import printable

if TYPE_CHECKING:
    from challenge.cli.client.connection import Connection
    from challenge.cli.client.submissions import UploadReceipt

_TASK = "CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or the URL of the task's page"
Task = Annotated[str, typer.Argument(help=f"{_TASK}.")]
SubmissionPath = Annotated[
    Path,
    typer.Argument(exists=True, help="The submission: a folder, an archive, a single file or a saved image."),
]
Site = Annotated[
    str | None,
    typer.Option(envvar="MEDALIST_SITE", help="The site's URL. By default, that of the last login."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as one JSON object.")]
Wait = Annotated[
    bool,
    typer.Option(
        "--wait",
        help=(
            "Wait until the submission is scored, is found invalid, fails or is cancelled. Then print "
            "the outcome."
        ),
    ),
]
Weights = Annotated[
    Path | None,
    typer.Option(exists=True, help="For an algorithm: an archive or a folder of its model's weights."),
]
Text = Annotated[str, typer.Option(show_default=False)]
# This prints a command's result. It takes the value for --json, and a function that prints it for people.
Output = Callable[[object, Callable[[], None]], None]
_EXIT_CODE_BY_STATUS = {"invalid": INVALID, "failed": FAILED, "cancelled": WRONG_USE}


def login(
    site: Annotated[str, typer.Argument(help="The site's URL.")],
    token: Annotated[
        str | None, typer.Option(help="Your API token. By default it is asked for, or read from a pipe.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store an API token from the site's account page, for the other commands to use."""
    with _command_output(as_json) as output:
        site = targets.parse_site(site)
        if targets.is_unencrypted(site):
            printing.notify(f"{site} is not https, so others on the network can read your token.")
        if token is None and sys.stdin.isatty():
            token = typer.prompt(f"Your token, from {site}/account/", hide_input=True, err=True)
        token = (sys.stdin.readline() if token is None else token).strip().lstrip("\ufeff")
        if not re.fullmatch("[!-~]+", token):
            raise ClientError(
                "bad-token", f"That is not an API token. Create one at {site}/account/ and copy all of it."
            )
        me: UserJson = _connect(site, token).get("/api/v1/me")
        path = local_state.remember_login(site, token)
        message = f"You are {me['username']} at {site}. The token is kept in {path}"
        output({**me, "site": site}, lambda: print(printable(message)))


def kit(
    task: Task,
    folder: Annotated[
        Path, typer.Argument(file_okay=False, help="A new or empty folder for the starter kit.")
    ] = Path("kit"),
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Download a task's starter kit."""
    from challenge.cli.client import submissions
    from challenge.cli.client.kit import unpack

    with _command_output(as_json) as output:
        target = targets.parse_target(task, site)
        connection = _connect(target.site)
        names = unpack(connection, submissions.with_current_phase(connection, target), folder)
        output(
            {"folder": str(folder), "files": names},
            lambda: print(f"The starter kit is unpacked. Begin with {folder / 'README.md'}"),
        )


def check(
    task: Annotated[
        str, typer.Argument(help=f"The task to check against: its starter kit's manifest.json, {_TASK}.")
    ],
    submission: SubmissionPath,
    weights: Weights = None,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Check a submission as the site would, without uploading it. Exits with 3 if it is invalid.

    An algorithm is run on the examples.
    """
    from challenge.cli.client import checking, submissions
    from challenge.cli.client.kit import unpack

    with _command_output(as_json) as output, tempfile.TemporaryDirectory() as folder:
        kit_path = Path(task)
        if kit_path.suffix in (".json", ".zip"):
            manifest = checking.read_manifest(kit_path)
        else:
            target = targets.parse_target(task, site)
            connection = _connect(target.site)
            target = submissions.with_current_phase(connection, target)
            manifest = connection.get(target.route("/manifest"))
            if checking.takes_algorithms(manifest):
                kit_path = Path(folder)
                unpack(connection, target, kit_path)
        if weights and not checking.takes_algorithms(manifest):
            raise ClientError("usage", "This phase takes result files, so leave out --weights.")
        with checking.packed(submission) as file:
            report = checking.check(manifest, file, kit=kit_path, weights=weights)
        output(report, lambda: printing.print_check_report(report))
    raise typer.Exit(0 if report["valid"] else INVALID)


def submit(
    task: Task,
    submission: SubmissionPath,
    wait: Wait = False,
    weights: Weights = None,
    method: Text = "",
    description: Text = "",
    paper_url: Text = "",
    code_url: Text = "",
    check: Annotated[
        bool, typer.Option(help="Check the submission's format on this computer before uploading it.")
    ] = True,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Pack, check and upload a submission. After an interruption, the same command resumes the upload."""
    from challenge.cli.client import submissions

    details = {"method": method, "description": description, "paper_url": paper_url, "code_url": code_url}
    with _command_output(as_json) as output:
        target = targets.parse_target(task, site)
        connection = _connect(target.site)
        outcome = submissions.submit(connection, target, submission, details, check=check, weights=weights)
        if not isinstance(outcome, submissions.UploadReceipt):
            output(outcome, lambda: printing.print_check_report(outcome))
            raise typer.Exit(INVALID)
        printing.notify(f"The site has received your submission, with the id {outcome.id}.")
        _show_submission(connection, outcome.id, output, wait=wait, retry=True, receipt=outcome)


def status(
    subject: Annotated[
        str,
        typer.Argument(
            help=(
                "The id of a submission to show, or a task for which to list your team's submissions: "
                f"{_TASK}."
            )
        ),
    ],
    wait: Wait = False,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Show one submission, or your team's submissions and remaining quota."""
    from challenge.cli.client import submissions

    with _command_output(as_json) as output:
        if site_and_id := targets.parse_submission(subject, site):
            site, submission_id = site_and_id
            _show_submission(_connect(site), submission_id, output, wait=wait, retry=wait)
        target = targets.parse_target(subject, site)
        if wait:
            raise ClientError("usage", "--wait needs a submission's id, not a task.")
        connection = _connect(target.site)
        target = submissions.with_current_phase(connection, target)
        listed = submissions.list_own_submissions(connection, target)
        output(
            listed,
            lambda: printing.print_submission_list(
                listed, submissions.fetch_metrics(connection, target), str(target)
            ),
        )


def leaderboard(
    task: Task,
    split: Annotated[
        str | None, typer.Option(help="The leaderboard to show if there are two: public or private.")
    ] = None,
    site: Site = None,
    as_json: AsJson = False,
) -> None:
    """Show a task's leaderboard."""
    from challenge.cli.client import submissions

    with _command_output(as_json) as output:
        target = targets.parse_target(task, site)
        connection = _connect(target.site)
        target = submissions.with_current_phase(connection, target)
        ranking: LeaderboardJson = connection.get_all(
            target.route("/leaderboard"), "entries", "without_paper", split=split
        )
        output(
            ranking,
            lambda: printing.print_leaderboard(ranking, submissions.fetch_metrics(connection, target)),
        )


def _show_submission(
    connection: "Connection",
    submission_id: str,
    output: Output,
    *,
    wait: bool,
    retry: bool,
    receipt: "UploadReceipt | None" = None,
) -> NoReturn:
    """Print a submission's status and scores, and exit with a code that says whether it was invalid or
    failed.

    Straight after an upload, `receipt` adds the local check's warnings, and whether the file was sent before.
    """
    from challenge.cli.client import submissions

    submission = submissions.fetch_submission(connection, submission_id, wait=wait, retry=retry)
    submission["id"] = submission_id
    local_warnings = []
    if receipt:
        submission["repeat"] = receipt.repeat
        local_warnings = receipt.warnings
    # A person has seen the local check's warnings already, but the JSON must include them.
    submission["problems"] = [problem for problem in submission["problems"] if problem not in local_warnings]
    as_json = {**submission, "problems": [*local_warnings, *submission["problems"]]}

    def print_for_people() -> None:
        target = targets.Target(
            connection.site, submission["challenge"], submission["task"], submission["phase"]
        )
        printing.print_submission(
            submission, submissions.fetch_metrics(connection, target) if submission["result"] else []
        )

    output(as_json, print_for_people)
    raise typer.Exit(_EXIT_CODE_BY_STATUS.get(submission["status"], 0))


def _connect(site: str, token: str | None = None) -> "Connection":
    from challenge.cli.client.connection import Connection

    return Connection(site, token)


@contextmanager
def _command_output(as_json: bool) -> Iterator[Output]:
    """Yield a function that prints a command's result as JSON or as text.

    If the `with` block raises a client or file error, print that error and exit.
    """

    def output(value: object, print_for_people: Callable[[], None]) -> None:
        if as_json:
            print(json.dumps(value))
        else:
            print_for_people()

    try:
        try:
            yield output
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ClientError(
                "file", f"{error.filename or 'A file'} cannot be used: {error.strerror}."
            ) from None
    except ClientError as error:
        message = error.message
        output({"code": error.code, "message": message}, lambda: printing.notify(message))
        raise typer.Exit(FAILED if error.is_site_failure else WRONG_USE) from None
