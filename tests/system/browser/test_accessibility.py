"""Every page of the demo that links lead to: by axe in light and dark, by keyboard, and on a phone."""

import json
from urllib.parse import urldefrag, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.support.images import dinov2
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for
from tests.system.browsing import log_in, look

DOWNLOADS = {
    "kit",
    "sample",
    "wheel",
    "result",
    "artifact",
    "submission-file",
    "chart",
    "leaderboard-file",
    "cases-file",
}
DOWNLOADS |= {"snapshot-file", "attachment", "manage-submissions-csv", "manage-report", "manage-figures"}
DOWNLOADS |= {"manage-ground-truth-file", "manage-ratings-file", "openapi-json", "calendar", "picture"}
DOWNLOADS |= {"manage-inputs-file", "run-log", "run-outputs", "collected-outputs"}
DOWNLOADS |= {"agreement-text", "manage-people-csv", "manage-acceptances-csv", "manage-downloads-csv"}
EXPECTED = {
    None: {
        "home",
        "challenge",
        "task",
        "analysis",
        "history",
        "overall",
        "snapshot",
        "account_login",
        "account_signup",
    },
    "participant": {
        "task",
        "analysis",
        "compare",
        "submission",
        "team",
        "account",
        "my-page",
        "image-browser",
    },
    "organizer": {"submission", "manage", "manage-phase", "manage-ranking", "manage-truth", "manage-rating"}
    | {
        "manage-front-page",
        "manage-pictures",
        "manage-people",
        "manage-team",
        "manage-submissions",
        "manage-audit",
        "manage-as-files",
        "manage-edit-phase",
    },
}
CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']"
# Of a group of radio buttons, Tab reaches one, and the arrow keys the others.
UNREACHED = f"""() => [...document.querySelectorAll("{CONTROLS}")]
  .filter((each) => each.checkVisibility() && !each.disabled && each.type !== "radio")
  .filter((each) => !window.reached.has(each))
  .map((each) => each.outerHTML.slice(0, 80))"""
WATCH = """() => { window.reached = new Set();
  document.addEventListener("focusin", (event) => window.reached.add(event.target)); }"""


def faults(page, name):
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        look(page, f"{name}-{scheme}")
        violations = Axe().run(page).response["violations"]
        found += [
            f"{scheme}: {each['id']} at {each['nodes'][0]['html'][:120]}"
            for each in violations
            if each["impact"] in ("serious", "critical")
        ]
    page.evaluate(WATCH)
    # A date field has a stop for each of its parts. From a link's target in mid-page, Tab also stops once
    # outside the page on its way round.
    stops = page.locator(f":is({CONTROLS}):visible").count() + 8 * page.locator("[type^=datetime]").count()
    for _ in range(stops + 1):
        page.keyboard.press("Tab")
    found += [f"Tab does not reach {each}" for each in page.evaluate(UNREACHED)]
    page.set_viewport_size({"width": 375, "height": 700})
    look(page, f"{name}-phone")
    if (width := page.evaluate("() => document.documentElement.scrollWidth")) > 375:
        found.append(f"it is {width} px wide on a phone")
    page.set_viewport_size({"width": 1200, "height": 800})
    return [f"{name}: {each}" for each in found]


def crawl(page, site, role, done):
    """One page of each route, and of each task where a kind shapes it. Yields its route and faults."""
    waiting, queued = [f"{site.url}/"], set()
    while waiting:
        url = waiting.pop()
        assert page.goto(url).ok, url
        route = resolve(urlsplit(url).path)
        task = route.kwargs["task"] if route.url_name in ("task", "analysis") else ""
        if route.url_name == "submission":
            task = page.locator(".crumbs a").last.get_attribute("href").split("/")[4]
        if route.url_name == "image-browser":
            page.wait_for_selector("#image-browser:not([data-state=loading])", timeout=120_000)
        name = "-".join(filter(None, (role or "stranger", route.url_name, task)))
        yield route.url_name, [] if name in done else faults(page, name)
        done.add(name)
        for link in page.eval_on_selector_all("a[href]", "(links) => links.map((each) => each.href)"):
            if link.startswith(site.url) and not (path := urlsplit(link).path).startswith("/admin/"):
                target = resolve(path)
                key = (target.url_name, task) if target.url_name == "submission" else path
                key = (
                    target.url_name
                    if target.url_name in ("manage-team", "history", "image-browser", "manage-list-item")
                    else key
                )
                if target.url_name not in DOWNLOADS and key not in queued:
                    queued.add(key)
                    waiting.append(urldefrag(link).url)


@pytest.mark.long
def test_every_page_passes_axe_and_works_by_keyboard_and_on_a_phone(tmp_path, new_page):
    dinov2()
    with RunningSite(tmp_path) as site:
        site.start("demo").printed("(The image tasks are ready)", seconds=1_200)
        logins = json.loads((site.data / "demo-accounts.json").read_text())
        site.token = logins["participant"]["token"]
        task = "/api/v1/challenges/amos/tasks/segmentation"
        site.outcome(site.submit(task, site.get(f"{task}/sample").content, "sample.zip"))
        site.django("reveal", "vqa")
        wait_for(lambda: site.django("open_jobs") == 0, seconds=120, what="the statistics")
        found, done = [], set()
        for role, expected in EXPECTED.items():
            page = new_page(viewport={"width": 1200, "height": 800})
            if role:
                log_in(page, f"{site.url}/", logins[role]["username"], logins[role]["password"])
            routes, lists = zip(*crawl(page, site, role, done), strict=True)
            found += [fault for each in lists for fault in each]
            assert expected <= set(routes)
        report = page.request.get(f"{site.url}/challenges/amos/manage/report.html").body()
        (tmp_path / "report.html").write_bytes(report)
        page.goto((tmp_path / "report.html").as_uri())
        assert found + faults(page, "report") == []
