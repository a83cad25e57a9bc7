"""What the upload form waits out, and what it reports at once."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write
from tests.system.browsing import log_in, look, upload


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_form_waits_out_a_rate_limit_and_an_outage_but_no_quota_or_full_disk(site, new_page, tmp_path):
    site.start().add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_teams", 1, "a phrase")
    log_in(page := new_page(), f"{site.url}/challenges/c/tasks/t/", "team0", "a phrase")
    run, refused = write(tmp_path / "run.txt", b"7"), []

    def refuse_once(pattern, status, code):
        def answer(route):
            refused.append(code)
            body = {"code": code, "message": f"It is {code}."}
            route.fulfill(status=status, json=body, headers={"Retry-After": "1"})

        page.route(pattern, answer, times=1)

    for pattern, status, code in (("**/uploads?*", 429, "over-quota"), ("**/uploads/*", 507, "disk-full")):
        refuse_once(pattern, status, code)
        upload(page, run)
        expect(page.locator("[data-report].error")).to_have_text(f"It is {code}.")
    look(page, "disk-full")

    page.evaluate("localStorage.clear()")
    refuse_once("**/uploads?*", 429, "rate-limited")
    refuse_once("**/uploads/*", 503, "no-database")
    refuse_once("**/upload/?*", 429, "rate-limited")
    upload(page, run)
    expect(page.locator("#status")).to_contain_text("scored")
    assert refused[2:] == ["rate-limited", "no-database", "rate-limited"]
