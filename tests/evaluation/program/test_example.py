"""The working example of a scoring program, as the tutorial uses it."""

import re
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from challenge.cli import app
from tests.support.data import ROOT


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.long
def test_the_tutorial_scores_as_it_says(tmp_path, monkeypatch):
    tutorial = (ROOT / "docs/organizers/own-metric.md").read_text("utf-8")
    init, first, second = (
        shlex.split(line, comments=True)
        for line in re.findall(r"(?m)^medalist ((?:challenge|score) .*)", tutorial)
    )
    monkeypatch.chdir(tmp_path)
    run(*init)
    monkeypatch.chdir("ages")
    [task] = yaml.safe_load((tmp_path / "ages/challenge.yaml").read_text("utf-8"))["tasks"]
    assert [(phase["truth"], phase["settings"]["per_case"]) for phase in task["phases"]] == [
        ("truth/validation", ["score", "error"])
    ]
    # The estimates are 2, 5, 0, 12, 1 and 4 years off.
    assert f"{(0.8 + 0.5 + 1 + 0 + 0.9 + 0.6) / 6:.4f}" in run(*first)

    script = tmp_path / "ages/truth/validation/scoring_program/score.py"
    added = re.search(r"(?s)```python\n(.*?)```", tutorial)[1].strip()
    script.write_text(
        re.sub(r"(?m)^    cases = .*\n", lambda line: f"{line[0]}    {added}\n", script.read_text())
    )
    assert f"{3 / 6:.4f}" in run(*second)
