"""The main job, in Chromium: from an empty site to real AMOS scores on the board."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.data import real_data
from tests.support.files import read_folder, write, zipped
from tests.support.running_site import MEDALIST
from tests.system.browsing import sign_up, upload


def admin_adds(page, site, model, title, **choices):
    page.goto(f"{site.url}/admin/challenge/{model}/add/")
    page.locator("#id_title").press_sequentially(title)
    for field, label in choices.items():
        page.select_option(f"#id_{field}", label=label)


@pytest.mark.mainly_on("embedded")
def test_new_user_uploads_a_real_submission_and_finds_it_on_the_leaderboard(site, new_page, tmp_path):
    data = real_data("segmentation")
    truth = write(tmp_path / "truth.zip", zipped(read_folder(data / "truth")))
    run = write(
        tmp_path / "warped.zip", zipped({f"warped/{n}": b for n, b in read_folder(data / "warped").items()})
    )
    site.start("serve", "--no-workers")
    worker = site.start_worker()

    admin = new_page()
    admin.goto(site.printed(r"first admin at (\S+)"))
    sign_up(admin, "root", "Make the admin")
    admin_adds(admin, site, "challenge", "AMOS")
    admin.click("[name=_save]")
    admin_adds(admin, site, "task", "Organs", challenge="AMOS", kind="segmentation")
    admin.click("[name=_save]")
    admin_adds(admin, site, "phase", "Validation", task="AMOS: Organs")
    admin.select_option("[name=feedback]", "cases")
    admin.set_input_files("#id_truth", truth)
    admin.click("[name=_continue]")
    while "validating" in admin.inner_text(".field-truth_status"):
        assert worker.poll() is None
        admin.reload()
    expect(admin.locator(".field-truth_status")).to_contain_text("accepted, 3 in all")
    worker.terminate()  # So that the status can be seen to change.
    assert worker.wait(30) == 0

    page = new_page(timezone_id="Asia/Tokyo")
    page.goto(site.url)
    page.get_by_role("link", name="AMOS").click()
    page.get_by_role("link", name="Sign up to join").click()
    sign_up(page, "ann", "Sign up")
    page.fill("[name=team_name]", "The Livers")
    page.check("[name=accept]")
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#quota")).to_contain_text("09:00 GMT+9")

    page.route(
        "**/uploads?*", lambda route: (expect(page.locator("progress")).to_be_visible(), route.continue_())
    )
    upload(page, run)
    expect(page.locator("#status")).to_contain_text("queued")
    page.evaluate("window.notReloaded = true")
    site.start_worker("--queue", "cpu")
    expect(page.locator("#status")).to_contain_text("scored")
    assert page.evaluate("window.notReloaded")
    expect(page.locator("#cases tbody tr", has_text="amos_0013")).to_contain_text(
        re.compile(r"0.9134\s*0.8978\s*0.957")
    )
    expect(page.locator("#parts tbody tr", has_text="liver")).to_contain_text("0.9725")

    submission = page.url.split("/")[-2]
    command = [*MEDALIST, "score", "segmentation", data / "warped", "--truth", data / "truth", "--json"]
    assert site.django("records", submission)["results"] == [json.loads(subprocess.check_output(command))]

    page.get_by_role("link", name="See the leaderboard").click()
    expect(page.locator("#leaderboard thead th")).to_contain_text(["Rank", "Team", "Dice", "NSD"])
    expect(page.locator("#leaderboard tbody tr > *")).to_contain_text(["1", "The Livers", "0.8955", "0.8363"])
    page.get_by_role("link", name="NSD").click()
    expect(page.locator("th[aria-sort=descending]")).to_contain_text("NSD")
    expect(page.locator("#quota")).to_contain_text("4 of 5")

    upload(page, write(tmp_path / "cut.zip", run.read_bytes()[:5000]))
    expect(page.locator("#outcome")).to_contain_text("cut.zip is cut off")
