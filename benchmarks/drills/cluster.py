"""Run the production set-up on loopback. Each web process and worker has its own data folder, like a host."""

import json
import os
import re
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psycopg2
import redis

from tests.support.running_site import MEDALIST, RunningSite, migrate
from tests.support.servers import free_port, postgres, redis_server, s3_server, wait_for


class Servers(ExitStack):
    """The PostgreSQL, Redis and S3 servers that all drills share."""

    def __init__(self) -> None:
        super().__init__()
        with ExitStack() as stack:
            self.storage = stack.enter_context(s3_server())
            self.broker = stack.enter_context(redis_server())
            self._new_database = stack.enter_context(postgres(fsync=True))
            self.database = self._new_database.server
            migrate(DATABASE_URL=(migrated := self._new_database()))
            self._template = migrated.rpartition("/")[2]
            self.push(stack.pop_all())

    def for_a_new_site(self) -> dict[str, str]:
        """Create an empty database and storage, and return the environment variables for a site that uses
        them.
        """
        return self.storage.environment() | {
            "DATABASE_URL": self._new_database(like=self._template),
            "REDIS_URL": self.broker.url,
            "MEDALIST_SECRET_KEY": secrets.token_urlsafe(50),
        }


class Host(RunningSite):
    """One `medalist` command that stands for a host, and can be killed and started again."""

    def __init__(self, folder: Path, arguments: list[str], environment: dict[str, str]) -> None:
        super().__init__(folder, **environment)
        self._command = [*MEDALIST, *arguments]
        self._changing = threading.RLock()
        self.server = self.spawn(self._command)

    def crash(self) -> None:
        """Kill the host's process with all its children, and start it again."""
        with self._changing:
            with suppress(ProcessLookupError):
                self.signal(signal.SIGKILL)
            self.server.wait()
            self.server = self.spawn(self._command)

    def revive(self) -> None:
        """Start the host's process again if it has ended, as a container's restart policy would."""
        with self._changing:
            if self.server.poll() is not None:
                self.server = self.spawn(self._command)

    def signal(self, number: int) -> None:
        os.killpg(self.server.pid, number)


class Cluster(ExitStack):
    """One site with several web and worker hosts. `settings` are its variables, without MEDALIST_."""

    def __init__(self, servers: Servers, **settings: object) -> None:
        super().__init__()
        self.servers = servers
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="medalist-drill-")))
        variables = {"WEB_PROCESSES": 1, "JSON_LOGS": 1, "THREADS": 1} | settings
        self.environment = servers.for_a_new_site() | {f"MEDALIST_{k}": str(v) for k, v in variables.items()}
        self.webs: list[Host] = []
        self.workers: list[Host] = []

    def start(self, *, webs: int = 2, workers: int = 3) -> Self:
        for _ in range(webs):
            self.add_web()
        self.await_webs()
        for _ in range(workers):
            self.add_worker()
        self.await_workers()
        return self

    def add_web(self, **environment: str) -> Host:
        port = free_port()
        host = self._host(["serve", "--no-workers", "--port", str(port)], environment)
        host.url = f"http://127.0.0.1:{port}"
        self.webs.append(host)
        return host

    def add_worker(self, **environment: str) -> Host:
        self.workers.append(self._host(["worker"], environment))
        return self.workers[-1]

    def retire_workers(self) -> None:
        """Stop all workers with SIGTERM, as a deployment does, and wait until they have ended."""
        for host in self.workers:
            host.signal(signal.SIGTERM)
        for host in self.workers:
            host.server.wait(60)
        self.workers.clear()

    def await_webs(self) -> None:
        def answers(host: Host) -> bool:
            with suppress(httpx.TransportError):
                return host.get("/healthz").is_success
            return False

        wait_for(lambda: all(map(answers, self.webs)), seconds=120, what="the web processes")

    def await_workers(self) -> None:
        def all_have_reported() -> bool:
            pids = {_pid(name) for (name,) in self.ask("SELECT name FROM challenge_worker")}
            return all(host.server.pid in pids for host in self.workers)

        wait_for(all_have_reported, seconds=120, what="the workers")

    def leases(self) -> list[tuple[str, Host]]:
        """Return the lease and the host of each scoring job that is running and not yet being recorded."""
        held = self.ask("""
            SELECT lease::text, worker FROM challenge_job
            WHERE type = 'score' AND finished_at IS NULL AND lease IS NOT NULL FOR SHARE SKIP LOCKED""")
        return [
            (lease, host) for lease, name in held for host in self.workers if host.server.pid == _pid(name)
        ]

    def ask(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        """Run an SQL query directly, so that no code under test is involved, and return its rows."""
        with self.transaction() as cursor:
            cursor.execute(query, values)
            return cursor.fetchall()

    @contextmanager
    def transaction(self) -> Iterator["psycopg2.extensions.cursor"]:
        with closing(psycopg2.connect(self.environment["DATABASE_URL"])) as connection, connection:
            yield connection.cursor()

    def open_task(
        self, kind: str, truth: Path, *, teams: int, quota: int | None = None
    ) -> tuple[str, list[str]]:
        """Create a task and some teams, and return the task's API path and each team's token.

        The quota is a total and not a daily one, so that a drill can run across midnight.
        """
        task = self.webs[0].add_task(kind, truth, quota=None)
        self.ask("UPDATE challenge_phase SET total_quota = %s RETURNING id", quota)
        return task, self.webs[0].django("add_teams", teams)

    def await_outcomes(self, seconds: float = 300) -> None:
        def none_left() -> bool:
            for host in self.workers:
                host.revive()
            return not self.ask("SELECT 1 FROM challenge_evaluation WHERE status IN ('queued', 'running')")

        wait_for(none_left, seconds=seconds, pause=0.25, what="every submission's outcome")

    def await_rest(self) -> None:
        """Wait until the workers have read every wake-up message, which a busy worker
        does only afterwards.
        """
        with redis.Redis.from_url(self.environment["REDIS_URL"]) as broker:
            wait_for(lambda: not broker.exists("cpu", "gpu"), seconds=120, pause=0.25, what="empty queues")

    def outcomes(self) -> dict[str, tuple[str, str, list[Any]]]:
        """Return each submission's charge, status and Results under its phase's protocol,
        by submission id.
        """
        rows = self.ask("""
            SELECT s.id::text, s.charge, e.status, array_remove(array_agg(r.document), NULL)
            FROM challenge_submission s JOIN challenge_phase p ON p.id = s.phase_id
            LEFT JOIN challenge_evaluation e ON e.submission_id = s.id AND e.protocol_id = p.protocol_id
            LEFT JOIN challenge_splitresult r ON r.evaluation_id = e.id GROUP BY s.id, e.id""")
        return {id_: (charge, status, list(map(json.loads, texts))) for id_, charge, status, texts in rows}

    def _host(self, arguments: list[str], environment: dict[str, str]) -> Host:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return self.enter_context(Host(folder, arguments, self.environment | environment))


def _pid(worker: str) -> int:
    return int(re.split(r"\D", worker)[0])
