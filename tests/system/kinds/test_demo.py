import io
import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.images import dinov2
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.system.browsing import log_in, look, upload
from tests.system.demo_checks import (
    TASK,
    assert_demo_works,
    assert_image_tasks_work,
    assert_viewer_tasks_work,
)


@pytest.mark.parametrize("kills", [0, pytest.param(2, marks=pytest.mark.long)])
def test_demo_resumes_after_kills_and_is_seeded_once(tmp_path, new_page, kills):
    # The image tasks wait, as they do while torch is being installed.
    with RunningSite(tmp_path, MEDALIST_DEMO_AWAITS=str(tmp_path / "never")) as site:
        accounts = site.data / "demo-accounts.json"
        earlier = []
        for sign in (accounts.with_suffix(".draft"), accounts)[:kills]:
            site.start("demo")
            wait_for(sign.exists, seconds=120, what=sign.name)
            site.kill()
            earlier.append(json.loads((accounts if accounts.exists() else sign).read_text()))
        assert_demo_works(site.start("demo"))
        logins = json.loads(accounts.read_text())
        assert earlier == [logins] * kills
        console, log = site.server.log.read_text(), (site.data / "demo.log").read_text()
        assert (logins["admin"]["password"] in console, " INFO " in console) == (True, False)
        assert (logins["admin"]["password"] in log, "Finished score job" in log) == (False, True)
        assert accounts.stat().st_mode & 0o077 == 0

        page = new_page()
        page.goto(f"{site.url}/admin/challenge/submission/?q=.json")
        page.fill("[name=login]", logins["admin"]["username"])
        page.fill("[name=password]", logins["admin"]["password"])
        page.press("[name=password]", "Enter")
        # Six rivals' reports and answers, and two samples. The other tasks' runs are zips.
        expect(page.locator(".paginator")).to_contain_text("8 submissions")
        assert site.django("runs_in", "segmentation") == 7 + 1


@pytest.mark.long
def test_viewer_and_image_tasks_follow_and_resume_after_a_kill(tmp_path):
    dinov2()
    with RunningSite(tmp_path) as site:
        site.start("demo").printed("(Downloading facebook/dinov2-small)", seconds=300)
        site.printed("(the demo ranks images by DINOv2)")
        wait_for(lambda: site.django("cached"), seconds=300, what="the first features")
        site.kill()
        assert_viewer_tasks_work(site.start("demo"))
        assert_image_tasks_work(site)


@pytest.mark.long
def test_the_kits_baseline_is_significantly_worse_than_the_leader_among_7_and_50_teams(tmp_path, new_page):
    with RunningSite(tmp_path, MEDALIST_DEMO_AWAITS=str(tmp_path / "never")) as site:
        site.start("demo").printed("(The demo is ready)", seconds=300)
        login = json.loads((site.data / "demo-accounts.json").read_text())["participant"]
        site.token = login["token"]
        zipfile.ZipFile(io.BytesIO(site.get(f"{TASK}/kit").content)).extractall(tmp_path / "kit")
        [baseline] = (tmp_path / "kit").rglob("baseline.py")
        subprocess.run([sys.executable, baseline, tmp_path / "run"], check=True)
        page, url = new_page(), f"{site.url}/challenges/amos/tasks/segmentation/"
        log_in(page, url, login["username"], login["password"])
        upload(page, shutil.make_archive(tmp_path / "run", "zip", tmp_path / "run"))
        expect(page.locator("#status")).to_contain_text("scored", timeout=120_000)

        def is_ranked(teams):
            found = site.get(f"{TASK}/leaderboard").json()
            return len(found["entries"]) == teams and not found["pending"]

        for first, teams in ((7, 7), (8, 50)):
            site.django("add_rivals_to_demo", first, teams)
            wait_for(lambda teams=teams: is_ranked(teams), seconds=600, pause=1, what="the leaderboard")
            page.goto(url)
            look(page, f"demo-{teams}-teams")
            expect(page.locator("tr.own")).to_contain_text("Significantly worse than the leader")
            expect(page.locator("tr.own .rank")).to_have_text(f"{teams}{teams}–{teams}")
