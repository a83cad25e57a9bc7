"""The subgroup selector always names what the table shows."""

import pytest
from playwright.sync_api import expect

from tests.site.support.contest import organs
from tests.support.files import write, zipped
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.system.browsing import look

TASK = "/api/v1/challenges/c/tasks/t"


@pytest.mark.long
def test_after_going_back_the_selector_is_on_all_cases_again(tmp_path, new_page):
    names = [f"amos_{number:04}.nii" for number in (*range(1, 11), *range(590, 600))]  # Ten CTs and ten MRIs.
    truth = write(tmp_path / "truth.zip", zipped(dict.fromkeys(names, organs(10, 10))))
    run = zipped(dict.fromkeys(names[:10], organs(10, 10)) | dict.fromkeys(names[10:], organs(0, 10)))
    with RunningSite(tmp_path) as site:
        site.premigrated().start().add_task("segmentation", truth, pictures=0)
        site.outcome(site.submit(TASK, run, "run.zip"))
        wait_for(lambda: site.get(f"{TASK}/leaderboard").json()["cuts"])
        page = new_page()
        page.goto(f"{site.url}/challenges/c/tasks/t/")
        page.get_by_label("Rank on").select_option("modality:MRI")
        page.get_by_role("button", name="Show", exact=True).click()
        expect(page.locator("#leaderboard td.score")).to_contain_text("0.5000")
        look(page, "subgroup")

        page.go_back()
        expect(page.locator("#leaderboard td.score")).to_have_text("0.75 0.65 to 0.85")
        assert page.get_by_label("Rank on").input_value() == ""

        page.go_forward()
        assert page.get_by_label("Rank on").input_value() == "modality:MRI"
        page.get_by_role("link", name="Analysis and downloads").click()
        expect(page.locator("h1")).to_have_text("Analysis (modality: MRI)")
        look(page, "subgroup-analysis")
