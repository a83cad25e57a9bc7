"""Whatever is killed or repeated, an acknowledged upload ends in one result and one charge."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from tests.support.files import write
from tests.support.servers import wait_for


@pytest.fixture
def task(site, tmp_path):
    return site.start().add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))


class Gate:
    """A submission whose scoring waits until the gate is opened."""

    def __init__(self, path):
        self.path, self.run = path, f"7\nawait {path}".encode()

    def entered(self, times=1):
        started = self.path.with_suffix(".started")
        wait_for(lambda: started.exists() and len(started.read_text().split()) >= times, what="the verifier")
        return [int(pid) for pid in started.read_text().split()]

    def open(self):
        self.path.touch()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_scored_once(site, task, submission, attempts=None):
    assert site.outcome(submission)["metrics"] == {"gap": 3}
    records = site.django("records", submission)
    assert (len(records["results"]), records["charge"]) == (1, "charged")
    assert attempts in (None, records["attempts"]["score"])
    assert site.get(f"{task}/quota").json()["remaining"] == 4
    assert [entry["submission"] for entry in site.get(f"{task}/leaderboard").json()["entries"]] == [
        submission
    ]


@pytest.mark.mainly_on("embedded")
def test_worker_killed_while_scoring_is_restarted_and_leaves_no_verifier(site, task, gate):
    submission = site.submit(task, gate.run)
    [verifier] = gate.entered()
    site.worker("cpu").kill()
    wait_for(lambda: gone(verifier), what="the orphan to end")
    gate.entered(2)
    gate.open()
    assert_scored_once(site, task, submission, attempts=2)
    assert len(list((site.data / "scratch").iterdir())) == 2  # The dead worker's folder was cleared.


@pytest.mark.long
def test_worker_frozen_past_its_lease_is_replaced_and_records_nothing(site, task, gate):
    submission = site.submit(task, gate.run)
    gate.entered()
    frozen = site.worker("cpu")
    site.django("freeze", frozen.pid)
    site.start_worker("--queue", "cpu")
    gate.entered(2)
    gate.open()
    site.outcome(submission)
    frozen.resume()
    site.printed("(Dropped score job)")
    assert_scored_once(site, task, submission, attempts=2)


@pytest.mark.mainly_on("embedded")
def test_everything_killed_right_after_the_acknowledgement(site, task):
    submission = site.submit(task, b"7")
    site.kill()
    for message in site.data.glob("broker/*/*"):
        message.unlink()
    site.start()
    assert_scored_once(site, task, submission)


@pytest.mark.long
def test_repeated_messages_and_a_slow_submission_start_the_verifier_once(site, task, gate):
    site.start_worker("--queue", "cpu")
    submission = site.submit(task, gate.run)
    gate.entered()
    for _ in range(4):  # Longer than a lease.
        site.django("wake", 2)
        time.sleep(1)
    gate.open()
    assert_scored_once(site, task, submission, attempts=1)
    assert len(gate.entered()) == 1


@pytest.mark.long
@pytest.mark.mainly_on("production")
def test_stopping_hands_the_job_back_and_leaves_no_process(site, task, gate):
    submission = site.submit(task, gate.run)
    gate.entered()
    family = psutil.Process(site.server.pid).children(recursive=True)
    assert {os.getpgid(process.pid) for process in family} == {site.server.pid}
    site.server.terminate()
    assert site.server.wait(20) == 0
    assert all(gone(process.pid) for process in family)
    gate.open()
    assert_scored_once(site.start(), task, submission, attempts=1)


@pytest.mark.long
def test_after_a_hang_and_a_memory_hog_the_next_submission_scores_as_a_fresh_command_does(site, tmp_path):
    site.environment |= {"MEDALIST_TIME_LIMIT_SECONDS": "6", "MEDALIST_MEMORY_LIMIT_MB": "400"}
    truth, run = write(tmp_path / "references.csv", b"id,value\na,10\n"), write(tmp_path / "run.txt", b"7")
    task = site.start().add_task("gap", truth)
    doomed = [site.submit(task, b"7\n" + order) for order in (b"hang", b"hog")]
    assert [site.outcome(submission)["status"] for submission in doomed] == ["failed", "failed"]
    assert_scored_once(site, task, submission := site.submit(task, run.read_bytes()))
    fresh = subprocess.check_output([*site.command, "score", "gap", run, "--truth", truth, "--json"])
    assert site.django("records", submission)["results"] == [json.loads(fresh)]


@pytest.mark.long
def test_second_serve_is_refused_and_killing_the_first_frees_the_folder(site):
    site.start()
    second = site.spawn([*site.command, "serve", "--port", "0"])
    assert second.wait(30) == 2
    assert "already serving" in second.log.read_text()

    family = psutil.Process(site.server.pid).children(recursive=True)
    site.server.send_signal(signal.SIGKILL)
    wait_for(lambda: all(gone(process.pid) for process in family), what="the children to follow")
    assert site.start().get("/healthz").status_code == 200
