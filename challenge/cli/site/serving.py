"""Starts a site: takes its data folder and port, migrates, and names the processes to keep running."""

import os
import socket
from typing import IO

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.urls import reverse

from challenge.cli.site.supervisor import Child, supervise
from challenge.config import data_folder, startup
from challenge.infrastructure import connection_pool, database, logs


def run_site(*, host: str, port: int, workers: bool, demo: bool) -> None:
    startup.require_writable_data()
    with _lock_data_folder(), _listen(host, port) as listener:
        data_folder.clear_leftovers(settings.DATA)
        migrate()
        from challenge.domain.participants import accounts

        local = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = settings.SITE_URL or f"http://{local}:{listener.getsockname()[1]}"
        os.environ["MEDALIST_SERVING_AT"] = address
        logs.announce(f"Medalist is at {address}/ with its data in {settings.DATA}")
        if accounts.needs_admin() and not demo:
            setup = reverse("setup", args=[accounts.setup_code()])
            logs.announce(f"Make the first admin at {address}{setup}")
        connection.close()

        children = [_web(listener), _watcher()]
        if workers:
            # The folder is this process's alone, so names made from it are too.
            folder = f"{settings.DATA.stat().st_dev:x}-{settings.DATA.stat().st_ino:x}"
            children += [Child(f"{q} worker", ["workers", q, f"{q}-{folder}"]) for q in ("cpu", "gpu")]
        if demo:
            children.append(Child("demo", ["challenge.demo", address], once=True))
        supervise(children)


def migrate() -> None:
    """Hosts that start together take turns, so each migration runs once."""
    django.setup()
    with startup.usable(), database.site_lock("migrate"):
        call_command("migrate", verbosity=0)
        startup.require_storage()


def open_database(*, create: bool) -> None:
    """For a command that works beside a site, which may be running: only an empty database is migrated."""
    django.setup()
    with startup.usable(), database.site_lock("migrate"):
        if create and startup.is_empty():
            call_command("migrate", verbosity=0)
        startup.require_site()


def _web(listener: socket.socket) -> Child:
    options = [
        f"--bind=fd://{listener.fileno()}",
        f"--workers={settings.WEB_PROCESSES}",
        f"--threads={connection_pool.THREADS}",  # A slow transfer holds a thread, and nothing else.
        "--limit-request-field_size=32768",  # A run's description comes in a header.
        "--preload",
        "--graceful-timeout=5",
        "--log-level=warning",
        "--no-control-socket",
        "--config=python:challenge",  # Which is empty: a gunicorn.conf.py lying about must not count.
    ]
    return Child("web", ["gunicorn", *options, "challenge.wsgi"], descriptors=(listener.fileno(),))


def _watcher() -> Child:
    pause = min(30, max(0.5, settings.STALL_SECONDS / 4))
    return Child("watcher", ["challenge.cli.site.stall_watcher", str(pause)])


def _lock_data_folder() -> IO[str]:
    try:
        return data_folder.lock_for_serving(settings.DATA)
    except BlockingIOError:
        startup.stop(
            f"Another Medalist is already serving {settings.DATA}. Stop it, or choose another --data."
        )


def _listen(host: str, port: int) -> socket.socket:
    """The socket outlives the web process, so requests wait through a restart."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        startup.stop(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.")
