import json

from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.system.demo_checks import assert_demo_works


def test_demo_resumes_after_kills_and_is_seeded_once(tmp_path, new_page):
    with RunningSite(tmp_path) as site:
        accounts = site.data / "demo-accounts.json"
        for sign in (accounts.with_suffix(".draft"), accounts):
            site.start("demo")
            wait_for(sign.exists, seconds=120, what=sign.name)
            site.kill()
        logins = json.loads(accounts.read_text())
        assert_demo_works(site.start("demo"))
        assert json.loads(accounts.read_text()) == logins
        assert accounts.stat().st_mode & 0o077 == 0

        page = new_page()
        page.goto(f"{site.url}/admin/challenge/submission/")
        page.fill("[name=login]", logins["admin"]["username"])
        page.fill("[name=password]", logins["admin"]["password"])
        page.press("[name=password]", "Enter")
        assert "16 submissions" in page.inner_text(".paginator")  # 13 rivals' runs, and three samples.
