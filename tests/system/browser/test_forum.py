"""A participant asks, an organizer answers and marks the answer, and each follower gets one mail."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.support.mail_server import mail_server
from tests.support.servers import wait_for
from tests.system.browser.test_accessibility import faults
from tests.system.browsing import click, log_in, upload

QUESTION = """Is $\\mathrm{DSC} = \\frac{2|P \\cap G|}{|P| + |G|}$ computed on the scan's own grid?
I follow [this guide](https://example.org/resampling):

```python
image = sitk.Resample(image, reference, sitk.Transform(), sitk.sitkNearestNeighbor, 0, image.GetPixelID())
```"""


def faults_of(page, name):
    """The walk by keyboard must start at the top, wherever the last click was."""
    page.evaluate("() => { document.body.tabIndex = -1; document.body.focus(); }")
    return faults(page, name)


@pytest.fixture
def smtp():
    with mail_server() as server:
        yield server


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_a_question_is_answered_and_each_follower_gets_one_mail(site, smtp, new_page, tmp_path):
    site.environment["EMAIL_URL"] = smtp.url
    site.start()
    site.add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_teams", 2, "a phrase")
    site.django("add_organizer", "a phrase")
    site.django("give_addresses")
    forum = f"{site.url}/challenges/c/forum/"
    asker, follower, olga, visitor = (new_page() for _ in range(4))
    for page, name in ((asker, "team0"), (follower, "team1"), (olga, "olga")):
        log_in(page, f"{site.url}/challenges/c/", name, "a phrase")
        click(page, "Forum")

    def mailed():
        wait_for(lambda: not site.django("open_jobs"), what="the mail")
        sent, smtp.inbox = smtp.inbox, []
        return sorted(message["To"].partition("@")[0] for message in sent)

    click(follower, "Follow the forum")
    expect(follower.get_by_role("status")).to_have_text("You now follow this forum.")
    found = faults_of(follower, "forum-empty")

    click(asker, "New topic")
    asker.get_by_label("Title").fill("On which grid is Dice computed?")
    (text := asker.get_by_role("textbox", name="Text")).fill("A pasted log. " * 1_500)
    click(asker, "Post the topic")
    expect(asker.get_by_role("alert")).to_contain_text("20,999 characters, but the limit is 20,000")
    expect(text).to_have_value("A pasted log. " * 1_500)
    found += faults_of(asker, "forum-too-long")
    text.fill(QUESTION)
    click(asker, "Preview")
    expect(asker.locator(".editor-preview mfrac")).to_be_visible()
    click(asker, "Post the topic")
    expect(asker.locator("#opening")).to_contain_text("this guide (example.org)")
    assert mailed() == ["olga", "team1"]

    click(olga, "Manage")
    click(olga, "1 topic in the forum")
    click(olga, "On which grid is Dice computed?")
    olga.get_by_role("textbox", name="Text").fill("> the scan's own grid?\n\nYes, **always** on that grid.")
    click(olga, "Reply")
    click(olga, "Mark as the answer")
    expect(olga.locator(".post.answer header")).to_contain_text("olga organizer")
    assert mailed() == ["team0", "team1"]

    follower.goto(asker.url)
    follower.get_by_role("textbox", name="Text").fill("Does anyone want to swap test labels?")
    click(follower, "Reply")
    expect(follower.get_by_role("heading", name="2 replies")).to_be_visible()
    olga.reload()
    olga.get_by_role("link", name="Hide").last.click()
    olga.get_by_label("Reason").fill("The rules forbid sharing labels.")
    found += faults_of(olga, "forum-hide")
    click(olga, "Hide")
    expect(olga.locator(".is-hidden")).to_contain_text("The rules forbid sharing labels.")
    found += faults_of(olga, "forum-topic-organizer")
    asker.reload()
    expect(asker.locator(".is-hidden")).to_have_text("The organizers have hidden this reply.")

    asker.goto(f"{site.url}/challenges/c/tasks/t/")
    upload(asker, write(tmp_path / "run.txt", b"7"))
    expect(asker.get_by_role("link", name="See the leaderboard")).to_be_visible()
    click(asker, "Write privately to the organizers about this submission")
    asker.get_by_role("textbox", name="Text").fill("My own script gives another score. Why?")
    click(asker, "Send")
    expect(asker.locator("#latest")).to_contain_text("another score")
    click(olga, "Manage")
    click(olga, "Private messages about 1 submission")
    found += faults_of(olga, "forum-conversations")
    click(olga, "team0: run.txt")
    expect(olga.get_by_text("Do not give hidden scores away.")).to_be_visible()
    found += faults_of(olga, "forum-private-messages")

    olga.goto(forum)
    click(olga, "Make an announcement")
    olga.get_by_label("Title").fill("One more week")
    olga.get_by_role("textbox", name="Text").fill("The deadline has moved.")
    click(olga, "Announce")
    expect(olga.get_by_role("link", name="One more week")).to_be_visible()
    asker.goto(forum)
    expect(asker.locator(".topics .title")).to_have_text(["One more week", "On which grid is Dice computed?"])
    found += faults_of(asker, "forum-list")
    visitor.goto(forum)
    expect(visitor.locator(".topics .title")).to_have_text(["One more week"])
    found += faults_of(visitor, "forum-visitor")
    assert found == []
