"""Behind a real PgBouncer, a site works in session mode, and refuses to start in the other modes."""

import os
import pwd
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg2
import pytest

from tests.support.data import ROOT
from tests.support.files import write
from tests.support.running_site import MEDALIST, RunningSite
from tests.support.servers import Server, free_port, program

pytestmark = pytest.mark.long


@contextmanager
def pgbouncer(database, **options):
    """Yields the database's address behind it."""
    direct, port = urlsplit(database), free_port()
    url = database.replace(f":{direct.port}/", f":{port}/")
    options |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": "users"}

    def answers():
        with suppress(psycopg2.OperationalError):
            psycopg2.connect(url).close()
            return True

    with tempfile.TemporaryDirectory(prefix="medalist-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        lines = ["[databases]", f"* = host=127.0.0.1 port={direct.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in options.items()]
        Path(folder, "settings.ini").write_text("\n".join(lines) + "\n")
        user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None  # It refuses to run as root.
        os.chown(folder, user or -1, -1)
        with Server([program("pgbouncer"), "settings.ini"], answers, cwd=folder, user=user):
            yield url


def medalist(site, *arguments):
    return subprocess.run(
        [*MEDALIST, *arguments], env=site.environment, capture_output=True, text=True, timeout=60
    )


def open_server_connections(url, count):
    clients = [psycopg2.connect(url) for _ in range(count)]
    for client in clients:
        client.cursor().execute("SELECT 1")  # Its open transaction keeps one.
    for client in clients:
        client.rollback()
        client.close()


def test_every_command_refuses_transaction_mode(tmp_path, new_database):
    with pgbouncer(new_database(), pool_mode="transaction") as url:
        site = RunningSite(tmp_path, DATABASE_URL=url)
        for command in (
            ["migrate"],
            ["serve", "--port", "0"],
            ["worker"],
            ["backup", tmp_path / "backup"],
            ["restore", ROOT / "tests/system/operations/backups/format-1/backup"],
            ["clean"],
        ):
            done = medalist(site, *command)
            assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
            assert "pool_mode = session" in done.stderr
        done = medalist(site, "doctor", "database")
        assert (done.returncode, "pool_mode = session" in done.stdout) == (1, True)


@pytest.mark.parametrize("connections", [2, 3, 6])
def test_a_pool_that_takes_its_connections_in_turn_is_refused_too(tmp_path, new_database, connections):
    with pgbouncer(new_database(), pool_mode="transaction", server_round_robin=1) as url:
        open_server_connections(url, connections)
        assert "pool_mode = session" in medalist(RunningSite(tmp_path, DATABASE_URL=url), "migrate").stderr


def test_session_mode_scores_and_backs_up(tmp_path, new_database, toy_kinds):
    with (
        pgbouncer(new_database(), pool_mode="session", default_pool_size=50) as url,
        RunningSite(tmp_path, DATABASE_URL=url) as site,
    ):
        task = site.start().add_task("gap", write(tmp_path / "references.csv", b"id,value\na,10\n"))
        assert site.outcome(site.submit(task, b"7"))["metrics"] == {"gap": 3}
        assert medalist(site, "backup", tmp_path / "backup").returncode == 0
        assert medalist(site, "migrate").returncode == 0
