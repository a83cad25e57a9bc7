"""A whole challenge in Chromium, from its draft to its final ranking, without a shell."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.files import nifti, write, zipped
from tests.system.browsing import click, look, sign_up, upload

BERLIN = "Europe/Berlin"


def liver(start, end):
    """Ten voxels that overlap another ten in n have a Dice of n / 10."""
    return nifti(((np.arange(40) >= start) & (np.arange(40) < end)).astype(np.uint8).reshape(-1, 1, 1) * 6)


def set_dates(page, site, **hours):
    page.goto(f"{site.url}/challenges/liver/manage/")
    click(page, "Test")
    click(page, "Dates, quotas and feedback")
    for field, offset in hours.items():
        time = datetime.now(ZoneInfo(BERLIN)) + timedelta(hours=offset)
        page.fill(f"[name={field}]", time.strftime("%Y-%m-%dT%H:%M"))
    look(page, "dates")
    click(page, "Save")
    expect(page.locator(".note.success")).to_have_text("Saved.")


def leaderboard_rows(page):
    return page.locator("#leaderboard tbody tr")


@pytest.mark.parametrize("site", ["production"], indirect=True)
def test_whole_challenge(site, new_page, tmp_path):
    def run(name, *starts):
        maps = {f"amos_000{n}.nii": liver(start, start + 10) for n, start in enumerate(starts, 1)}
        return write(tmp_path / name, zipped(maps))

    def newcomer(name, **options):
        page = new_page(**options)
        page.goto(f"{site.url}/accounts/signup/")
        sign_up(page, name, "Sign up")
        return page

    site.start()
    admin = new_page()
    admin.goto(site.printed(r"first admin at (\S+)"))
    sign_up(admin, "root", "Make the admin")
    olga = newcomer("olga", timezone_id=BERLIN)
    admin.goto(f"{site.url}/admin/challenge/user/")
    click(admin, "olga")
    admin.check("[name=may_create_challenges]")
    admin.click("[name=_save]")

    # Setting up.
    olga.reload()
    click(olga, "Create a challenge")
    olga.fill("[name=title]", "Liver 2027")
    olga.fill("[name=slug]", "liver")
    olga.check("[value=amos]")
    look(olga, "new")
    click(olga, "Create the draft")
    expect(olga.locator("#checklist")).to_contain_text("Validation has no ground truth")
    look(olga, "overview")
    for task in ("Report generation", "Visual question answering"):
        olga.get_by_role("heading", name=task).get_by_role("link", name="Edit").click()
        click(olga, "Delete this task")
    for _ in ("validation", "test"):
        click(olga, "Upload ground truth")
        olga.set_input_files("[name=file]", run("truth.zip", 10, 10))
        click(olga, "Validate")
        expect(olga.locator("#summary")).to_contain_text("2 CT")
        look(olga, "truth")
        click(olga, "Overview")
    set_dates(olga, site, opens_at=-2, closes_at=2)
    click(olga, "Test")
    upload(olga, run("trial.zip", 10, 10))
    expect(olga.locator("#score .value")).to_have_text("1.0000")
    olga.goto(f"{site.url}/challenges/liver/manage/")
    click(olga, "Publish")

    # Two teams take part. Against this truth, Ann's runs score 1 and 0.8, and Bob's 0.7.
    task = f"{site.url}/challenges/liver/tasks/segmentation/?phase=test"
    ann, bob = newcomer("ann"), newcomer("bob")
    ann.goto(site.printed(r"(?s)To: ann@example.org.*?(http://\S+/confirm-email/\S+)", seconds=10))
    click(ann, "Confirm")
    for page, runs in ((ann, [("honest.zip", 10, 6), ("copy.zip", 10, 10)]), (bob, [("bob.zip", 12, 14)])):
        click(page, "Liver 2027")
        page.check("[name=accept]")
        click(page, "Join")
        for each in runs:
            page.goto(task)
            upload(page, run(*each))
            expect(page.locator("#status")).to_contain_text("hidden until the phase is revealed")
    ann.goto(task)
    expect(ann.locator("#leaderboard")).to_contain_text("hidden")
    ann.locator("#submissions tr", has_text="copy.zip").get_by_role("button", name="Choose").click()
    expect(ann.locator("#submissions tr", has_text="copy.zip")).to_contain_text("Chosen")
    look(ann, "hidden")

    click(olga, "Submissions")
    look(olga, "runs")
    click(olga, "copy.zip")
    olga.fill("#reason", "It is the truth itself.")
    click(olga, "Disqualify")
    look(olga, "moderated")
    olga.goto(task)
    expect(leaderboard_rows(olga)).to_contain_text(
        [re.compile(r"1\s+ann\s+0.8000"), re.compile(r"2\s+bob\D+0.7000")]
    )

    # The second case's truth was four voxels off. Corrected, Ann has 0.6 and Bob 0.9.
    admin.goto(f"{site.url}/admin/challenge/phase/")
    admin.locator("tr", has=admin.get_by_role("link", name="Test", exact=True)).get_by_text(
        "Re-score"
    ).click()
    admin.set_input_files("[name=file]", write(tmp_path / "amos_0002.nii", liver(14, 24)))
    admin.check("[name=partial]")
    admin.fill("textarea[name=reason]", "One label map was shifted.")
    look(admin, "admin-form")
    click(admin, "Start the re-score")
    expect(admin.locator("#rescore")).to_contain_text("amos_0002.nii is changed")
    expect(admin.locator("#rescore .ranks tbody td")).to_have_text(["bob", "2", "1", "ann", "1", "2"])
    expect(admin.locator("#rescore")).to_contain_text("Dice: 0.7000 → 0.9000")
    look(admin, "admin-preview")
    olga.goto(f"{site.url}/challenges/liver/manage/phases/2/truth/")
    look(olga, "preview")
    bob.goto(task)
    expect(bob.locator("#leaderboard")).to_contain_text("A correction is under way")
    click(admin, "Switch to the new scores")
    expect(admin.locator(".messagelist")).to_contain_text("The re-score is complete")

    # The reveal waits for the deadline, and then comes by itself.
    olga.goto(f"{site.url}/challenges/liver/manage/")
    click(olga, "Test")
    click(olga, "Reveal when ready")
    expect(olga.locator("#reveal")).to_contain_text("Teams can upload or choose their final submission until")
    look(olga, "phase")
    set_dates(olga, site, closes_at=-1)
    site.printed("(The final ranking of)", seconds=30)  # The mail, on the console.

    stranger = new_page()
    stranger.goto(task)
    expect(stranger.locator("#leaderboard h2")).to_have_text("Final ranking")
    expect(leaderboard_rows(stranger)).to_contain_text(
        [re.compile(r"1\s+bob\s+0.9000"), re.compile(r"2\s+ann\D+0.6000")]
    )
    look(stranger, "final")
    click(stranger, "What changed this leaderboard")
    told = [
        "revealed",
        "the deadline",
        "One label map was shifted.",
        "A submission of the team ann was disqualified.",
    ]
    expect(stranger.locator(".listed")).to_contain_text(told)
    look(stranger, "history")
    click(ann, "Your team")
    expect(ann.locator("main")).to_contain_text("It is the truth itself.")
    look(ann, "team")

    click(olga, "People")
    look(olga, "people")
    click(olga, "Audit log")
    story = [
        r"olga\s*challenge.created",
        r"olga\s*truth.uploaded",
        r"olga\s*test.uploaded",
        r"olga\s*challenge.published",
        r"olga\s*run.disqualified.*It is the truth itself.",
        r"root\s*truth.uploaded.*One label map was shifted.",
        r"rescore.started",
        r"root\s*rescore.switched",
        r"olga\s*reveal.requested",
        r"the site\s*phase.revealed",
    ]
    expect(olga.locator("#events tbody tr")).to_contain_text([re.compile(line, re.S) for line in story[::-1]])
    look(olga, "audit")
