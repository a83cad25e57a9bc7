"""The exit statuses of the `medalist` command."""

import sys
from typing import NoReturn

import typer

FAILED = 1  # The command could not finish, for a reason other than its input.
WRONG_USE = 2  # The arguments or settings are wrong, or the request was refused.
INVALID = 3  # The command finished, and found problems in a submission or in stored data.


def stop(code: int, message: str) -> NoReturn:
    """Print a message on standard error, and end the command with this exit status."""
    print(message, file=sys.stderr)
    raise typer.Exit(code)
