"""The one Celery task: on being woken, work until the database has nothing to claim."""

import os
import signal
import socket
import sys
import warnings
from collections.abc import Sequence

from celery.signals import worker_ready
from celery.worker import state
from django.db import DatabaseError, close_old_connections

from challenge import broker
from challenge.domain import jobs
from workers.pulse import Pulse
from workers.runner import Runner


def _stop(*received: object) -> None:
    signal.raise_signal(signal.SIGTERM)


def serve(queues: Sequence[str], name: str) -> None:
    """A `name` must be this worker's alone; it lets a restart take back its own job at once."""
    worker = f"{name or os.getpid()}@{socket.gethostname()}"

    def stopping() -> bool:
        return state.should_stop is not None or state.should_terminate is not None

    with Runner(queues, worker, stopping=stopping) as runner:

        def wake() -> None:
            close_old_connections()
            while not stopping() and runner.run_next():
                pass

        warnings.filterwarnings("ignore", "You're running the worker with superuser")  # It is about pickle.
        broker.app.task(wake, name=broker.WAKE)
        try:
            jobs.end_leases_of(worker)
        except DatabaseError as error:
            cure = "Start the site first, with the same data folder and DATABASE_URL."
            print(f"The database cannot be used: {str(error).splitlines()[0]}. {cure}", file=sys.stderr)
            sys.exit(2)
        # Celery would restart itself on a hang-up.
        hang_up = signal.SIG_IGN if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else _stop
        worker_ready.connect(lambda **_: signal.signal(signal.SIGHUP, hang_up), weak=False)
        Pulse(runner).start()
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
