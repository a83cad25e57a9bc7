"""The `medalist` command. To start quickly, each subcommand imports what it needs only when it runs."""

import io
import sys

import typer

from challenge.cli import algorithm, challenge_files, models, rank, score, viewer
from challenge.cli.client import commands as client_commands
from challenge.cli.site import commands, doctor, maintenance

app = typer.Typer(
    help="Host medical-AI challenges, and score submissions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (commands.demo, commands.serve, commands.migrate, commands.worker, score.score, rank.rank):
    app.command()(command)
for admins_command in (
    doctor.doctor,
    maintenance.backup,
    maintenance.restore,
    maintenance.verify,
    maintenance.clean,
):
    app.command(rich_help_panel="For admins")(admins_command)
app.add_typer(algorithm.app, name="algorithm")
app.add_typer(challenge_files.app, name="challenge")
app.add_typer(models.app, name="models")
app.add_typer(viewer.app, name="viewer")
for client_command in client_commands.COMMANDS:
    app.command(rich_help_panel="For participants")(client_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console that lacks ± or × must still get its table.
        sys.stdout.reconfigure(errors="replace")
    app(prog_name="medalist")
