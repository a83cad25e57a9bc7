"""Viewer tasks on a site: packs, who sees ground truth and overlays, and leaderboards by method and by
viewer.
"""

import io
import json
import re

import numpy as np
import pytest
from django.test import Client
from PIL import Image

from challenge.domain.challenges import reveals
from challenge.models import SplitResult, Submission
from tests.site.access.test_every_route import client_of
from tests.site.kinds.test_image_kinds import pictures
from tests.site.kinds.test_text_kinds import everything_seen
from tests.site.submissions.test_kits import baseline, kit_of
from tests.site.support.stored_results import replace_document
from tests.site.support.world import api, close
from tests.support.files import read_folder
from tests.support.viewer import generated, solved


def truth(*tasks):
    return {
        name: data for name, data in read_folder(generated() / "truth").items() if name[:3] in (*tasks, "see")
    }


def board(phase, query=""):
    entries = Client().get(f"{api(phase)}/leaderboard?{query}").json()["entries"]
    return [(each["rank"], each["team"]["name"], each["method"], each["submission"]) for each in entries]


def has_gold_outline(data):
    red, green, blue = np.moveaxis(np.asarray(Image.open(io.BytesIO(data)), int), 2, 0)
    return ((red - blue > 60) & (green - blue > 40)).sum() > 20


def test_the_kit_has_the_packs_and_its_baseline_and_sample_are_ranked(world, tmp_path):
    ann = world.participant(phase := world.phase(truth("T11"), kind="viewer", feedback="cases"))
    kit = kit_of(ann, phase)
    assert {name[11:]: data for name, data in kit.items() if name.startswith("inputs/")} == read_folder(
        generated() / "packs/T11"
    )
    runs = [
        ann.submit(phase, baseline(kit, tmp_path)),
        ann.submit(phase, ann.api.get(f"{api(phase)}/sample").getvalue(), "s.zip"),
    ]
    world.work()
    for run in map(ann.run, runs):  # The example's one row is for no series of the study.
        assert ([problem["code"] for problem in run["problems"]], run["metrics"]["attempted"]) == (
            ["rows"],
            1,
        )
    assert world.board(phase, "score") == [(1, "ann", 0)]
    page = ann.page(phase.get_absolute_url())
    assert all(
        words in page for words in ("Acquisition parameters", "MicroDicom", "in one upload", "self-reported")
    )
    assert "ann, self-{}reported" in Client().get(f"{phase.task.get_absolute_url()}board.tex").text
    world.organizer(phase).decide(runs[0], "verified")
    assert "self-reported" not in ann.page(phase.get_absolute_url())


def test_ground_truth_values_and_overlays_show_only_with_full_feedback(world):
    files = truth("T03")
    ground_truth = json.loads(files["T03/gold.json"])
    secret = f"{ground_truth['liver_hu']:.0f}.77"
    files["T03/gold.json"] = json.dumps(ground_truth | {"liver_hu": float(secret)}).encode()
    phase = world.phase(files, kind="viewer", feedback="summary")
    ann, olga = world.participant(phase), world.organizer(phase)
    url = f"/submissions/{(run := ann.submit(phase, solved('T03')))}/"
    world.work()
    for feedback, outlines in (("summary", []), ("cases", [False]), ("full", [True])):
        phase.feedback = feedback
        phase.save()
        assert (f"{secret} HU" in everything_seen(ann, phase, run)) == (feedback == "full")
        assert list(map(has_gold_outline, pictures(ann.page(url)))) == outlines
        assert (client_of(ann).get(f"{url}artifacts/T03-gold.zip").status_code == 200) == (feedback == "full")
        assert (f"{secret} HU" in olga.page(url), list(map(has_gold_outline, pictures(olga.page(url))))) == (
            True,
            [True],
        )


def with_wrong_cell(column):
    """Return T11's solution with one cell of its first row wrong, which costs 4%."""
    header, first, *rest = (line.split(b",") for line in solved("T11")["T11/output/params.csv"].splitlines())
    first[header.index(column)] = b"77"
    return {"T11/output/params.csv": b"\n".join(map(b",".join, [header, first, *rest]))}


def credits_shown(page):
    return re.findall(r'<td class="number primary[^"]*">(\d+)%</td>', page)


def test_which_parts_passed_shows_only_with_full_feedback(world):
    phase = world.phase(truth("T03", "T11"), kind="viewer", feedback="summary")
    ann = world.participant(phase)
    runs = [ann.submit(phase, with_wrong_cell(column)) for column in (b"kvp", b"kernel")]
    world.work()

    def learned(run):
        """Return the whole Result, less the digest of the upload and the values that it gave."""
        result = ann.api.get(f"/api/v1/submissions/{run}/result").json() | {"provenance": None}
        return re.sub(r'"measured": "[^"]*"', "", json.dumps(result))

    for feedback in ("summary", "cases", "full"):
        phase.feedback = feedback
        phase.save()
        assert (learned(runs[0]) == learned(runs[1])) == (feedback != "full")
        page = ann.page(f"/submissions/{runs[0]}/")
        assert "0.4800" in page  # 96% of one task of two.
        assert sorted(credits_shown(page)) == (["0"] * 6 + ["100"] * 24) * (feedback == "full")
        cases = ann.api.get(f"/api/v1/submissions/{runs[0]}/result").json()["cases"]
        assert any("score" in case["metrics"] for case in cases) == (feedback == "full")


def test_a_result_of_the_first_verifier_shows_its_credits_only_with_full_feedback(world):
    phase = world.phase(truth("T11"), kind="viewer", feedback="cases")
    ann = world.participant(phase)
    url = f"/submissions/{ann.submit(phase, with_wrong_cell(b'kvp'))}/"
    world.work()
    stored = json.loads(SplitResult.objects.get().document)
    [case] = stored["cases"]
    case["details"] |= {
        "parts": case["revealing"].pop("parts"),
        "notes": ["It was read from the last slice."],
    }
    del case["revealing"]["notes"], case["details"]["to_rate"]
    stored["provenance"]["verifier_version"] = 1
    replace_document(SplitResult.objects.get(), json.dumps(stored))
    page = ann.page(url)
    assert ("<td>77</td>" in page, credits_shown(page), "from the last slice" in page) == (True, [], False)
    phase.feedback = "full"
    phase.save()
    page = ann.page(url)
    assert (sorted(credits_shown(page)), "from the last slice" in page) == (["0"] + ["100"] * 24, True)


def test_one_tasks_folder_is_scored_if_its_task_is_clear_and_otherwise_is_free(world):
    phase = world.phase(truth("T03", "T11", "T19"), kind="viewer", feedback="summary", daily_quota=5)
    ann = world.participant(phase)
    clear, unclear = (
        ann.submit(phase, {name.removeprefix(f"{task}/"): data for name, data in solved(task).items()})
        for task in ("T11", "T03")
    )
    world.work()
    assert (ann.run(clear)["metrics"]["score"], ann.run(unclear)["status"]) == (0.5, "invalid")
    assert "could be for T03 or T19" in ann.page(f"/submissions/{unclear}/")
    assert ann.remaining(phase) == 4


def test_each_viewers_leaderboard_takes_a_teams_best_submission_on_it(world):
    phase = world.phase(truth("T03", "T11"), kind="viewer", ranks_methods=True, feedback="cases")
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    radiant, microdicom = (ann.submit(phase, solved(task), method="A") for task in ("T03", "T11"))
    both = bob.submit(phase, solved("T03", "T11"), method="A")
    other = ann.submit(phase, {"T11/output/params.csv": b"series_number\n1"}, method="B")
    world.work()
    assert board(phase) == [(1, "bob", "A", both), (2, "ann", "A", radiant), (3, "ann", "B", other)]
    assert board(phase, "by=score_radiant") == [(1, "ann", "A", radiant), (1, "bob", "A", both)]
    assert [row[3] for row in board(phase, "by=score_microdicom")] == [microdicom, both, other]
    assert Client().get(f"{api(phase)}/leaderboard?by=solved").status_code == 404


@pytest.mark.parametrize("ranks_methods", [False, True])
def test_each_method_has_its_own_final_submission_and_keeps_its_name_after_the_deadline(world, ranks_methods):
    phase = world.phase(ranks_methods=ranks_methods, private=True)
    ann, olga = world.participant(phase), world.organizer(phase)
    a1, a2, b1, _ = (
        ann.submit(phase, n, method=method) for n, method in ((11, "A"), (12, "A"), (13, "B"), (14, "B"))
    )
    world.work()
    for run in (a1, b1, a2):
        ann.act_on(run, "choose")
    assert Submission.objects.filter(chosen=True).count() == 1 + ranks_methods
    refusal = ann.attempt(f"/submissions/{a2}/", "describe", method="B")
    assert (refusal is not None) == ranks_methods  # It must not become B's second chosen run.
    close(phase)
    assert (ann.attempt(f"/submissions/{a2}/", "describe", method="C") is not None) == ranks_methods
    reveals.force(phase, reason="It is time.", by=olga.user)
    assert [row[3] for row in board(phase)] == ([a2, b1] if ranks_methods else [a2])
