"""Run a real site in processes of its own, on loopback."""

import atexit
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx
import psutil

from tests.support.data import ROOT
from tests.support.servers import NO_AWS, wait_for
from tests.support.strict_site import undefined_variables
from tests.support.tiers import needs

MEDALIST = [sys.executable, "-P", "-m", "challenge.cli"]
_CLIENT = httpx.Client(timeout=120, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def clean_environment():
    """Return this process's environment, without any variable that would point a site at another's data."""
    ours = re.compile(r"MEDALIST_|DJANGO_|AWS_|(DATABASE|REDIS|EMAIL)_URL")
    kept = {name: value for name, value in os.environ.items() if not ours.match(name)}
    return kept | NO_AWS | {"MEDALIST_VERIFIER_INCEPTION_URL": "off"}


def migrate(**environment):
    """Create a site's tables, and return the path of its SQLite file, unless a server is named."""
    atexit.register(shutil.rmtree, data := tempfile.mkdtemp(prefix="medalist-migrated-"))
    script = "from challenge.infrastructure import new_database; new_database.create_tables()"
    command = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "-c", script]
    subprocess.run(command, env=clean_environment() | {"MEDALIST_DATA": data} | environment, check=True)
    return Path(data, "medalist.sqlite3")


_migrated_once = cache(migrate)


class RunningSite:
    def __init__(self, folder, *, command=MEDALIST, code=ROOT, **environment):
        self.code = code
        self.folder, self.command, self.data = folder, command, folder / "data"
        self.environment = (
            clean_environment()
            | {"MEDALIST_DATA": str(self.data), "MEDALIST_CACHE": str(folder / "cache")}
            | environment
        )
        if undefined_variables.LOG_VARIABLE in os.environ and (command, code) == (MEDALIST, ROOT):
            folders = [str(Path(undefined_variables.__file__).parent), self.environment.get("PYTHONPATH")]
            self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
            self.environment["DJANGO_SETTINGS_MODULE"] = "strict_settings"
        self.processes, self.url, self.token = [], None, None

    def premigrated(self):
        """Give the site a database that has its tables already, as after a first start."""
        self.data.mkdir(mode=0o700)
        shutil.copy(_migrated_once(), self.data)
        return self

    def spawn(self, command, **options):
        """Start a process in a process group of its own, with its output in the file `process.log`."""
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("w") as output:
            options = {
                "cwd": self.folder,
                "stdout": output,
                "stderr": output,
                "start_new_session": True,
            } | options
            process = subprocess.Popen(command, env=self.environment, **options)
        process.log = log
        self.processes.append(process)
        return process

    def start(self, command="serve", *arguments):
        needs("a whole running site")
        self.server = self.spawn([*self.command, command, "--port", "0", *arguments])
        self.url = self.printed(r"Medalist is at (\S+)/")
        assert self.get("/healthz").status_code == 200
        return self

    def start_worker(self, *arguments):
        return self.spawn([*self.command, "worker", *arguments])

    def printed(self, pattern, seconds=120):
        def found():
            assert self.server.poll() is None, self.server.log.read_text()
            return re.search(pattern, self.server.log.read_text())

        return wait_for(found, seconds=seconds, what=pattern)[1]

    def worker(self, queue):
        """Return the process of the worker that `serve` runs for a queue."""
        children = psutil.Process(self.server.pid).children()
        return next(
            child
            for child in children
            if child.cmdline()[3] == "workers" and queue in child.cmdline()[4].split(",")
        )

    def kill(self, number=signal.SIGKILL):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)

    def django(self, action, *arguments):
        """Run a function of `tests.support.inside_site` against this site's database, and
        return its result.
        """
        command = [
            sys.executable,
            "-m",
            "tests.support.inside_site",
            action,
            json.dumps(arguments, default=str),
        ]
        done = subprocess.run(
            command, env=self.environment, cwd=self.code, stdout=subprocess.PIPE, check=True
        )
        return json.loads(done.stdout)

    def add_task(self, kind, truth, *, slug="t", quota=5, **settings):
        """Create a task, wait until it takes uploads, and return its path in the API."""
        self.token = self.django("add_task", kind, truth, slug, quota, settings)
        return self._when_ready(slug)

    def add_algorithm_task(self, kind, truth, inputs, **algorithm):
        self.token = self.django("add_algorithm_task", kind, truth, inputs, algorithm)
        return self._when_ready("t")

    def _when_ready(self, slug):
        task = f"/api/v1/challenges/c/tasks/{slug}"
        wait_for(lambda: self.get(f"{task}/sample").is_success, seconds=600, pause=0.1, what="the task")
        return task

    def request(self, method, path, token=None, **options):
        token = token or self.token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return _CLIENT.request(method, self.url + path, headers=headers, **options)

    def get(self, path):
        return self.request("GET", path)

    def submit(self, task, data, name="run.txt"):
        response = self.request("POST", f"{task}/submissions", files={"file": (name, data)})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def outcome(self, submission, seconds=90):
        def finished():
            answer = self.get(f"/api/v1/submissions/{submission}").json()
            return answer["finished"] and answer

        return wait_for(finished, seconds=seconds, pause=0.1, what="the outcome")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(*(process.log.read_text()[-4000:] for process in self.processes), sep="\n")
