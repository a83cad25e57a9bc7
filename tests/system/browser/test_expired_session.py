"""What a browser does when its session ends in the middle of a form."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browsing import log_in, look


def give_password(page):
    page.fill("[name=login]", "team0")
    page.fill("[name=password]", "a phrase")
    page.press("[name=password]", "Enter")


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_nothing_that_was_typed_or_chosen_is_lost(site, new_page, tmp_path):
    site.start().add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_teams", 1, "a phrase")
    log_in(page := new_page(), f"{site.url}/challenges/c/tasks/t/", "team0", "a phrase")

    page.set_input_files("aside [name=file]", write(tmp_path / "run.txt", b"7"))
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("[data-report].error")).to_contain_text("Your session has ended")
    look(page, "upload-logged-out")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Log in, in a new tab").click()
    give_password(opened.value)
    opened.value.wait_for_url(f"{site.url}/")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#status")).to_contain_text("scored")

    page.get_by_text("Edit its description").click()
    page.fill("[name=description]", "Twenty minutes of typing.")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Your session had ended")).to_be_visible()
    give_password(page)
    expect(page.locator("[name=description]")).to_have_value("Twenty minutes of typing.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("dd", has_text="Twenty minutes of typing.")).to_be_visible()

    page.goto(f"{site.url}/account/")
    page.fill("[name=name]", "Laptop")
    page.get_by_role("button", name="Make a token").dblclick()
    expect(page.locator("#token")).to_be_visible()
    page.reload()
    expect(page.get_by_text("not applied a second time")).to_be_visible()
    expect(page.locator("form.row", has_text="Laptop")).to_have_count(1)
