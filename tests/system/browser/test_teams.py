"""A newcomer follows an invitation's link on a site without mail, and the upload card keeps up."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browsing import log_in, look, sign_up, upload


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_newcomer_joins_by_a_link_and_an_invalid_file_brings_the_form_back(site, new_page, tmp_path):
    site.start("serve", "--no-workers")
    worker = site.start_worker()
    site.add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"), quota=1)
    worker.terminate()
    worker.wait(60)
    site.django("add_teams", 1, "a phrase")
    log_in(host := new_page(), f"{site.url}/challenges/c/", "team0", "a phrase")
    host.goto(f"{site.url}/challenges/c/team/")
    host.get_by_label("Username or email address").fill("newcomer@example.org")
    host.get_by_role("button", name="Invite").click()
    link = host.get_by_label("Link for newcomer@example.org").input_value()
    look(host, "team-with-link")

    (guest := new_page()).goto(link)
    guest.get_by_role("link", name="Sign up to join").click()
    sign_up(guest, "newcomer", "Sign up")
    guest.get_by_role("button", name="Continue as newcomer").click()
    guest.get_by_label("I accept the rules").check()
    guest.get_by_role("button", name="Join").click()
    look(guest, "invited-to-team")
    guest.get_by_role("button", name="Accept").click()
    expect(guest.get_by_role("heading", name="Members, 2 of up to 5")).to_be_visible()

    guest.goto(task_page := f"{site.url}/challenges/c/tasks/t/")
    upload(guest, write(tmp_path / "run.txt", b"not a number"))
    guest.wait_for_url("**/submissions/**")
    guest.goto(task_page)
    expect(card := guest.locator("aside")).to_contain_text("no submissions left today")
    look(guest, "no-runs-left")
    site.start_worker()
    expect(card).to_contain_text("1 of 1 submissions left today")
    expect(card).not_to_contain_text("no submissions left")
    expect(card.get_by_role("button", name="Upload")).to_be_visible()
    look(guest, "form-is-back")
