"""A team without its required paper is warned, is listed without a final rank, and gets it with the paper."""

import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browser.test_forum import faults_of
from tests.system.browsing import click, log_in, upload


def send(page, path):
    page.get_by_label("Your paper").set_input_files(path)
    click(page, "Send")


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_team_has_no_final_rank_until_it_has_sent_its_paper(site, new_page, tmp_path):
    site.start()
    site.add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_teams", 2, "a phrase")
    site.django("add_organizer", "a phrase")
    task, phase = f"{site.url}/challenges/c/tasks/t/", f"{site.url}/challenges/c/manage/phases/1/"
    late, punctual, olga = (new_page() for _ in range(3))
    late.set_content('<h1>Our method</h1><a href="https://example.org/code">Code</a>')
    late.pdf(path=(paper := tmp_path / "method.pdf"))

    log_in(olga, phase.partition("manage")[0], "olga", "a phrase")
    olga.goto(f"{phase}edit/")
    olga.get_by_label("Method paper").select_option("required")
    olga.get_by_label("Papers are due at").fill(f"{datetime.now(UTC) + timedelta(days=3):%Y-%m-%dT%H:%M}")
    click(olga, "Save")
    for page, name, guess in ((late, "team0", b"9"), (punctual, "team1", b"7")):
        log_in(page, task, name, "a phrase")
        upload(page, write(tmp_path / "run.txt", guess))
        expect(page.locator("#score")).to_be_visible(timeout=60_000)
        page.goto(task)
        expect(page.locator(".missing-paper")).to_contain_text("your team will get no final rank")
    found = faults_of(late, "paper-warning")

    click(punctual, "Send your paper")
    send(punctual, write(tmp_path / "method.docx.pdf", b"PK\x03\x04"))
    expect(punctual.locator("#send")).to_contain_text("method.docx.pdf is not a PDF.")
    found += faults_of(punctual, "paper-refused")
    send(punctual, write(tmp_path / "huge.pdf", bytes(20_000_001)))
    refusal = punctual.get_by_label("Your paper").evaluate("input => input.validationMessage")
    assert refusal.startswith("huge.pdf is larger than 20 MB.")
    expect(punctual.get_by_label("The task, The phase")).to_be_checked()
    send(punctual, paper)
    expect(punctual.get_by_role("status")).to_contain_text("Your paper of 1 page has arrived.")
    found += faults_of(punctual, "paper-sent")

    olga.goto(phase)
    expect(olga.locator("#missing-papers")).to_contain_text("1 team has not sent the required method paper")
    olga.on("dialog", lambda dialog: dialog.accept())
    olga.get_by_text("Reveal now anyway").click()
    olga.get_by_label("Reason, for the leaderboard's history").fill("The workshop is today.")
    click(olga, "Override and reveal")
    click(olga, "See which")
    found += faults_of(olga, "papers-of-phase")
    with olga.expect_download() as download:
        click(olga, "Download all as a zip")
    with zipfile.ZipFile(download.value.path()) as archive:
        [name] = archive.namelist()
        assert (name[:6], b"https://example.org/code" in archive.read(name)) == ("team1-", True)

    late.goto(task)
    rows = late.locator(".leaderboard tbody tr")
    expect(rows).to_contain_text(
        ["1 team1", "– team0 No rank without its method paper 1.0000"], use_inner_text=True
    )
    expect(late.get_by_role("link", name="Cite the final ranking")).to_be_visible(timeout=60_000)
    found += faults_of(late, "paper-no-rank")
    late.goto(f"{site.url}/challenges/c/team/")
    for _ in range(70):  # A worker looks for due reminders once a minute.
        if late.get_by_text("Your team's method paper is missing").count():
            break
        late.wait_for_timeout(1_000)
        late.reload()
    expect(late.get_by_text("Your team's method paper is missing").first).to_be_visible()
    found += faults_of(late, "paper-team")
    click(late, "Send your paper")
    send(late, paper)
    late.goto(task)
    expect(rows).to_contain_text(["1 team0", "2 team1"], use_inner_text=True)
    assert found == []
