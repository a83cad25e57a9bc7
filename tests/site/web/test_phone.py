"""Leaderboards and charts as Chromium lays them out on a phone."""

from urllib.parse import urlsplit

import numpy as np
import pytest
from django.contrib.staticfiles import finders
from django.utils import timezone
from playwright.sync_api import sync_playwright

from challenge.domain.challenges import setup
from challenge.models import Challenge, Phase
from tests.site.support.sheets import TASK, contest
from tests.support.servers import program

WIDTH = 375
REGIONS = [f"region_{number}" for number in range(8)]
NAMES = [f"Placeholder University Hospital {site} Deep Learning Group" for site in ("North", "South", "East")]
TEXT_SIZES = """() => [...document.querySelectorAll("svg.chart")].filter((chart) => chart.checkVisibility())
  .map((chart) => Math.min(...[...chart.querySelectorAll("text")].map((text) => {
    const matrix = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(matrix.a, matrix.b);
  })))"""
# For each row: the edges of its score, and whether anything covers the score.
SCORE_CELLS = """(scrollLeft) => [...document.querySelectorAll("td.score")].map((cell) => {
  cell.scrollIntoView({block: "center"});
  cell.closest(".scroll").scrollLeft = scrollLeft;
  const box = cell.getBoundingClientRect();
  return [box.left, box.right, cell.contains(document.elementFromPoint(box.left + 9, box.top + 9))];
})"""


def on_a_phone(pages):
    """Yield each page's name and the page, open in a narrow window. The browser sends no request anywhere."""

    def answer(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            route.fulfill(path=finders.find(path.removeprefix("/static/")))
        else:
            route.fulfill(body=pages.get(path[1:], ""), content_type="text/html")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": 700})
        page.route("**/*", answer)
        for name in pages:
            page.goto(f"http://localhost/{name}")
            assert page.evaluate("() => document.documentElement.scrollWidth") <= WIDTH, name
            yield name, page


@pytest.mark.long
def test_the_ranking_score_stays_on_screen_and_chart_text_is_legible(world):
    rng = np.random.default_rng(0)

    def case():
        return {metric: dict(zip(REGIONS, rng.random(8), strict=True)) for metric in ("dice", "nsd")}

    scores = {name: [case() for _ in range(24)] for name in NAMES}
    phase = contest(world, scores, settings={"regions": REGIONS}, combined_metrics=["nsd"])
    Challenge.objects.update(overall_board=True)
    Phase.objects.update(revealed_at=timezone.now())
    setup.save(phase, {"part_columns": ["dice", "nsd"]}, by=None)
    world.work()
    olga = world.organizer(phase)
    tables = {
        "task": TASK,
        "overall": "/challenges/c/overall/",
        "snapshot": phase.snapshots.get().get_absolute_url(),
    }
    charts = {"analysis": f"{TASK}analysis/", "comparison": f"{TASK}compare/"}
    pages = {name: olga.browser.get(url).text for name, url in (tables | charts).items()}
    pages["result"] = olga.browser.get(result_with_curves(world)).text

    for name, page in on_a_phone(pages):
        if name in tables:
            for scroll_left in (0, 10_000):
                cells = page.evaluate(SCORE_CELLS, scroll_left)
                assert [left >= 0 and right <= WIDTH and is_on_top for left, right, is_on_top in cells] == [
                    True
                ] * 3, name
        else:
            sizes = page.evaluate(TEXT_SIZES)
            assert (len(sizes), min(sizes) >= 11) == (
                {"analysis": 8, "comparison": 1, "result": 3}[name],
                True,
            )
        if name == "analysis":
            labels = " ".join(page.locator("#scores .chart-phone text").all_text_contents())
            assert [site in labels for site in ("North", "South", "East")] == [True] * 3


def result_with_curves(world):
    """Score a classifier, and return the URL of its page, with its three curves."""
    labels = "".join(f"c{number},{number % 2}\n" for number in range(20))
    phase = world.phase({"labels.csv": f"id,label\n{labels}".encode()}, kind="classification")
    scores = "".join(f"c{number},{number / 20}\n" for number in range(20))
    submission = world.participant(phase).submit(phase, f"id,score\n{scores}", "scores.csv")
    world.work()
    return f"/submissions/{submission}/"
