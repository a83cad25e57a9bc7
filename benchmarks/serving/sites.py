"""Run the first release and this code as two sites with the same task and teams, to compare them."""

import http.client
import random
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil

from benchmarks.demo import tree_seconds
from tests.support import first_release
from tests.support.data import ROOT
from tests.support.running_site import RunningSite
from tests.support.servers import postgres, redis_server, wait_for

PAGE = "/challenges/c/tasks/t/"
TASK = "/api/v1/challenges/c/tasks/t"
DATABASES = ("sqlite", "postgresql")
RANKED_TEAMS = 50
_PASSWORD = secrets.token_urlsafe()
_QUESTIONS = range(140)


@dataclass
class Site:
    """A running site without workers, whose leaderboard has 50 teams."""

    name: str
    running: RunningSite
    tokens: list[str]
    session_cookie: str  # Of a member of a ranked team.
    servers: list[psutil.Process]  # The site, and its database if that is a server.

    @property
    def port(self) -> int:
        return int(urlsplit(self.running.url).port or 80)

    def cpu_seconds(self) -> float:
        """Return the processor time that the site and its database have used."""
        return sum(tree_seconds(server.pid) for server in self.servers)

    def time_request(self, path: str, headers: dict[str, str] | None = None) -> float:
        """Request a path on a new connection, and return the seconds until its whole answer has come."""
        started = time.perf_counter()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"} | (headers or {}))
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (200, True)
        return time.perf_counter() - started


@contextmanager
def old_and_new(database: str, *, teams: int, quota: int) -> Iterator[list[Site]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-benchmark-")))
        versions = {first_release.COMMIT[:7]: first_release.unpack(folder / "code"), "now": ROOT}
        sites = []
        for name, code in versions.items():
            environment, servers = {"PYTHONPATH": str(code)}, []
            if database == "postgresql":
                new_database = stack.enter_context(postgres(fsync=True))
                broker = stack.enter_context(redis_server())
                environment |= {"DATABASE_URL": new_database(), "REDIS_URL": broker.url}
                servers.append(psutil.Process(new_database.server.process.pid))
            (folder / name).mkdir()
            running = stack.enter_context(RunningSite(folder / name, code=code, **environment))
            running.start("serve", "--no-workers")
            tokens = _fill(running, teams, quota)
            servers.append(psutil.Process(running.server.pid))
            sites.append(Site(name, running, tokens, _log_in(running), servers))
        yield sites


def _fill(site: RunningSite, teams: int, quota: int) -> list[str]:
    """Create a task and its teams, have the first 50 submit once, and return every team's token."""
    worker = site.start_worker()
    rows = (f"q{number},Which?,x,y,z,B,type{number % 2}" for number in _QUESTIONS)
    (truth := site.folder / "questions.csv").write_text("\n".join(["id,question,A,B,C,answer,type", *rows]))
    site.add_task("vqa", truth, quota=quota)
    tokens: list[str] = site.django("add_teams", teams, _PASSWORD)
    rng = random.Random(0)
    for token in tokens[:RANKED_TEAMS]:
        answers = "\n".join(["id,answer", *(f"q{number},{rng.choice('ABBC')}" for number in _QUESTIONS)])
        files = {"file": ("answers.csv", answers.encode())}
        site.request("POST", f"{TASK}/submissions", token, files=files).raise_for_status()

    def is_complete() -> bool:
        leaderboard = site.get(f"{TASK}/leaderboard").json()
        return len(leaderboard["entries"]) == RANKED_TEAMS and not leaderboard["pending"]

    wait_for(is_complete, seconds=600, pause=1, what="the leaderboard")
    worker.terminate()
    worker.wait(60)
    return tokens


def _log_in(site: RunningSite) -> str:
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as browser:
        token = browser.get("/accounts/login/").cookies["csrftoken"]
        form = {"login": "team0", "password": _PASSWORD, "csrfmiddlewaretoken": token}
        return f"sessionid={browser.post('/accounts/login/', data=form).cookies['sessionid']}"
