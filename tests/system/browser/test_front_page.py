"""An organizer edits the front page in Chromium, and an uploaded SVG picture runs no script there."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.site.support.pictures import BLUE, opened, phone_photo, svg
from tests.support.files import write
from tests.support.running_site import RunningSite
from tests.system.browsing import click, log_in, look

# Each way of running a script leaves a mark on the picture's root element.
MARK = "document.documentElement.setAttribute('data-ran-{}', '')"
HOSTILE = svg(
    inside=f"<script>{MARK.format('script')}</script>"
    f'<image href="data:," onerror="{MARK.format("handler")}"/>'
    f'<a href="javascript:void {MARK.format("link")}"><rect id="link" x="20" width="20" height="20"/></a>'
    '<image href="/healthz?from-the-picture" width="1" height="1"/>'
)
MARKS = (
    "() => document.documentElement.getAttributeNames().filter((name) => name.startsWith('data-ran-')).sort()"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, toy_kinds):
    folder = tmp_path_factory.mktemp("front-page")
    with RunningSite(folder, MEDALIST_WEB_PROCESSES="1").premigrated() as site:
        yield site.start("serve", "--no-workers")


@pytest.mark.slow
def test_svg_that_is_opened_directly_runs_no_script_and_loads_nothing(site, browser):
    site.django("plant_picture", "hostile.svg", HOSTILE.decode())
    url = f"{site.url}/challenges/c/pictures/hostile.svg"

    def open_picture(*, with_the_sites_headers):
        page, answered = browser.new_page(), []
        page.on("response", lambda response: answered.append(response.url))
        if not with_the_sites_headers:
            page.route(url, lambda route: route.fulfill(body=HOSTILE, content_type="image/svg+xml"))
        page.goto(url)
        page.mouse.click(30, 10)
        page.wait_for_load_state("networkidle")
        colour = opened(page.screenshot()).convert("RGB").getpixel((10, 10))
        outcome = page.evaluate(MARKS), any("from-the-picture" in each for each in answered), colour
        page.close()
        return outcome

    everything = ["data-ran-handler", "data-ran-link", "data-ran-script"]
    assert open_picture(with_the_sites_headers=False) == (everything, True, BLUE)
    assert open_picture(with_the_sites_headers=True) == ([], False, BLUE)


@pytest.mark.long
def test_organizer_writes_with_a_preview_and_a_visitor_copies_the_citation(site, new_page, tmp_path):
    site.start_worker()
    site.add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
    site.django("add_organizer", "a phrase")
    front_page = f"{site.url}/challenges/c/"
    log_in(
        page := new_page(permissions=["clipboard-read", "clipboard-write"]), front_page, "olga", "a phrase"
    )
    page.goto(f"{front_page}manage/details/")
    editor = page.get_by_role("group", name="Description")
    editor.get_by_role("textbox").fill("Win $5,000 and $3,000 with $\\frac{a}{b}$.")

    def insert(name, content):
        with page.expect_file_chooser() as chooser:
            editor.get_by_role("button", name="Insert a picture").press("Enter")
        chooser.value.set_files(write(tmp_path / name, content))

    insert("hostile.svg", HOSTILE)
    expect(editor.get_by_role("status")).to_contain_text("hostile.svg contains a script")
    insert("large.png", bytes(20 * 10**6 + 1))
    expect(editor.get_by_role("status")).to_contain_text("large.png is larger than 20 MB")
    insert("My photo.JPG", phone_photo())
    expect(editor.get_by_role("textbox")).to_have_value(re.compile("my-photo.jpg"))
    page.keyboard.type("A scan")
    insert("second.svg", svg())
    both = re.escape("![A scan](pictures/my-photo.jpg)\n\n![Describe the picture](pictures/second.svg)")
    expect(editor.get_by_role("textbox")).to_have_value(re.compile(both))
    editor.get_by_role("button", name="Preview").press("Enter")
    expect(editor.get_by_role("img", name="A scan")).to_have_js_property("naturalHeight", 64)
    look(page, "markdown-preview")
    page.get_by_label("How to cite").fill("@misc{c,\n  year = 2040\n}")
    click(page, "Save")

    click(page, "Front page")
    page.get_by_label("Upload a banner").set_input_files(tmp_path / "large.png")
    click(page, "Save the banner")
    assert "is larger than 20 MB" in page.get_by_label("Upload a banner").evaluate(
        "(input) => input.validationMessage"
    )
    page.get_by_label("Upload a banner").set_input_files(tmp_path / "My photo.JPG")
    click(page, "Save the banner")
    expect(page.get_by_text("The banner was saved.")).to_be_visible()

    site.django("change_phases", {"closes_at": datetime.now(UTC) + timedelta(days=2, minutes=30)})
    page.clock.install(time=datetime(2001, 1, 1, tzinfo=UTC))  # The reader's clock is wrong.
    page.goto(front_page)
    expect(page.locator("#about")).to_contain_text("Win $5,000 and $3,000 with")
    above, below = (each.bounding_box() for each in page.locator("mfrac mi").all())
    assert above["y"] + above["height"] <= below["y"]
    click(page, "Copy the citation")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "@misc{c,\n  year = 2040\n}"
    look(page, "front-page")

    expect(countdown := page.locator(".countdown")).to_contain_text("2 days, 0 hours")
    page.clock.fast_forward("24:00:00")
    expect(countdown).to_contain_text("1 day, 0 hours")
    page.clock.fast_forward("25:00:00")
    expect(countdown).to_have_text("The phase closesNow")

    (phone := new_page(viewport={"width": 375, "height": 667})).goto(front_page)
    expect(phone.get_by_role("link", name="Sign up to join")).to_be_in_viewport(ratio=1)
    assert Axe().run(phone).response["violations"] == []
