"""A worker's background thread: it renews the lease, reports the worker alive, and sweeps."""

import logging
import threading
import time

from django.conf import settings
from django.db import connection

from challenge.domain import jobs, reveals, settling
from workers.runner import Runner

_SWEEP_EVERY = 3  # Beats.


class Pulse(threading.Thread):
    def __init__(self, runner: Runner) -> None:
        super().__init__(name="pulse", daemon=True)
        self._runner = runner

    def run(self) -> None:
        beat = 0
        while True:
            try:
                self._beat(sweep=beat % _SWEEP_EVERY == 0)
            except Exception as error:  # The database may be away for a while.
                logging.getLogger(__name__).warning("Missed a beat: %s", error)
                connection.close()
            beat += 1
            time.sleep(min(1, settings.LEASE_SECONDS / 4))

    def _beat(self, *, sweep: bool) -> None:
        runner, attempt = self._runner, self._runner.attempt
        if attempt is not None:
            attempt.renew()
        if sweep:
            jobs.report_alive(runner.name, runner.queues)
            if attempt is None:  # A busy worker looks for more by itself.
                jobs.sweep(runner.queues)
            settling.sweep()
            reveals.reveal_due()
