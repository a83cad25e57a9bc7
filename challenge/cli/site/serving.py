"""Start a site: lock its data folder, open its port, migrate its database, and run its processes."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.urls import reverse

from challenge.cli.site.supervisor import SupervisedProcess, supervise
from challenge.config import data_folder, startup
from challenge.infrastructure import connection_pool, database, logs, new_database, queues

# Quick checks never wait behind a model or an algorithm, and those two take turns on the GPU.
_QUEUES_OF_EACH_WORKER = ([queues.CPU], [queues.GPU, queues.ALGORITHMS, queues.ALGORITHMS_GPU])


def run_site(*, host: str, port: int, workers: bool, demo: bool) -> None:
    """Run the site until it is told to stop. With `demo`, also create the example challenges."""
    startup.require_writable_data()
    with _lock_data_folder(), _listen(host, port) as listener:
        data_folder.clear_leftovers(settings.DATA)
        migrate()
        from challenge.domain.participants import accounts

        url = settings.SITE_URL or _local_url(host, listener.getsockname()[1])
        os.environ["MEDALIST_SERVING_AT"] = url
        logs.announce(f"Medalist is at {url}/ with its data in {settings.DATA}")
        if accounts.needs_admin() and not demo:
            setup = reverse("setup", args=[accounts.setup_code()])
            logs.announce(f"Make the first admin at {url}{setup}")
        connection.close()

        children = [_web_process(listener), _stall_watcher_process()]
        if workers:
            # Only this process serves from the folder, so worker names that are made from it are unique.
            folder_id = f"{settings.DATA.stat().st_dev:x}-{settings.DATA.stat().st_ino:x}"
            for served in _QUEUES_OF_EACH_WORKER:
                name, all_names = served[0].name, ",".join(queue.name for queue in served)
                children.append(
                    SupervisedProcess(f"{name} worker", ["workers", all_names, f"{name}-{folder_id}"])
                )
        if demo:
            _supervise_demo(children, url)
        else:
            supervise(children)


def _supervise_demo(children: list[SupervisedProcess], url: str) -> None:
    """Run the site and seed the demo, with the log lines in a file, where they do not bury the logins."""
    path = data_folder.private_file(settings.DATA / "demo.log")
    logs.announce(f"Its log is {path}")
    seeder = SupervisedProcess("demo", ["challenge.demo", url], once=True)
    warm_up = SupervisedProcess("warm-up", ["challenge.demo.warm_up"], once=True)
    with path.open("ab") as log:
        supervise([replace(child, stderr=log) for child in [warm_up, *children, seeder]])


def migrate() -> None:
    """Bring the database up to date. Hosts that start together take turns, so each migration runs once."""
    django.setup()
    with startup.exit_if_unusable(), database.site_lock("migrate"):
        if startup.is_empty():
            new_database.create_tables()
        else:
            call_command("migrate", verbosity=0)
        startup.require_storage()


def open_database(*, create: bool) -> None:
    """Set Django up for a command that uses a site's database, even while the site is running.

    An existing database is never migrated. With `create`, an empty database gets its tables.
    """
    django.setup()
    with startup.exit_if_unusable(), database.site_lock("migrate"):
        if create and startup.is_empty():
            new_database.create_tables()
        startup.require_site()


def _local_url(host: str, port: int) -> str:
    """Return the URL at which a server that listens on this host and port is reached from this machine."""
    if host in ("0.0.0.0", "::"):
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _web_process(listener: socket.socket) -> SupervisedProcess:
    options = [
        f"--bind=fd://{listener.fileno()}",
        f"--workers={settings.WEB_PROCESSES}",
        f"--threads={connection_pool.THREADS}",  # A slow transfer holds a thread, and nothing else.
        "--limit-request-field_size=32768",  # A submission's description comes in a header.
        "--preload",
        "--graceful-timeout=5",
        "--log-level=warning",
        "--no-control-socket",
        "--config=python:challenge.config.gunicorn",
    ]
    return SupervisedProcess(
        "web", ["gunicorn", *options, "challenge.wsgi"], descriptors=(listener.fileno(),)
    )


def _stall_watcher_process() -> SupervisedProcess:
    pause = min(30, max(0.5, settings.STALL_SECONDS / 4))
    return SupervisedProcess("watcher", ["challenge.cli.site.stall_watcher", str(pause)])


@contextmanager
def _lock_data_folder() -> Iterator[None]:
    try:
        with data_folder.lock_for_serving(settings.DATA):
            yield
    except data_folder.AlreadyServed:
        startup.stop(
            f"Another Medalist is already serving {settings.DATA}. Stop it, or choose another --data."
        )


def _listen(host: str, port: int) -> socket.socket:
    """Open the site's listening socket. It outlives the web process, so requests wait while that restarts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        startup.stop(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.")
