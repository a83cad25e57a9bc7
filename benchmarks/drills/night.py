"""Simulate deadline night: each team sends one submission over its quota, while the servers fail in turn."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import psycopg2

from benchmarks.drills.cluster import Cluster, Host, Servers
from benchmarks.drills.sample_submissions import Numbers, Volumes
from benchmarks.drills.sender import Sender
from tests.support.servers import Server, wait_for


@dataclass(frozen=True)
class NightSize:
    """How many teams, submissions and crashes a simulated deadline night has, and how long it lasts."""

    teams: int
    quota: int
    seconds: float  # The time over which the uploads begin.
    lease: int
    kills: int  # How many workers are killed, and how many web processes.
    submissions: type[Numbers]


FULL = NightSize(teams=50, quota=6, seconds=80, lease=30, kills=6, submissions=Volumes)
SHORT = NightSize(teams=8, quota=3, seconds=14, lease=3, kills=1, submissions=Numbers)


class Faults:
    """The schedule of crashes and outages. Each one's time is a share, from 0 to 1, of the night's length."""

    def __init__(self, cluster: Cluster, size: NightSize) -> None:
        self._cluster, self._size = cluster, size
        self._catching, self._stopped = threading.Lock(), set[object]()
        kills = [(number + 0.5) / size.kills * 0.7 for number in range(size.kills)]
        self.plan: list[tuple[float, Callable[[], None]]] = [
            (0.05, self._freeze_a_worker),
            (0.15, partial(self._interrupt, cluster.servers.broker, signal.SIGKILL, 0.05)),
            (0.28, partial(self._interrupt, cluster.servers.storage, signal.SIGKILL, 0.05)),
            (0.7, partial(self._interrupt, cluster.servers.database, signal.SIGQUIT, 0.1)),  # As in a crash.
            *((at - 0.04, self._kill_a_worker) for at in kills),
            *((at + 0.08, partial(self._kill_a_web_process, number)) for number, at in enumerate(kills)),
        ]

    def _interrupt(self, server: Server, number: int, share: float) -> None:
        server.stop(number)
        time.sleep(share * self._size.seconds)
        server.start()

    def _kill_a_worker(self) -> None:
        host, _ = self._freeze_busy_worker()
        host.crash()

    def _kill_a_web_process(self, number: int) -> None:
        self._cluster.webs[number % 2].crash()

    def _freeze_a_worker(self) -> None:
        """Freeze a busy worker until another worker has taken over its job."""
        host, lease = self._freeze_busy_worker()
        time.sleep(1.5 * self._size.lease)
        wait_for(lambda: self._holders(lease) == [], seconds=120, pause=0.2, what="a takeover")
        host.signal(signal.SIGCONT)
        self._stopped.remove(host.server)

    def _freeze_busy_worker(self) -> tuple[Host, str]:
        """Freeze a worker in the middle of scoring, and return its host and its lease."""

        def catch() -> tuple[Host, str] | None:
            with self._catching:
                for lease, host in self._holders() or ():
                    if host.server not in self._stopped:
                        host.signal(signal.SIGSTOP)
                        if self._holders(lease):
                            self._stopped.add(host.server)
                            return host, lease
                        host.signal(signal.SIGCONT)
            return None

        return wait_for(catch, seconds=120, what="a worker at work")

    def _holders(self, lease: str | None = None) -> list[tuple[str, Host]] | None:
        """Return the leases of running scoring jobs with their hosts, or None while the database is down."""
        with suppress(psycopg2.Error):
            return [each for each in self._cluster.leases() if lease in (None, each[0])]
        return None


def run(servers: Servers, size: NightSize) -> str:
    with Cluster(servers, LEASE_SECONDS=size.lease) as cluster:
        submissions = size.submissions(cluster.start().folder)
        task, tokens = cluster.open_task(
            submissions.kind, submissions.truth, teams=size.teams, quota=size.quota
        )
        sender, faults = Sender([web.url for web in cluster.webs], task), Faults(cluster, size)
        plan = _plan(size, tokens, submissions)
        sent: list[Future[tuple[str | None, float]]] = []
        started = time.monotonic()

        def at(share: float, action: Callable[[], object]) -> tuple[object, float]:
            time.sleep(max(0, started + share * size.seconds - time.monotonic()))
            return action(), time.monotonic() - started

        with ThreadPoolExecutor(len(plan) + len(faults.plan)) as pool:
            for number, (share, token, data) in enumerate(plan):
                send = sender.send_whole if number % 2 else sender.send_in_chunks
                sent.append(pool.submit(at, share, partial(send, token, submissions.name, data)))
            pending = [*sent, *(pool.submit(at, *fault) for fault in faults.plan)]
            while not all(each.done() for each in pending):
                for host in (*cluster.webs, *cluster.workers):  # One that starts during an outage ends.
                    host.revive()
                time.sleep(0.5)
            answers = [each.result() for each in pending][: len(plan)]
        cluster.await_outcomes()
        scored_at = time.monotonic() - started

        acknowledged = {id_: run for (id_, _), run in zip(answers, plan, strict=True) if id_}
        by_team = Counter(token for _, token, _ in acknowledged.values())
        assert by_team == dict.fromkeys(tokens, size.quota), "A quota was exceeded, or not used up."
        expected = {
            id_: ("charged", "scored", [submissions.scored(data)]) for id_, (*_, data) in acknowledged.items()
        }
        found = cluster.outcomes()
        assert found == expected, [(id_, found[id_][:2]) for id_ in found if found[id_] != expected.get(id_)]
        assert "500" not in sender.retries, "An outage got the status 500 instead of 503."
        _check_leaderboard_and_verify(cluster, task, size)
        assert sender.retries["503"], "No upload met an outage."
        last = max(at for _, at in answers)
        assert size is not FULL or last < 120, f"The last upload was acknowledged after {last:.0f} s."
        [(retried,)] = cluster.ask("SELECT count(*) FROM challenge_job WHERE attempts > 1")
        return (
            f"{len(acknowledged)} submissions were acknowledged by {last:.0f} s "
            f"and scored by {scored_at:.0f} s; {len(plan) - len(acknowledged)} more were over the quota. "
            f"{retried} jobs were taken up again. "
            f"Requests that had to be repeated: {dict(sender.retries)}."
        )


def _plan(size: NightSize, tokens: list[str], submissions: Numbers) -> list[tuple[float, str, bytes]]:
    """Return each upload's time, token and file. A team's last two start together, and race for its quota."""
    rng, plan = random.Random(0), []
    for token in tokens:
        shares = sorted(rng.random() for _ in range(size.quota))
        for share in (*shares, shares[-1]):
            plan.append((share, token, submissions.build(len(plan))))
    return plan


def _check_leaderboard_and_verify(cluster: Cluster, task: str, size: NightSize) -> None:
    open_jobs = "SELECT 1 FROM challenge_job WHERE finished_at IS NULL"
    wait_for(lambda: not cluster.ask(open_jobs), seconds=120, pause=0.25, what="the last jobs")
    assert not cluster.ask("SELECT log FROM challenge_job WHERE failed")
    for web in cluster.webs:
        web.revive()
    cluster.await_webs()
    leaderboards = [web.get(f"{task}/leaderboard").json() for web in cluster.webs]
    assert leaderboards[0] == leaderboards[1]
    assert len(leaderboards[0]["entries"]) == size.teams
    verify = cluster.webs[0].spawn([*cluster.webs[0].command, "verify"])
    assert verify.wait(120) == 0, verify.log.read_text()
