"""A submission of the viewer tasks in Chromium, from upload to leaderboard."""

import io
import json

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.files import read_folder, write, zipped
from tests.support.running_site import RunningSite
from tests.support.viewer import generated, solved
from tests.system.browsing import log_in, look, upload


@pytest.mark.long
def test_a_submission_shows_its_parts_and_reaches_the_leaderboard(new_page, tmp_path):
    run = solved("T03", "T19")
    answer = json.loads(run["T03/output/hu.json"]) | {"difference_hu": "not found"}
    run["T03/output/hu.json"] = json.dumps(answer)
    with RunningSite(tmp_path) as site:
        truth = write(tmp_path / "truth.zip", zipped(read_folder(generated() / "truth"), 0))
        site.premigrated().start().add_task("viewer", truth)
        site.django("add_teams", 1, "a phrase")
        site.django("add_organizer", "a phrase")
        log_in(page := new_page(), f"{site.url}/challenges/c/tasks/t/", "team0", "a phrase")
        upload(page, write(tmp_path / "run.zip", zipped(run)))
        expect(page.locator("#tasks")).to_be_visible(timeout=60_000)
        expect(page.locator("main")).to_contain_text("difference_hu “not found” is not a number")
        look(page, "viewer-team")
        url = page.url
        log_in(page := new_page(), f"{site.url}/challenges/c/tasks/t/", "olga", "a phrase")
        page.goto(url)  # Organizers have full feedback.
        expect(page.locator("#T03 tbody tr:last-child > *")).to_contain_text(
            ["Difference", "30%", "0%", "given, but unreadable: difference_hu “not found”"]
        )
        expect(page.locator("#T03 img")).to_be_visible()
        expect(page.locator("#T11 summary")).to_contain_text("left out")
        look(page, "viewer")
        page.goto(f"{site.url}/challenges/c/tasks/t/")
        cells = ["1", "self-reported", "0.3500", "0.0000", "0.5000", "0.7000", "1.0000"]
        expect(page.locator("#leaderboard tbody tr > *")).to_contain_text(cells)
        page.get_by_role("navigation", name="Rankings").get_by_role("link", name="RadiAnt").click()
        expect(page.locator("#leaderboard td.score")).to_have_text("0.7000")


@pytest.mark.long
def test_a_picture_that_cannot_be_checked_is_rated_and_then_earns_its_part(new_page, tmp_path):
    run = read_folder(generated("T05") / "solution")
    for name in [name for name in run if name.endswith(".jpg")]:
        Image.open(io.BytesIO(run[name])).reduce(2).save(buffer := io.BytesIO(), "JPEG")
        run[name] = buffer.getvalue()
    with RunningSite(tmp_path) as site:
        truth = write(tmp_path / "truth.zip", zipped(read_folder(generated("T05") / "truth"), 0))
        site.premigrated().start().add_task("viewer", truth)
        site.django("add_teams", 1, "a phrase")
        site.django("add_organizer", "a phrase")
        log_in(team := new_page(), task := f"{site.url}/challenges/c/tasks/t/", "team0", "a phrase")
        upload(team, write(tmp_path / "run.zip", zipped(run)))
        expect(team.locator("#unrated")).to_contain_text("rise by up to 0.1500", timeout=60_000)
        expect(team.locator(".figures .value").first).to_have_text("0.8500")
        look(team, "viewer-unrated")

        log_in(olga := new_page(), task, "olga", "a phrase")
        olga.goto(f"{site.url}/challenges/c/manage/")
        olga.get_by_role("link", name="3 items to rate").click()
        olga.get_by_text("Show it larger").click()
        look(olga, "viewer-rating")
        for left in (2, 1, 0):
            expect(olga.locator("#rating h2")).to_contain_text("with the rectangle that the answer gives?")
            olga.get_by_role("button", name="Yes Y").click()
            expect(olga.locator("#rating-progress h2")).to_have_text(f"{left} of 3 left")
        olga.get_by_role("button", name="Freeze and re-score").click()
        olga.get_by_role("button", name="Switch").click(timeout=60_000)
        olga.wait_for_load_state()
        team.reload()
        expect(team.locator(".figures .value").first).to_have_text("1.0000")
        expect(team.locator("#unrated")).to_have_count(0)
