"""A newcomer registers and accepts an agreement. Once it changes, page, API and client all ask again."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browsing import click, log_in, look, sign_up
from tests.system.participating import Terminal

TERMS = "## Use\n\nUse the scans for this challenge only.\n\n1. Do not share them.\n2. Identify nobody."


def check(page, name):
    """Look at a page on a desktop and on a phone, with axe."""
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        look(page, f"{name}-{width}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def accept(page):
    page.get_by_label("I have read this agreement").check()
    click(page, "Accept the agreement")


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_changed_agreement_must_be_accepted_again_by_page_api_and_client(site, new_page, tmp_path):
    site.start()
    site.add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_organizer", "a phrase")
    front = f"{site.url}/challenges/c/"
    log_in(olga := new_page(), f"{site.url}/", "olga", "a phrase")
    olga.goto(f"{front}manage/")
    click(olga, "Agreement")
    olga.get_by_label("Text of the agreement").fill(TERMS)
    click(olga, "Preview")
    check(olga, "agreement-preview")
    click(olga, "Publish the agreement")
    click(olga, "People")
    click(olga, "Registration questions")
    click(olga, "Add a question")
    olga.get_by_label("Question", exact=True).fill("Where do you work?")
    olga.get_by_label("Type of answer").select_option("One choice")
    olga.get_by_label("Required", exact=True).check()
    click(olga, "Save")
    expect(olga.get_by_text("Give from 2 to 300 choices.")).to_be_visible()
    check(olga, "question-refused")
    olga.get_by_label("Choices").fill("In a hospital\nAt a university")
    click(olga, "Save")
    click(olga, "Add a question")
    olga.get_by_label("Question", exact=True).fill("I work with an organizer")
    olga.get_by_label("Type of answer").select_option("Tick box")
    olga.get_by_label("Ticking it makes").check()
    click(olga, "Save")
    check(olga, "questions")

    (nina := new_page()).goto(front)
    click(nina, "Sign up to join")
    sign_up(nina, "nina", "Sign up")
    check(nina, "front-page")
    click(nina, "Register")
    nina.get_by_label("Full name").fill("Nina Novak")
    nina.get_by_label("Where do you work?").select_option("In a hospital")
    nina.get_by_label("I work with an organizer").check()
    nina.get_by_label("I accept the rules").check()
    check(nina, "register")
    click(nina, "Join")
    check(nina, "task-before-accepting")
    click(nina, "Read the agreement")
    nina.get_by_label("Affiliation").fill("City Hospital")
    check(nina, "agreement")
    accept(nina)
    expect(kit_link := nina.get_by_role("link", name="Download the starter kit")).to_be_visible()
    terminal, token = Terminal(tmp_path), site.django("token_of", "nina")
    terminal.run("login", site.url, "--token", token)
    terminal.run("kit", "c/t/p", "first")

    olga.goto(f"{front}manage/agreement/")
    olga.get_by_label("Text of the agreement").fill(f"{TERMS}\n3. Delete them afterwards.")
    click(olga, "Publish a new version")
    expect(olga.get_by_text("Participants must now accept version 2")).to_be_visible()
    check(olga, "agreement-versions")
    assert site.request("GET", "/api/v1/challenges/c/tasks/t/kit", token).status_code == 403
    assert f"{front}agreement/" in terminal.run("kit", "c/t/p", "second", exits=2)
    assert "scored" in terminal.run("submit", "c/t/p", write(tmp_path / "run.txt", b"13"), "--wait").lower()
    kit_link.click()
    check(nina, "download-refused")
    click(nina, "Read the agreement")
    expect(nina.get_by_text("Delete them afterwards.")).to_be_visible()
    accept(nina)
    click(nina, "Your registration")
    check(nina, "registration")
    terminal.run("kit", "c/t/p", "second")

    click(olga, "Downloads")
    expect(olga.locator("#downloads tbody td:last-child")).to_have_text(["2", "1"])
    check(olga, "downloads")
    click(olga, "Acceptances")
    check(olga, "acceptances")
    click(olga, "People")
    check(olga, "people")
    click(olga, "nina")
    expect(olga.get_by_text("In a hospital")).to_be_visible()
    expect(olga.get_by_role("heading", level=1)).to_contain_text("not for a prize")
    check(olga, "team")
