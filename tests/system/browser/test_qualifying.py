"""An organizer limits a phase to the best team of another, and only that team can take part."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browser.test_forum import faults_of
from tests.system.browsing import click, log_in


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_only_the_qualified_team_gets_the_upload_form(site, new_page, tmp_path):
    site.start()
    truth = write(tmp_path / "references.csv", b"id,value\na,10\n")
    first = site.add_task("gap", truth, slug="first")
    site.add_task("gap", truth, slug="final")
    tokens = site.django("add_teams", 2, "a phrase")
    site.django("add_organizer", "a phrase")
    olga, best, second = (new_page() for _ in range(3))

    log_in(olga, f"{site.url}/challenges/c/", "olga", "a phrase")
    olga.goto(f"{site.url}/challenges/c/manage/phases/2/edit/")
    olga.get_by_label("Only for qualified teams").check()
    click(olga, "Save")
    olga.goto(f"{site.url}/challenges/c/manage/")
    olga.get_by_role("link", name="no team has qualified yet").click()
    olga.get_by_label("Down to rank").fill("1")
    olga.get_by_label("On the leaderboard of").select_option(index=1)
    click(olga, "Qualify these teams")
    expect(olga.get_by_role("main")).to_contain_text("No team has a rank in The task, The phase yet.")

    for site.token, guess in zip(tokens, (b"9", b"5"), strict=True):
        site.outcome(site.submit(first, guess))
    click(olga, "Qualify these teams")
    expect(olga.get_by_role("status")).to_have_text("You have qualified 1 more team.")
    found = faults_of(olga, "qualified-teams")

    for page, name in ((best, "team0"), (second, "team1")):
        log_in(page, f"{site.url}/challenges/c/tasks/final/", name, "a phrase")
    expect(best.locator("#upload input[type=file]")).to_have_count(1)
    expect(second.locator("#upload input[type=file]")).to_have_count(0)
    expect(second.locator("#upload")).to_contain_text("only for qualified teams, and team1 is not among them")
    assert found + faults_of(second, "not-qualified") == []
