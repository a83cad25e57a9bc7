"""A subgroup's scores are always named as such: on the leaderboard, in Analysis and in every download."""

import html
import re

import pytest

from tests.site.support.contest import organs, table, words

TASK, MRI = "/challenges/c/tasks/segmentation/", "?only=modality:MRI"
SCANS = ("amos_0001.nii", "amos_0600.nii")  # A CT and an MRI.


@pytest.fixture
def ann(world):
    """Ann misses the MRI's liver. Bob's spleens have a Dice of 12/16."""
    shown = {"feedback": "cases", "rivals_cases": True}
    truth = dict.fromkeys(SCANS, organs(10, 10))
    phase = world.phase(truth, kind="segmentation", settings={"pictures": 0}, **shown)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, dict(zip(SCANS, [organs(10, 10), organs(0, 10)], strict=True)))
    bob.submit(phase, dict.fromkeys(SCANS, organs(10, 6)))
    world.work()
    return ann


def link(page, text):
    return html.unescape(re.search(f'href="([^"]+)"[^>]*>{text}<', page)[1])


def name_of(response):
    return re.search('filename="(.*)"', response["Content-Disposition"])[1]


def test_the_selection_is_named_and_follows_into_analysis_and_comparison(ann):
    board = ann.page(f"{TASK}{MRI}")
    assert "<h2>Leaderboard (modality: MRI)</h2>" in board
    assert "<h2>Leaderboard</h2>" in ann.page(TASK)

    analysis = ann.page(link(board, "Analysis and downloads"))
    assert "<h1>Analysis (modality: MRI)</h1>" in analysis
    assert re.search(r"Team Dice \(modality: MRI\) From To bob 0.8750 \S+ \S+ ann 0.5000", words(analysis))
    assert "ann 0.7500" in words(ann.page(f"{TASK}analysis/{link(analysis, 'Show all cases')}"))

    compared = ann.page(link(analysis, "Compare two submissions"))
    assert "<h1>Comparison (modality: MRI)</h1>" in compared
    assert "bob 0.8750 1 ann 0.5000 0 Difference in Dice +0.3750" in words(compared)
    assert '<input type="hidden" name="only" value="modality:MRI">' in compared


def test_every_download_is_of_the_subgroup_and_says_so_in_its_name_and_content(ann):
    analysis = ann.page(f"{TASK}analysis/{MRI}")
    labels = [f"The leaderboard as {form}" for form in ("CSV", "JSON", "a LaTeX table")]
    labels += [f"Per-case scores {form}" for form in ("as CSV", "as JSON", "for challengeR")]
    files = {
        name_of(each): each for label in [*labels, "SVG"] if (each := ann.browser.get(link(analysis, label)))
    }
    files = {name.removeprefix("segmentation-p-modality-mri-"): each for name, each in files.items()}
    assert set(files) == {
        *("board.csv", "board.json", "board.tex", "scores.svg"),
        *("cases.csv", "cases.json", "cases-challenger.csv"),
    }
    assert [(row["team"], row["dice"], row["subgroup"]) for row in table(files["board.csv"])] == [
        ("bob", "0.875", "modality:MRI"),
        ("ann", "0.5", "modality:MRI"),
    ]
    assert files["board.json"].json()["only"] == "modality:MRI"
    assert ("MRI" in files["board.tex"].text, "Dice (modality: MRI)" in files["scores.svg"].text) == (
        True,
        True,
    )
    assert {(row["case"], row["subgroup"]) for row in table(files["cases.csv"])} == {
        ("amos_0600", "modality:MRI")
    }
    text = files["cases.json"].getvalue().decode()
    assert ('"only": "modality:MRI"' in text, "amos_0600" in text, "amos_0001" in text) == (True, True, False)
    assert [list(row.values()) for row in table(files["cases-challenger.csv"])] == [
        ["dice (modality:MRI)", "bob", "amos_0600", "0.875"],
        ["dice (modality:MRI)", "ann", "amos_0600", "0.5"],
    ]

    liver = table(ann.browser.get(f"{TASK}cases.csv?only=part:liver"))
    assert [(row["team"], row["part"], row["dice"]) for row in liver] == [
        *[("bob", "liver", "1.0")] * 2,
        ("ann", "liver", "1.0"),
        ("ann", "liver", "0.0"),
    ]
    whole = ann.browser.get(f"{TASK}board.csv")
    assert (name_of(whole), "subgroup" in table(whole)[0]) == ("segmentation-p-all-board.csv", False)
