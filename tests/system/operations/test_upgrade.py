"""A site that the first release made is upgraded: its own code scores the phases, and then this code does."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.support import first_release
from tests.support.backup_site import medalist, wait_for_jobs
from tests.support.data import ROOT
from tests.support.files import nifti, write, zipped
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for

QUESTIONS = range(12)
SLUGS = ("same", "changed", "revealed")
REVEAL = """  # REVEAL runs inside the first release, and so uses that release's module path.
from challenge.domain import reveals
from challenge.models import Phase
reveals.force(Phase.objects.get(task__slug="revealed"), reason="The end.", by=None)
"""
SAVE_RESULTS = """
import json
from challenge.models import SplitResult
with open({path!r}, "w") as file:
    json.dump([json.loads(each.document) for each in SplitResult.objects.order_by("pk")], file)
"""
SWITCH = """
from challenge.domain.protocols import rescoring
from challenge.models import Rescore, User
rescoring.switch(Rescore.objects.get(state="open", organizers_asked=True), by=User.objects.first())
"""


def answers(right, *, ending=""):
    """The key is B throughout. The first release could not read an answer with Gemma's end token."""
    rows = (f"q{n},{'B' if n < right else 'C'}{ending}" for n in QUESTIONS)
    return "\n".join(["id,answer", *rows]).encode()


def run_inside(site, code_folder, script):
    command = [sys.executable, "manage.py", "shell", "--no-imports", "-c", script]
    subprocess.run(command, env=site.environment, cwd=code_folder, check=True)


def leaderboard(site, slug):
    found = site.get(f"/api/v1/challenges/c/tasks/{slug}/leaderboard").json()
    return [(each["rank"], each["team"]["name"], each["metrics"]["accuracy"]) for each in found["entries"]]


def own_result(site, slug):
    """The Result of Ann's submission on a leaderboard, as the API gives it to her."""
    entries = site.get(f"/api/v1/challenges/c/tasks/{slug}/leaderboard").json()["entries"]
    [submission] = (entry["submission"] for entry in entries if entry["team"]["name"] == "ann")
    return site.get(f"/api/v1/submissions/{submission}/result").json()


def verifier_version(site, slug):
    return site.get(f"/challenges/c/tasks/{slug}/board.json").json()["verifier"]["version"]


@pytest.fixture
def old_code(tmp_path):
    try:
        return first_release.unpack(tmp_path / "old")
    except first_release.NoHistory as error:
        pytest.skip(str(error))


@pytest.mark.long
def test_vqa_phases_keep_their_leaderboards_and_go_on_scoring(tmp_path, old_code):
    rows = ["id,question,A,B,C,answer", *(f"q{n},Which?,x,y,z,B" for n in QUESTIONS)]
    (truth := tmp_path / "questions.csv").write_text("\n".join(rows))
    with RunningSite(tmp_path, code=old_code, PYTHONPATH=str(old_code)) as old:
        old.start()
        tasks = {slug: old.add_task("vqa", truth, slug=slug) for slug in SLUGS}
        [rival] = old.django("add_teams", 1)
        for slug, task in tasks.items():
            old.submit(task, answers(3), "run.csv")
            sent = answers(12, ending="" if slug == "same" else "<end_of_turn>")
            old.request("POST", f"{task}/submissions", rival, files={"file": ("run.csv", sent)})
        wait_for_jobs(old)
        run_inside(old, old_code, REVEAL)
        wait_for_jobs(old)
        before = {slug: leaderboard(old, slug) for slug in SLUGS}
        snapshot = old.get("/challenges/c/tasks/revealed/").text.split('href="/snapshots/')[1].split("/")[0]
        cited = old.get(f"/snapshots/{snapshot}.json").content
        shown = own_result(old, "changed")
        run_inside(old, old_code, SAVE_RESULTS.format(path=str(tmp_path / "results.json")))
    stored = json.loads((tmp_path / "results.json").read_text())
    assert [len(result["cases"]) for result in (shown, *stored)] == [len(QUESTIONS)] * 7
    assert before["same"] == [(1, "team0", 1), (2, "ann", 0.25)]
    assert before["changed"] == before["revealed"] == [(1, "ann", 0.25), (2, "team0", 0)]

    with RunningSite(tmp_path) as new:
        new.token = old.token
        new.start()
        assert {slug: leaderboard(new, slug) for slug in SLUGS} == before
        added = {"charts": []}  # A Result has gained this field since.
        assert own_result(new, "changed") == shown | added
        assert new.django("results_from_sections")[:6] == [[result | added, result] for result in stored]
        for slug in ("same", "changed"):
            outcome = new.outcome(new.submit(tasks[slug], answers(6, ending="<eos>"), "run.csv"))
            assert outcome["metrics"] == {"accuracy": 0.5}
        wait_for(lambda: verifier_version(new, "same") == 2, pause=0.5, what="the switch")
        wait_for(lambda: new.django("upgrades_awaiting_organizers") == ["changed"], what="the question")
        assert leaderboard(new, "same") == [(1, "team0", 1), (2, "ann", 0.5)]
        assert leaderboard(new, "changed") == before["changed"]
        assert [each["feedback"] for each in new.get(tasks["same"]).json()["phases"]] == ["cases"]
        medalist(new, "verify")

        run_inside(new, ROOT, SWITCH)
        wait_for_jobs(new)
        assert leaderboard(new, "changed") == [(1, "team0", 1), (2, "ann", 0.5)]
        assert (leaderboard(new, "revealed"), verifier_version(new, "revealed")) == (before["revealed"], 1)
        assert new.get(f"/snapshots/{snapshot}.json").content == cited
        page = new.get(f"/snapshots/{snapshot}/").text
        assert ("Its verdicts come from Wilcoxon tests" in page, "was corrected" in page) == (True, False)
        verdicts = [
            each["standing"]["verdict"] for each in new.get(f"{tasks['same']}/leaderboard").json()["entries"]
        ]
        assert verdicts == ["leads", "behind"]


def line(*labels):
    return nifti(np.array(labels, np.uint8).reshape(-1, 1, 1))


@pytest.mark.long
def test_a_segmentation_phase_keeps_amos_labels_and_its_case_ids(tmp_path, old_code):
    """Today's defaults would name the label "1", refuse the label 6, and call the cases `a` and `b`."""
    truth = write(tmp_path / "truth.zip", zipped({"a_seg.nii": line(1, 1, 0), "b_seg.nii": line(1, 0, 0)}))
    folder = tmp_path / "exported"

    def scores(site, first_case):
        sent = zipped({"a_seg.nii": first_case, "b_seg.nii": line(1, 0, 0)})
        outcome = site.outcome(site.submit(task, sent, "run.zip"))
        cases = site.get(f"/api/v1/submissions/{outcome['id']}/result").json()["cases"]
        return {
            case["id"]: (case["parts"]["spleen"]["dice"], case["parts"]["liver"]["dice"]) for case in cases
        }

    with RunningSite(tmp_path, code=old_code, PYTHONPATH=str(old_code)) as old:
        old.start()
        task = old.add_task("segmentation", truth, slug="s")
        medalist(old, "challenge", "export", "c", folder)
        assert scores(old, line(1, 0, 6)) == {"a_seg": (2 / 3, 0), "b_seg": (1, None)}

    with RunningSite(tmp_path) as new:
        new.token = old.token
        new.start()
        wait_for(lambda: verifier_version(new, "s") == 2, pause=0.5, what="the switch, which asks nobody")
        assert scores(new, line(1, 1, 6)) == {"a_seg": (1, 0), "b_seg": (1, None)}
        medalist(new, "verify")
        assert "labels: null" in (folder / "challenge.yaml").read_text()
        assert "Nothing to change" in medalist(new, "challenge", "import", folder, "--dry-run").stdout
