"""Throwaway PostgreSQL, Redis and S3 servers on loopback.

`python -m tests.support.servers COMMAND...` runs a command with the tests pointed at the first two.
"""

import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psycopg2
import pytest
import redis

# boto3 must find no account of a developer's, and ask no cloud host for one.
NO_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def wait_for(condition, *, seconds=60, pause=0.02, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port():
    return free_ports(1)[0]


@contextmanager
def serving(server):
    """Run a `socketserver` in a thread, and close it afterwards."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def program(*names):
    debian = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    path = os.pathsep.join(
        map(
            str,
            [*debian, *(Path(sys.prefix, name, "bin") for name in ("programs", "llama")), os.environ["PATH"]],
        )
    )
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if not found and names[0] in ("weed", "caddy") and os.environ.get("CI") != "true":
        pytest.skip(f"needs {names[0]} on PATH, or micromamba for `make test` to install it with")
    assert found, f"{names[0]} is not installed; `make test` installs it"
    return found


class Server:
    """A process that can be ended, and started again on the same ports and files."""

    def __init__(self, command, answers, *, ends_on=signal.SIGINT, **options):
        self.command, self.answers, self.ends_on, self.options = command, answers, ends_on, options

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, **quiet | self.options)

        def ready():
            assert self.process.poll() is None, f"{self.command[0]} ended"
            return self.answers()

        try:
            wait_for(ready, what=self.command[0])
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, number=None):
        self.process.send_signal(number or self.ends_on)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@contextmanager
def postgres(*, fsync=False):
    """Run PostgreSQL, and provide a function that creates a database and returns its URL.

    The function's attribute `server` is the server's process.
    """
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
        start = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-c", f"fsync={fsync}"]
        with Server([program("postgres"), *start], answers, **options) as new_database.server:
            yield new_database


@contextmanager
def redis_server():
    """Run Redis, and provide its process, which has the attribute `url`."""
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"

    def answers():
        with suppress(redis.ConnectionError), redis.Redis.from_url(url, retry=None) as client:
            return client.ping()

    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Server(command, answers) as server:
        server.url = url
        yield server


@contextmanager
def s3_server():
    """Run SeaweedFS with one bucket. Its `environment()` points a site at a new prefix in that bucket.

    For its first 15 s, SeaweedFS may keep a write waiting.
    """
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    os.environ.update(NO_AWS)
    names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    url, key = f"http://127.0.0.1:{ports['-s3.port']}", secrets.token_hex(16)
    once = Config(retries={"total_max_attempts": 1}, read_timeout=30)
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id="medalist",
        aws_secret_access_key=key,
        config=once,
    )
    access = {
        "AWS_ENDPOINT_URL": url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "medalist",
        "AWS_SECRET_ACCESS_KEY": key,
    }

    def answers():
        with suppress(BotoCoreError, ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="medalist")
            client.put_object(Bucket="medalist", Key="probe", Body=bytes(100_000))
            return client.get_object(Bucket="medalist", Key="probe")["Body"].read()

    with tempfile.TemporaryDirectory(prefix="medalist-s3-") as folder:
        keys = [{"accessKey": "medalist", "secretKey": key}]
        identity = {"name": "medalist", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
        Path(folder, "keys.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "-ip": "127.0.0.1",
            "-dir": folder,
            "-s3.config": "keys.json",
            "-s3.port.iceberg": 0,
            "-s3.localSocket": f"{folder}/s3.sock",
            "-filer.localSocket": f"{folder}/filer.sock",
            "-master.telemetry": "false",
            "-master.peers": "none",
            "-volume.max": 100,
            "-volume.minFreeSpace": "100MiB",
            "-volume.preStopSeconds": 0,
        }
        command = [program("weed"), f"-logdir={folder}", "server", "-s3"]
        command += [f"{name}={value}" for name, value in options.items()]
        one_volume = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with Server(command, answers, ends_on=signal.SIGKILL, cwd=folder, env=one_volume) as server:
            server.client = client
            server.environment = lambda: (
                NO_AWS | access | {"MEDALIST_S3_URL": f"s3://medalist/{secrets.token_hex(4)}"}
            )
            yield server
    for port in ports.values():  # It takes no option for the place of these.
        for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
            leftover.unlink()


if __name__ == "__main__":
    with postgres() as new_database, redis_server() as broker:
        urls = {"MEDALIST_TEST_DATABASE_URL": new_database(), "MEDALIST_TEST_REDIS_URL": broker.url}
        status = subprocess.run(sys.argv[1:], env=os.environ | urls).returncode
    sys.exit(status)
