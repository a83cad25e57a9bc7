"""From a CSV of labels to a leaderboard with intervals, in Chromium, with a newcomer's wrong turns and no
JSON.
"""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.support.files import write
from tests.system.browsing import click, create_from_template, look, sign_up, upload

RNG = np.random.default_rng(19)
IDS = [f"{number:04}" for number in range(300)]
IS_MALIGNANT = RNG.random(len(IDS)) < 0.3
SCORES = {
    team: np.round(1 / (1 + np.exp(1 - 2 * IS_MALIGNANT - RNG.normal(0, noise, len(IDS)))), 4)
    for team, noise in (("ann", 1), ("bob", 5))
}


def table(path, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return write(path, "\n".join([header, *rows]).encode())


@pytest.mark.long
def test_from_a_csv_of_labels_to_a_leaderboard_with_intervals(site, new_page, tmp_path):
    grades = np.where(IS_MALIGNANT, "high risk", "low risk")
    patients, hospitals = [f"p{n // 2}" for n in range(300)], ["Lyon", "Lyon", "Graz", "Graz"] * 75
    labels = table(tmp_path / "labels.csv", "image_id,label,patient,site", IDS, grades, patients, hospitals)
    site.start()
    olga = new_page()
    create_from_template(olga, site, "classification", title="Moles 2027", slug="moles")

    for phase in ("validation", "test"):
        click(olga, "Upload ground truth")
        olga.set_input_files("[name=file]", labels)
        if phase == "validation":  # Nothing says which of the two labels a high score stands for.
            look(olga, "moles-settings")
            click(olga, "Validate")
            expect(olga.locator(".note.error")).to_contain_text("positive_class")
            look(olga, "moles-refused")
        olga.fill("[name=settings-positive_class]", "high risk")
        click(olga, "Validate")
        expect(olga.locator("#summary")).to_contain_text("Graz, Lyon")
        look(olga, "moles-truth")
        click(olga, "Overview")
    click(olga, "Publish")

    task = f"{site.url}/challenges/moles/tasks/classification/?phase=validation"
    for team, scores in SCORES.items():
        page = new_page()
        page.goto(f"{site.url}/accounts/signup/")
        sign_up(page, team, "Sign up")
        click(page, "Moles 2027")
        page.check("[name=accept]")
        click(page, "Join")
        if team == "ann":
            page.goto(task)
            upload(page, table(tmp_path / "short.csv", "image_id,score", IDS[1:], scores[1:]))
            expect(page.locator("main")).to_contain_text("0000")
            look(page, "moles-invalid")
        page.goto(task)
        upload(page, table(tmp_path / f"{team}.csv", "image_id,score", IDS, scores))
        expect(page.locator(".figures .value").first).to_have_text(
            f"{roc_auc_score(IS_MALIGNANT, scores):.4f}"
        )
        expect(page.locator("#charts, .confusion")).to_have_count(0)
    look(page, "moles-result")
    submission = page.url

    page.goto(task)
    rows = page.locator("#leaderboard tbody tr")
    expect(rows.last).to_contain_text("Significantly worse than the leader")
    for row, scores in zip(rows.all(), SCORES.values(), strict=True):
        auroc = roc_auc_score(IS_MALIGNANT, scores)
        shown, low, high = re.search(r"(0\.\d+)\s+(0\.\d+) to (0\.\d+)", row.inner_text()).groups()
        assert shown == f"{auroc:.3f}"  # The intervals are between 0.01 and 0.1 wide.
        assert auroc - 0.1 < float(low) < auroc < float(high) < auroc + 0.1
    look(page, "moles-leaderboard")
    click(page, "Analysis and downloads")
    look(page, "moles-analysis")

    # Organizers see what would give the labels away.
    olga.goto(submission)
    expect(olga.locator("#charts svg").first).to_be_visible()
    counts = confusion_matrix(IS_MALIGNANT, SCORES["bob"] > 0.5)
    expect(olga.locator(".confusion td.number")).to_have_text([str(count) for count in counts.ravel()])
    look(olga, "moles-charts")
