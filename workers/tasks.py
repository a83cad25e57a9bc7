"""The one Celery task: on being woken, work until the database has nothing to claim."""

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
from workers.background_threads import Pulse, surviving
from workers.runner import Runner


def _stop(*received: object) -> None:
    signal.raise_signal(signal.SIGTERM)


def serve(queues: Sequence[str], name: str, *, stands_in: bool) -> None:
    """A `name` must be this worker's alone; it lets a restart take back its own job at once."""
    # Containers may share a host name and a process id.
    worker = f"{name or f'{os.getpid()}-{secrets.token_hex(2)}'}@{socket.gethostname()}"
    startup.require_writable_data()
    with startup.usable():
        startup.require_site()
        job_queue.end_leases_of(worker)

    def stopping() -> bool:
        return state.should_stop is not None or state.should_terminate is not None

    runner = Runner(queues, worker, stopping=stopping, stands_in=stands_in, side_thread=True)
    with runner, Pulse(runner):

        def wake() -> None:
            close_old_connections()
            with surviving("Could not claim a job"):  # A sweep wakes this worker again.
                while not stopping() and runner.run_next():
                    pass

        warnings.filterwarnings("ignore", "You're running the worker with superuser")  # It is about pickle.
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
