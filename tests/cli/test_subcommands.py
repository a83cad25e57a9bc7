"""How `medalist` finds its subcommands."""

import subprocess
import sys

from typer.testing import CliRunner

from challenge.cli import app


def test_a_subcommand_imports_no_other():
    script = (
        "import sys, typer; from challenge.cli import app;"
        "typer.main.get_command(app).commands['viewer'];"
        "print(*sorted(name for name in sys.modules if name.startswith(('challenge.', 'evaluation'))))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "challenge.cli",
        "challenge.cli.exit_codes",
        "challenge.cli.subcommands",
        "challenge.cli.viewer",
    ]


def test_a_mistyped_subcommand_gets_a_suggestion():
    outcome = CliRunner().invoke(app, ["scroe"])
    assert outcome.exit_code == 2
    assert "Did you mean 'score'" in outcome.output
