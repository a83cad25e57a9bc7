"""From a kit to the leaderboard, and uploads over a bad network: by the client, by tuspy and in Chromium."""

import hashlib
import html
import re
import shlex
import stat
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect
from tusclient.client import TusClient

from tests.support.files import write, zipped
from tests.support.relay import relay_to
from tests.support.running_site import RunningSite
from tests.support.scoring import reference
from tests.support.servers import wait_for
from tests.system.browsing import log_in, look
from tests.system.participating import LIVER, Terminal, large_run

TASK, MB = "/api/v1/challenges/c/tasks/t", 10**6


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with RunningSite(folder := tmp_path_factory.mktemp("site")) as site:
        site.premigrated().start().add_task("segmentation", write(folder / "a.nii", LIVER))
        site.tokens = iter(site.django("add_teams", 8, "a phrase"))
        yield site


@pytest.fixture
def team(site):
    """The next team's name. The site's requests are now its own."""
    site.token = next(site.tokens)
    return site.get("/api/v1/me").json()["username"]


def digests(site):
    return [run["sha256"] for run in site.get(f"{TASK}/submissions").json()["submissions"]]


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.long
@pytest.mark.parametrize("environment", ["present", "empty"])
def test_commands_on_the_task_page_lead_to_the_leaderboard(
    site, team, tmp_path, environment, record_property
):
    page = site.get("/challenges/c/tasks/t/").text
    install, *commands = map(
        shlex.split, html.unescape(re.search('"commands">([^<]+)', page)[1]).splitlines()
    )
    started = time.monotonic()
    if environment == "empty":
        subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
        programs, options = tmp_path / "venv/bin", ["--no-cache-dir"]
        python = programs / "python"
    else:
        programs, options = tmp_path / "own/bin", ["--no-index", "--no-deps", "--target", tmp_path / "own"]
        python = sys.executable
    terminal = Terminal(tmp_path, command=[])
    terminal.environment["PYTHONPATH"] = str(tmp_path / "own")
    terminal.run(python, "-m", *install, *options)
    for program, *arguments in commands:
        out = terminal.run(
            python if program == "python" else programs / program, *arguments, typed=site.token
        )
    record_property("seconds to a scored run", round(time.monotonic() - started))
    # The baseline draws the middle one of the liver's 27 voxels.
    liver, drawn = np.ones((3, 3, 3), bool), np.pad(np.ones((1, 1, 1), bool), 1)
    expected = reference(liver, drawn, (1, 1, 1), 1)
    scores = rf"{expected['dice']:.4f}\s+{expected['nsd']:.4f}"
    assert re.search(rf"Overall\s+{scores}.*The submission is scored", out, re.DOTALL)

    terminal.command = [programs / "medalist"]
    assert re.search(rf"\d+\s+{team}\s+{scores}", terminal.run("leaderboard", "c/t"))
    assert re.search(r"submission.zip\s+scored.*4 submissions left", terminal.run("status", "c/t"), re.DOTALL)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "config").iterdir()} == {0o600}

    (tmp_path / "submission/a.nii.gz").touch()
    again = terminal.json("submit", f"{site.url}/challenges/c/tasks/t/?phase=p", "submission")
    assert (again["repeat"], again["result"]["metrics"]) == (True, pytest.approx(expected, abs=1e-9))
    write(tmp_path / "submission/a.nii.gz", LIVER[:-1])
    checked = terminal.json("submit", "c/t", "submission", exits=3)
    assert (checked["problems"][0]["code"], len(digests(site))) == ("cut-off", 1)
    assert (
        terminal.json("submit", "c/t", "submission", "--no-check", "--wait", exits=3)["problems"]
        == checked["problems"]
    )


def test_client_survives_interruptions_a_kill_and_a_lost_answer_and_submits_once(site, team, tmp_path):
    run, terminal = large_run(tmp_path / "run.zip", 60 * MB), Terminal(tmp_path)
    submit = ("submit", "c/t", "run.zip", "--no-check", "--description", "é" * 5_000)
    with relay_to(site.url) as relay:
        terminal.run("login", relay.url, "--token", site.token)
        relay.cuts, relay.pause = [5 * MB, 15 * MB], 0.002
        with terminal.start(*submit) as first:
            wait_for(lambda: relay.sent > 30 * MB or first.poll())
            first.kill()
        relay.swallow, relay.pause = b"Submission-Id", 0
        answer = terminal.json(*submit, "--wait")
        assert (relay.cuts, relay.swallow) == ([], None)
        assert relay.sent < 85 * MB  # From the start each time, it would be 110.
    assert (answer["metrics"], answer["repeat"]) == ({"dice": 1, "nsd": 1}, False)
    assert (digests(site), site.get(f"{TASK}/quota").json()["remaining"]) == ([digest(run)], 4)


def test_tuspy_submits_in_one_request(site, team, tmp_path):
    run = large_run(tmp_path / "run.zip", 40 * MB)
    client = TusClient(f"{site.url}{TASK}/uploads", headers={"Authorization": f"Bearer {site.token}"})
    uploader = client.uploader(str(run), metadata={"filename": "run.zip"})
    uploader.upload()
    outcome = site.outcome(uploader.request.response_headers["submission-id"])
    assert (outcome["sha256"], outcome["metrics"]) == (digest(run), {"dice": 1, "nsd": 1})


def test_browser_takes_a_dropped_file_shows_its_pace_and_resumes_after_a_reload(
    site, team, new_page, tmp_path
):
    run, page = large_run(tmp_path / "run.zip", 40 * MB), new_page()
    with relay_to(site.url) as relay:
        log_in(page, f"{relay.url}/challenges/c/tasks/t/", team, "a phrase")
        look(page, "task")
        drop = {"items": [], "files": [str(run)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            page.context.new_cdp_session(page).send(
                "Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": drop}
            )
        page.wait_for_function("() => document.querySelector('#file').files.length")
        relay.cuts, relay.pause = [3 * MB], 0.02
        page.get_by_role("button", name="Upload").click()
        expect(page.locator("[data-report]")).to_have_text(
            re.compile(r"[\d.]+ MB of 40.0 MB, [\d.]+ [kM]B/s, \d+ s left")
        )
        look(page, "sending")
        wait_for(lambda: relay.sent > 20 * MB)
        page.reload()
        expect(page.locator("aside")).to_contain_text("of run.zip (40 MB)")
        look(page, "unfinished")

        relay.pause = 0
        page.route("**/api/v1/uploads/*", lambda route: route.fulfill(status=502), times=2)  # A proxy's.
        page.set_input_files("#file", run)
        page.get_by_text("Describe the method").click()
        page.fill("[name=method]", "Ballast")
        page.get_by_role("button", name="Upload").click()
        expect(page.locator("#status")).to_contain_text("scored")
        assert (relay.cuts, relay.sent < 55 * MB) == ([], True)
    [listed] = site.get(f"{TASK}/submissions").json()["submissions"]
    assert (listed["sha256"], listed["method"]) == (digest(run), "Ballast")


def test_challenge_is_imported_in_the_browser(site, new_page, tmp_path):
    site.django("add_organizer", "a phrase")
    log_in(page := new_page(), f"{site.url}/challenges/c/", "olga", "a phrase")
    page.goto(f"{site.url}/challenges/c/manage/as-files/")
    with page.expect_download() as download:
        page.locator("form[action$='/export/'] button").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        files = {
            name: archive.read(name).replace(b"The challenge", b"Renamed") for name in archive.namelist()
        }
    page.set_input_files("[name=file]", write(tmp_path / "edited.zip", zipped(files)))
    page.get_by_role("button", name="Preview the import").click()
    page.locator("form[action*='/apply/'] button").click()
    expect(page.locator(".crumbs")).to_contain_text("Renamed")
