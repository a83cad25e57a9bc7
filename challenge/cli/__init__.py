"""The `medalist` command. Each command imports what it needs only when it runs."""

import typer

from challenge.cli import score, site

app = typer.Typer(
    help="Host medical-AI challenges, and score runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (site.demo, site.serve, site.worker, score.score):
    app.command()(command)


def main() -> None:
    app(prog_name="medalist")
