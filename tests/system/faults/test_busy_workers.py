"""A worker goes on scoring during slow statistics, and after its connection to Redis has gone silent."""

import os
import shutil
import subprocess

import pytest

from tests.support.data import ROOT
from tests.support.files import write
from tests.support.relay import relay_to
from tests.support.running_site import MEDALIST, RunningSite
from tests.support.servers import redis_server, wait_for


def add_task(site):
    return site.add_task("gap", write(site.folder / "references.csv", b"id,value\na,10\n"))


@pytest.mark.long
@pytest.mark.mainly_on("embedded")
def test_a_submission_is_scored_while_statistics_are_computed(site, tmp_path):
    (modules := tmp_path / "modules").mkdir()
    shutil.copy(ROOT / "tests/support/slow_statistics.py", modules)
    site.environment["PYTHONPATH"] += f"{os.pathsep}{modules}"
    site.environment["DJANGO_SETTINGS_MODULE"] = "slow_statistics"
    task, started = add_task(site.start()), site.data / "statistics-started"
    site.outcome(site.submit(task, b"7"))
    wait_for(started.exists, what="the statistics to start")

    assert site.outcome(site.submit(task, b"9"), seconds=30)["metrics"] == {"gap": 1}
    assert site.get(f"{task}/leaderboard").json()["statistics"] is None

    site.worker("cpu").terminate()  # It hands the statistics back, and `serve` starts it again.
    assert site.printed(r"The cpu worker process ended with status (\S+)\.") == "0"
    wait_for(lambda: started.read_text() == "..", what="the statistics to start again")
    (site.data / "statistics-gate").touch()
    wait_for(lambda: site.get(f"{task}/leaderboard").json()["statistics"], pause=0.1, what="the statistics")
    assert site.get(f"{task}/leaderboard").json()["entries"][0]["standing"]["score"] == 1


@pytest.mark.long
def test_a_worker_is_unhealthy_while_redis_is_silent_and_then_recovers(tmp_path, toy_kinds):
    def health():
        command = [*MEDALIST, "doctor", "this-worker"]
        return subprocess.run(command, env=site.environment, capture_output=True, text=True).stdout

    with (
        redis_server() as redis,
        relay_to(redis.url) as relay,
        RunningSite(tmp_path, REDIS_URL=redis.url).premigrated() as site,
    ):
        site.start("serve", "--no-workers")
        site.environment["REDIS_URL"] = relay.url.replace("http:", "redis:")
        worker = site.start_worker("--queue", "cpu")
        task = add_task(site)
        wait_for(lambda: "Finished kit" in worker.log.read_text(), what="the worker to be idle")

        relay.silent = True
        wait_for(lambda: "Trying to re-establish" in worker.log.read_text(), what="a reconnection")
        submission = site.submit(task, b"7")
        wait_for(lambda: "has not been woken" in health(), pause=2, what="the health check to fail")

        relay.silent = False
        assert site.outcome(submission, seconds=60)["metrics"] == {"gap": 3}
        wait_for(lambda: health().startswith("ok"), pause=1, what="the health check to pass")
