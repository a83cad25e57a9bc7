"""Reports and questions in Chromium, from upload to board, though the judge is down or a worker dies."""

import json
import re
import threading
from statistics import fmean

import psutil
import pytest
from playwright.sync_api import expect

from challenge.demo import casebook
from tests.support.files import write
from tests.support.judges import as_reports, environment, replayable, small_model, stand_in
from tests.support.running_site import RunningSite
from tests.support.servers import free_port, wait_for
from tests.system.browsing import log_in, look, upload

REGIONS = ("chest", "abdomen", "pelvis")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    small_model()
    port = free_port()
    settings = environment(port) | {"MEDALIST_VERIFIER_JUDGE_CONCURRENCY": "1", "MEDALIST_LEASE_SECONDS": "3"}
    with RunningSite(tmp_path_factory.mktemp("site"), **settings) as site:
        site.judges_port = port
        site.premigrated().start().add_task(
            "vqa", write(site.folder / "qa.json", casebook.ground_truth()), slug="vqa"
        )
        site.django("add_teams", 1, "a phrase")
        site.django("add_organizer", "a phrase")
        yield site


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def as_organizer(new_page, url, name):
    log_in(page := new_page(), url.partition("/submissions/")[0] + "/", "olga", "a phrase")
    page.goto(url)
    page.locator("details.listed summary, #cases h2").first.click()
    look(page, name)
    return page


@pytest.mark.long
def test_reports_wait_for_the_judge_and_resume_after_a_kill(site, new_page, tmp_path):
    rows = sorted(replayable().items(), key=lambda each: each[1]["score"])[::7][:30]
    references, candidates = (as_reports(texts, REGIONS) for texts in zip(*dict(rows), strict=True))
    site.add_task("reports", write(tmp_path / "truth.json", references), slug="reports", engine="server")
    log_in(page := new_page(), f"{site.url}/challenges/c/tasks/reports/", "team0", "a phrase")
    upload(page, write(tmp_path / "run.json", candidates))
    expect(page.locator("#status")).to_contain_text("Waiting: The report-judging server cannot be reached.")

    killed = threading.Event()

    def stall(server):
        replay = server.answer
        server.answer = lambda pair: (len(server.asked) > 15 and killed.wait(60), replay(pair))[1]

    with stand_in(site.judges_port, prepare=stall) as server:
        wait_for(lambda: len(server.asked) == 16 and site.django("cached") == 15)
        (verifier,) = (worker := site.worker("gpu")).children()
        worker.kill()
        wait_for(lambda: has_ended(verifier))  # Until then it could ask for more.
        killed.set()
        expect(page.locator("#status")).to_contain_text("scored")
    assert (len(server.asked), set(server.asked)) == (31, set(dict(rows)))  # One was under way.
    green = f"{fmean(row['score'] for _, row in rows):.4f}"
    expect(page.locator("#score :is(dt, .value)")).to_have_text(["GREEN", green])
    expect(page.locator("#errors tbody tr")).to_have_count(3)
    expect(page.locator("#explanations")).to_have_count(0)
    look(page, "reports")
    expect(as_organizer(new_page, page.url, "reports-full").locator("#explanations")).to_contain_text(
        rows[-1][0][0]
    )
    page.get_by_role("link", name="See the leaderboard").click()
    # The interval is more than 0.1 wide, so the leaderboard gives two decimals.
    expect(page.locator("#leaderboard tbody tr > *")).to_contain_text(["1", "team0", f"{float(green):.2f} "])
    expect(page.locator("#quota")).to_contain_text("4 of 5")


@pytest.mark.long
def test_answers_from_a_spreadsheet_reach_the_leaderboard(site, new_page, tmp_path):
    entries = json.loads(casebook.ground_truth())["validation"]
    key = {
        f"{scan}-q{n}": q["answer"]
        for scan, e in zip(casebook.SCANS, entries, strict=True)
        for n, q in enumerate(e["labels"]["qa"], 1)
    }
    wavering = dict.fromkeys(list(key)[:18], "<b>B</b> or C")
    table = "\ufeffID;Answer\r\n" + "".join(f"{id_};{answer}\r\n" for id_, answer in (key | wavering).items())
    log_in(page := new_page(), f"{site.url}/challenges/c/tasks/vqa/", "team0", "a phrase")
    upload(page, write(tmp_path / "answers.csv", table.encode()))
    expect(page.locator("#scopes tbody tr:first-child > *")).to_have_text(
        ["Anatomical identification", "0.8750", "24", "3"]
    )
    expect(page.locator("#unreadable tbody td")).to_have_text(["<b>B</b> or C"] * 18)
    look(page, "vqa")
    expect(as_organizer(new_page, page.url, "vqa-full").locator("#cases strong")).to_have_count(18)
    page.get_by_role("link", name="See the leaderboard").click()
    expect(page.locator("#leaderboard tbody tr > *")).to_contain_text(
        ["1", "team0", re.compile(r"^0\.88 .* to "), re.compile(r"^0\.88$")]
    )  # 126 of 144.
