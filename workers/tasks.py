"""Run a Celery worker with one task: when a message wakes it, run jobs until the database has none left."""

import os
import secrets
import signal
import socket
import warnings
from collections.abc import Sequence

from celery.signals import worker_ready
from celery.worker import state
from django.db import close_old_connections

from challenge.config import startup
from challenge.domain.jobs import job_queue
from challenge.infrastructure import broker
from workers.background_threads import BackgroundThreads, log_and_continue
from workers.runner import Runner


def _stop(*received: object) -> None:
    signal.raise_signal(signal.SIGTERM)


def serve(queues: Sequence[str], name: str, *, stands_in: bool) -> None:
    """Run a worker for these queues until it is told to stop.

    `name` is optional, and must be unique to this worker. A worker that restarts under the same name can take
    its unfinished job back at once.
    """
    if not name:
        name = f"{os.getpid()}-{secrets.token_hex(2)}"  # Containers may share a host name and a process id.
    worker = f"{name}@{socket.gethostname()}"
    startup.require_writable_data()
    with startup.exit_if_unusable():
        startup.require_site()
        job_queue.end_leases_of(worker)

    def stopping() -> bool:
        return state.should_stop is not None or state.should_terminate is not None

    runner = Runner(queues, worker, stopping=stopping, stands_in=stands_in, side_thread=True)
    with runner, BackgroundThreads(runner):

        def wake() -> None:
            close_old_connections()
            with log_and_continue("Could not claim a job"):  # A sweep wakes this worker again.
                while not stopping() and runner.run_next():
                    pass

        # Celery's warning is about pickle, which is not used here.
        warnings.filterwarnings("ignore", "You're running the worker with superuser")
        broker.app.task(wake, name=broker.WAKE)
        # Celery would restart itself on a hang-up.
        hang_up = signal.SIG_IGN if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else _stop
        worker_ready.connect(lambda **_: signal.signal(signal.SIGHUP, hang_up), weak=False)
        broker.app.worker_main(
            [
                "--quiet",
                "worker",
                "--pool=solo",  # Verifiers run in a process of their own; CUDA fails after a fork.
                f"--queues={','.join(queues)}",
                f"--hostname={worker}",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )
    if runner.side_attempt:  # Unloading NumPy's libraries under a thread that still computes can hang.
        os._exit(0)
