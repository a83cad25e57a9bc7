"""Drills in which one thing goes wrong at a time.

Each uses a site of its own, and returns what it observed.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import httpx

from benchmarks.drills.cluster import Cluster, Servers
from benchmarks.drills.sample_submissions import Numbers
from benchmarks.drills.sender import Sender
from tests.support.files import write
from tests.support.running_site import RunningSite
from tests.support.servers import wait_for


class CannotRun(Exception):
    """This machine lacks what the drill needs."""


class Drill(Cluster):
    """A site with the toy task `gap`, which remembers the submissions that were sent to it."""

    def __init__(self, servers: Servers, **settings: object) -> None:
        super().__init__(servers, **{"LEASE_SECONDS": 4} | settings)
        self.submissions = Numbers(self.folder)
        self.sent: dict[str, int] = {}

    def open(self, *, teams: int = 2) -> None:
        self.task, self.tokens = self.open_task("gap", self.submissions.truth, teams=teams)
        self.sender = Sender([web.url for web in self.webs], self.task)

    def send(self, team: int, order: str = "") -> str:
        number = 100 + len(self.sent)
        id_ = self.sender.send_in_chunks(self.tokens[team], "run.txt", self.submissions.build(number, order))
        assert id_
        self.sent[id_] = number
        return id_

    def assert_scored_once(self, *, but: str = "") -> None:
        """Assert that each submission was scored once, by its distance from 10, except `but`, which must
        fail.
        """
        self.await_outcomes()
        found = {
            id_: (charge, status, [result["metrics"]["gap"] for result in results])
            for id_, (charge, status, results) in self.outcomes().items()
        }
        expected = {id_: ("charged", "scored", [number - 10]) for id_, number in self.sent.items()}
        assert found == expected | ({but: ("free", "failed", [])} if but else {}), found

    def max_attempts(self) -> int:
        return self.ask("SELECT max(attempts) FROM challenge_job WHERE evaluation_id IS NOT NULL")[0][0]

    def await_obstacle(self, words: str) -> None:
        query = "SELECT 1 FROM challenge_job WHERE finished_at IS NULL AND strpos(waiting_for, %s) > 0"
        wait_for(lambda: self.ask(query, words), pause=0.1, what=f"a job that says: {words}")


def poison(servers: Servers) -> str:
    """Send a submission that kills each worker that takes it."""
    with Drill(servers) as drill:
        drill.start().open()
        drill.retire_workers()
        killer = drill.send(0, "kill-worker")
        others = [drill.send(number % 2) for number in range(10)]
        for _ in range(3):
            drill.add_worker()
        drill.assert_scored_once(but=killer)
        order = drill.ask("SELECT submission_id::text FROM challenge_evaluation ORDER BY finished_at")
        assert order[-1] == (killer,), "Another submission waited for the one that kills workers."
        deaths = sum(len(host.processes) - 1 for host in drill.workers)
        assert deaths == 3
        return f"It killed {deaths} workers and failed at no charge, after {len(others)} later submissions."


def clocks(servers: Servers) -> str:
    """Set one worker's clock ten minutes ahead and another's behind, and let jobs outlast their leases."""
    with Drill(servers) as drill:
        drill.start(workers=0)
        for seconds in (600, -600):
            shift = f"import time, time_machine\ntime_machine.travel(time.time() + {seconds}).start()"
            hook = write(drill.folder / str(seconds) / "sitecustomize.py", shift.encode())
            drill.add_worker(PYTHONPATH=f"{hook.parent}{os.pathsep}{os.environ['PYTHONPATH']}")
        drill.await_workers()
        drill.open()
        for number in range(6):
            drill.send(number % 2, "sleep 6")
        drill.assert_scored_once()
        assert drill.max_attempts() == 1
        assert len(drill.ask("SELECT DISTINCT worker FROM challenge_job WHERE type = 'score'")) == 2
        lines = [json.loads(host.server.log.read_text().splitlines()[-1]) for host in drill.workers]
        ahead, behind = (datetime.fromisoformat(line["time"]) for line in lines)
        assert (ahead - behind).total_seconds() > 1_100, "The clocks were not off."
        [(off,)] = drill.ask("""
            SELECT max(abs(extract(epoch FROM at - now()))) FROM (
                SELECT finished_at FROM challenge_evaluation UNION SELECT created_at FROM challenge_job
                UNION SELECT created_at FROM challenge_protocol UNION SELECT at FROM challenge_auditevent
            ) AS times (at)""")
        assert off < 300, "A worker's clock got into the database."
        return "Both workers scored, each submission in one attempt, and no stored time is off."


def mail(servers: Servers) -> str:
    """Use a mail server that accepts connections and never answers."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=100) as silent,
        Drill(servers, LEASE_SECONDS=30) as drill,
    ):
        drill.environment["EMAIL_URL"] = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        drill.start(workers=1).open()
        drill.webs[0].django("give_addresses")
        drill.send(0)
        drill.await_obstacle("The mail server cannot be used")
        started = time.monotonic()
        for number in range(10):
            drill.send(number % 2)
            drill.await_outcomes()
        seconds = time.monotonic() - started
        drill.assert_scored_once()
        assert drill.ask("SELECT count(*) FROM challenge_mail") == [(11,)]
        silent.setblocking(False)
        assert _connections(silent) == 1, "Each mail tried the silent server."
        return (
            f"Ten submissions, one after another, took {seconds:.1f} s on one worker. All 11 mails are kept."
        )


def damaged_cache(servers: Servers) -> str:
    """Change a digit of the ground truth in a worker's cache, keeping the file's size and time."""
    with Drill(servers) as drill:
        drill.start(workers=1).open()
        drill.send(0)
        drill.await_outcomes()
        [(sha256,)] = drill.ask("SELECT truth_id FROM challenge_protocol")
        [copy] = drill.workers[0].data.glob(f"scratch/*/{sha256}")
        before = copy.stat()
        copy.write_bytes(copy.read_bytes().replace(b"10", b"11"))
        os.utime(copy, ns=(before.st_atime_ns, before.st_mtime_ns))
        drill.send(1)
        drill.assert_scored_once()
        assert (drill.max_attempts(), copy.read_bytes()) == (1, drill.submissions.truth.read_bytes())
        return "The worker fetched it again, and the score is right."


def silent_storage(servers: Servers) -> str:
    """Freeze the storage, while more starter kits are requested than a web process has
    database connections.
    """
    with Drill(servers) as drill, ThreadPoolExecutor(40) as pool:
        drill.start(webs=1, workers=1).open()
        web = drill.webs[0]
        servers.storage.process.send_signal(signal.SIGSTOP)
        try:
            kits = [pool.submit(web.get, f"{drill.task}/kit") for _ in range(39)]
            upload = pool.submit(drill.send, 0)
            time.sleep(5)
            leaderboard = web.request("GET", f"{drill.task}/leaderboard", timeout=10)
            assert (leaderboard.status_code, any(kit.done() for kit in kits)) == (200, False)
        finally:
            servers.storage.process.send_signal(signal.SIGCONT)
        assert {kit.result().status_code for kit in kits} == {200}
        upload.result()
        drill.assert_scored_once()
        return (
            f"The leaderboard answered in {leaderboard.elapsed.total_seconds():.2f} s, and the rest "
            "went on afterwards."
        )


def upgrade(servers: Servers) -> str:
    """Stop the workers while they are scoring, and restart them with the verifier's next version."""
    with Drill(servers) as drill:
        drill.start().open()
        gate = drill.folder / "gate"
        for number in range(10):
            drill.send(number % 2, f"await {gate}")
        wait_for(lambda: len(drill.leases()) == 3, what="all workers to be busy")
        drill.retire_workers()
        assert not drill.ask("SELECT 1 FROM challenge_job WHERE finished_at IS NULL AND attempts > 0")
        gate.touch()
        for _ in range(3):
            drill.add_worker(MEDALIST_VERIFIER_TOY_VERSION="2")
        drill.assert_scored_once()
        versions = [result["provenance"]["verifier_version"] for *_, [result] in drill.outcomes().values()]
        assert (versions, len(drill.ask("SELECT 1 FROM challenge_splitresult"))) == ([2] * 10, 10)
        return (
            "Their jobs were handed back. The site began the re-score by itself, and scored each "
            "submission once."
        )


def fairness(servers: Servers) -> str:
    """Queue 50 submissions for one team, while other teams send one now and then."""
    with Drill(servers) as drill:
        drill.start().open(teams=6)
        drill.retire_workers()
        for _ in range(50):
            drill.send(0, "sleep 2")
        drill.start(webs=0)
        wait_for(lambda: drill.ask("SELECT 1 FROM challenge_splitresult"), what="the first score")
        rivals = []
        for team in (1, 2, 1, 3, 4, 5):
            rivals.append(drill.send(team))
            time.sleep(2.3)
        assert len(drill.ask("SELECT 1 FROM challenge_evaluation WHERE status = 'queued'")) > 5, "No queue."
        drill.assert_scored_once()
        ahead = """
            SELECT count(*) FROM challenge_job other, challenge_job own, challenge_evaluation e
            WHERE e.submission_id = %s AND own.evaluation_id = e.id AND own.type = 'check'
            AND other.type = 'score' AND other.team_id <> own.team_id
            AND other.finished_at BETWEEN own.created_at AND e.finished_at"""
        delays = [drill.ask(ahead, id_)[0][0] for id_ in rivals]
        assert 0 < max(delays) <= len(drill.workers), delays
        return (
            f"With three workers, {delays} of the busy team's submissions finished during each of the "
            "other teams'."
        )


def full_disk(servers: Servers) -> str:
    """Fill the disks of a web host and a worker, and then the disk of an embedded site."""
    with _small_disk() as disk, Drill(servers) as drill:
        drill.add_web(MEDALIST_DATA=str(disk / "web"))
        drill.start(webs=1, workers=0).add_worker(MEDALIST_DATA=str(disk / "worker"))
        drill.open()
        drill.send(0)
        drill.await_outcomes()
        with _filled(disk):
            _assert_refused(drill.webs[0], drill.task, drill.tokens[0])
            drill.sender = Sender([drill.webs[1].url], drill.task)
            drill.send(1, "\n" + "padding " * 100_000)
            drill.await_obstacle("disk is full")
        drill.assert_scored_once()
        assert drill.max_attempts() == 1
        _embedded_site_on(disk, drill.submissions)
    return "Uploads got 507 and cost nothing, a submission waited for the worker's disk, and `verify` passes."


def _embedded_site_on(disk: Path, submissions: Numbers) -> None:
    """Fill the disk of an embedded site, which holds its database too, and check that the site recovers."""
    with RunningSite(
        submissions.folder, MEDALIST_DATA=str(disk / "embedded"), MEDALIST_LEASE_SECONDS="4"
    ) as site:
        task = site.start().add_task("gap", submissions.truth)
        site.outcome(site.submit(task, b"7"))
        with _filled(disk):
            _assert_refused(site, task, site.token)
            assert len(site.get(f"{task}/leaderboard").json()["entries"]) == 1
        assert site.get(f"{task}/quota").json()["remaining"] == 4
        assert site.outcome(site.submit(task, b"8"))["metrics"] == {"gap": 2}
        verify = site.spawn([*site.command, "verify"])
        assert verify.wait(60) == 0, verify.log.read_text()


def _assert_refused(web: RunningSite, task: str, token: str) -> None:
    tus = {"Authorization": f"Bearer {token}", "Tus-Resumable": "1.0.0", "Upload-Length": "2"}
    for answer in (
        web.request("POST", f"{task}/submissions", token, files={"file": ("run.txt", b"12")}),
        httpx.post(f"{web.url}{task}/uploads", headers=tus, trust_env=False),
    ):
        assert (answer.status_code, answer.json()["code"]) == (507, "disk-full"), answer.text


@contextmanager
def _small_disk() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            raise CannotRun("it must mount a small disk, which needs root on Linux")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def _filled(disk: Path) -> Iterator[None]:
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while file.write(bytes(1 << 16)):
            pass
    yield
    ballast.unlink()


def _connections(listener: socket.socket) -> int:
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return 0
    return 1 + _connections(listener)


DRILLS = (full_disk, poison, clocks, mail, damaged_cache, silent_storage, upgrade, fairness)
