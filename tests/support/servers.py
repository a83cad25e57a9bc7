"""Throwaway PostgreSQL and Redis servers on loopback.

`python -m tests.support.servers COMMAND...` runs a command with the tests pointed at them.
"""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import redis


def wait_for(condition, *, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(*names):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join(
        map(
            str,
            [*debian, *(Path(sys.prefix, name, "bin") for name in ("programs", "llama")), os.environ["PATH"]],
        )
    )
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    assert found, f"{names[0]} is not installed; `make test` installs it"
    return found


@contextmanager
def _running(command, answers, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_for(lambda: process.poll() is None and answers(), what=command[0])
            yield
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def postgres():
    """Yields a function that makes a database, by default an empty one, and returns its URL."""
    port, password = free_port(), secrets.token_hex(8)
    url = f"postgresql://medalist:{password}@127.0.0.1:{port}"

    def answers():
        try:
            psycopg2.connect(f"{url}/postgres").close()
        except psycopg2.OperationalError:
            return False
        return True

    def new_database(like="template1"):
        name = f"site_{secrets.token_hex(4)}"
        with closing(psycopg2.connect(f"{url}/postgres")) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        return f"{url}/{name}"

    with tempfile.TemporaryDirectory(prefix="medalist-postgres-") as folder:
        Path(folder, "password").write_text(password)
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, options["user"], -1)
        setup = ["-D", "data", "-U", "medalist", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync"]
        subprocess.run([program("initdb"), *setup], check=True, stdout=subprocess.DEVNULL, **options)
        start = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-c", "fsync=off"]
        with _running([program("postgres"), *start], answers, **options):
            yield new_database


@contextmanager
def redis_server(port=None):
    """Yields its URL."""
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}/0"

    def answers():
        try:
            with redis.Redis.from_url(url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False

    with _running(
        [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""], answers
    ):
        yield url


if __name__ == "__main__":
    with postgres() as new_database, redis_server() as broker:
        urls = {"MEDALIST_TEST_DATABASE_URL": new_database(), "MEDALIST_TEST_REDIS_URL": broker}
        status = subprocess.run(sys.argv[1:], env=os.environ | urls).returncode
    sys.exit(status)
