"""Uploads of 3 GB by tus, on both set-ups."""

import hashlib
import json
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from tusclient.client import TusClient

from tests.support.files import write
from tests.support.memory import resident, watching
from tests.support.relay import relay_to
from tests.support.servers import wait_for
from tests.system.participating import LIVER, Terminal, large_run, stalled_upload

pytestmark = pytest.mark.long
GB, MB = 10**9, 10**6


@pytest.fixture
def run(tmp_path):
    path = large_run(tmp_path / "run.zip", 3 * GB)
    with path.open("rb") as stream:
        yield path, hashlib.file_digest(stream, "sha256").hexdigest()
    for large in (each for each in tmp_path.rglob("*") if each.is_file() and each.stat().st_size > 10 * MB):
        large.unlink()


def web(site):
    """The web processes, once each has served a page."""
    for _ in range(20):
        site.get("/challenges/c/tasks/t/")
    return next(each for each in psutil.Process(site.server.pid).children() if "gunicorn" in each.cmdline())


def restart(site):
    site.kill()
    site.start("serve", "--port", str(urlsplit(site.url).port))


def assert_scored_once(site, task, sha256, pieces_left=0):
    [listed] = wait_for(lambda: site.get(f"{task}/submissions").json()["submissions"], seconds=300)
    outcome = site.outcome(listed["id"], seconds=300)
    assert (outcome["sha256"], outcome["metrics"]) == (sha256, {"dice": 1, "nsd": 1})
    assert site.get(f"{task}/quota").json()["remaining"] == 4
    wait_for(lambda: len(list(site.data.glob("files/uploads/*/*"))) == pieces_left, what="the pieces to go")


def test_cut_twice_and_restarted_once(site, run, tmp_path, record_property):
    task = site.start().add_task("segmentation", write(tmp_path / "a.nii", LIVER))
    with relay_to(site.url) as relay:
        (terminal := Terminal(tmp_path)).run("login", relay.url, typed=site.token)
        relay.cuts = [500 * MB, 2 * GB]
        with terminal.start("submit", "c/t", run[0], "--json") as client:
            wait_for(lambda: relay.sent > GB, seconds=300)
            relay.pause = 0.05
            restart(site)
            before, relay.pause = resident(server := web(site)), 0
            with watching(server.pid) as seen:
                answer = json.loads(client.communicate(timeout=600)[0])
        record_property("MB sent", relay.sent // MB)
        assert (relay.cuts, relay.sent < 3.2 * GB) == ([], True)
    record_property("MB of growth", (seen.peak - before) // MB)
    assert (answer["sha256"], seen.peak - before < 100 * MB) == (run[1], True)
    assert_scored_once(site, task, run[1])


def test_tuspy_in_one_request_beside_slow_uploads(site, run, tmp_path, record_property):
    task = site.start().add_task("segmentation", write(tmp_path / "a.nii", LIVER))
    before = resident(server := web(site))
    with ExitStack() as stack, watching(server.pid) as seen:
        for token in site.django("add_teams", 12):
            stack.enter_context(stalled_upload(site, task, token))
        assert {
            httpx.get(f"{site.url}/challenges/c/tasks/t/", timeout=20).status_code for _ in range(20)
        } == {200}
        client = TusClient(f"{site.url}{task}/uploads", headers={"Authorization": f"Bearer {site.token}"})
        started = time.monotonic()
        client.uploader(str(run[0]), metadata={"filename": "run.zip"}).upload()
    record_property("seconds", round(time.monotonic() - started))
    record_property("MB of growth", (seen.peak - before) // MB)
    assert seen.peak - before < 100 * MB
    assert_scored_once(site, task, run[1], pieces_left=12)


def test_kill_after_the_last_byte_with_a_client_that_never_returns(site, run, tmp_path):
    task = site.start().add_task("segmentation", write(tmp_path / "a.nii", LIVER))
    (terminal := Terminal(tmp_path)).run("login", site.url, typed=site.token)
    with terminal.start("submit", "c/t", run[0], "--no-check") as client:
        wait_for(lambda: any(site.data.glob(f"files/*/{run[1]}.*.part")), seconds=300, what="the joining")
        site.kill()
        client.kill()
    assert site.django("charges") == {}
    restart(site)
    assert_scored_once(site, task, run[1])
