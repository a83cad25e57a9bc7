"""The `medalist` command. To start quickly, each subcommand imports what it needs only when it runs."""

import io
import sys

import typer

from challenge.cli.exit_codes import FAILED
from challenge.cli.subcommands import LazyGroup

app = typer.Typer(cls=LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def medalist() -> None:
    """Host medical-AI challenges, and score submissions."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console that lacks ± or × must still get its table.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="medalist")
    except ModuleNotFoundError as error:
        from challenge.config import installation

        if not (reason := installation.why_no_module(error.name or "")):
            raise
        print(reason, file=sys.stderr)
        sys.exit(FAILED)
