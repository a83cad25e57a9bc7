"""What the client tells a participant: the phase that it uses, and the warnings of its own check."""

import json

import pytest
from typer.testing import CliRunner

from challenge.cli import app
from challenge.domain.challenges import reveals, setup
from challenge.domain.participants.paperwork import agreements
from challenge.models import Challenge, Phase, Team
from tests.site.support.world import close
from tests.support.files import write

pytestmark = pytest.mark.commits
TRUTH = {"truth.csv": b"id,answer\nq1,liver\nq2,left\n"}


@pytest.fixture
def medalist(world, live_server, tmp_path, monkeypatch):
    """Run the client as a participant of a task that has two open phases."""
    monkeypatch.setenv("MEDALIST_CONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("MEDALIST_SITE", raising=False)
    ann = world.participant(world.phase(TRUTH, kind="vqa", slug="val"))
    world.phase(TRUTH, kind="vqa", slug="test")

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    run("login", live_server.url, "--token", ann.headers["Authorization"].split()[1])
    return run


def test_every_command_names_the_phase_that_it_uses(medalist, tmp_path):
    answers = write(tmp_path / "answers.csv", TRUTH["truth.csv"])
    assert "Phase: c/vqa/val\n" in medalist("submit", "c/vqa/val", answers).stdout
    named, default = medalist("status", "c/vqa/val"), medalist("status", "c/vqa")
    assert (named.stdout.startswith("Phase: c/vqa/val\n"), "answers.csv" in named.stdout) == (True, True)
    assert (default.stdout.startswith("Phase: c/vqa/test\n"), named.stderr) == (True, "")
    for done in (default, medalist("leaderboard", "c/vqa"), medalist("check", "c/vqa", answers)):
        assert done.stderr == "Using the current phase, c/vqa/test. For another phase, name c/vqa/val.\n"


@pytest.mark.slow
def test_submit_shows_the_warnings_of_its_check_once(medalist, world, tmp_path):
    answers = write(
        tmp_path / "answers.csv", "id,answer\nq1,foie à gauche\nq2,côté gauche\n".encode("cp1252")
    )
    warning = "warning: answers.csv is not Unicode"
    assert medalist("submit", "c/vqa/val", answers).stderr.startswith(warning)
    problems = json.loads(medalist("submit", "c/vqa/val", answers, "--json").stdout)["problems"]
    assert [(each["severity"], each["file"]) for each in problems] == [("warning", "answers.csv")]
    world.work()
    assert medalist("submit", "c/vqa/val", answers, "--wait").output.count(warning) == 1


@pytest.mark.slow
def test_submit_needs_no_agreement_and_the_leaderboard_marks_prizes_and_papers(medalist, world, tmp_path):
    agreements.publish(Challenge.objects.get(), "Terms.", by=None)
    done = medalist("submit", "c/vqa/val", write(tmp_path / "answers.csv", TRUTH["truth.csv"]))
    assert "/challenges/c/agreement/" in done.stderr
    world.work()
    Team.objects.update(not_for_prize=True)
    assert "ann (not for a prize)" in medalist("leaderboard", "c/vqa/val").stdout

    phase, olga = Phase.objects.get(slug="val"), world.admin()
    setup.save(phase, {"paper": "required"}, by=olga.user)
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    assert "ann (no method paper)" in medalist("leaderboard", "c/vqa/val").stdout
    assert "whether a method paper is required" in olga.page("/challenges/c/tasks/vqa/history/?phase=val")
