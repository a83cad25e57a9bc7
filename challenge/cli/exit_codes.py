"""The statuses that commands exit with."""

import sys
from typing import NoReturn

import typer

OUR_FAULT, WRONG_USE, INVALID = 1, 2, 3


def stop(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(code)
