"""A worker's background threads. One renews its lease and reports it alive; the other sweeps.

A sweep may wait for a lock, which must not cost the lease.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Self

from django.conf import settings
from django.db import connection

from challenge.domain.challenges import reveals
from challenge.domain.common import outages
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards import statistics
from challenge.domain.operations import cleaning
from challenge.domain.protocols import upgrades
from challenge.domain.submissions import finalize
from workers import host
from workers.runner import Runner

_SWEEP_EVERY = 3  # Beats.

log = logging.getLogger(__name__)


@contextmanager
def surviving(what: str) -> Iterator[None]:
    """Log a fault and go on. The database may be away for a while."""
    try:
        yield
    except Exception as error:
        log.warning("%s: %s", what, str(error).strip(), exc_info=outages.as_refusal(error) is None)
        connection.close()


class Pulse:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._ended = runner, threading.Event()
        self._unanswered_since: float | None = None  # When it first sent a message that has not woken it.

    def __enter__(self) -> Self:
        self._beating = self._repeat(self._beat)
        self._repeat(self._sweep)
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._beating.join(2)
        with surviving("Could not sign off"):
            job_queue.report_gone(self._runner.name)

    def _repeat(self, action: Callable[[bool], None]) -> threading.Thread:
        def loop() -> None:
            for beat in count():
                action(beat % _SWEEP_EVERY == 0)
                if self._ended.wait(min(1, settings.LEASE_SECONDS / 4)):
                    return

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread

    def _beat(self, due: bool) -> None:
        runner = self._runner
        with surviving("Missed a beat"):
            for attempt in filter(None, (runner.attempt, runner.side_attempt)):
                attempt.renew()
            if due:
                about = host.about() | {"misses_messages": self._misses_messages()}
                job_queue.report_alive(runner.name, runner.queues, stands_in=runner.stands_in, about=about)
                runner.look_for_relief()

    def _sweep(self, due: bool) -> None:
        chores = (
            self._wake,
            finalize.queue_due_jobs,
            upgrades.sweep,
            reveals.reveal_due,
            statistics.retry_failed,
            cleaning.schedule,
        )
        for chore in chores if due else ():
            with surviving("Could not sweep"):
                chore()

    def _wake(self) -> None:
        runner, now = self._runner, time.monotonic()
        is_idle = runner.attempt is None  # A busy worker looks for more by itself.
        woke = is_idle and job_queue.sweep(
            runner.serving, proven=runner.proven, except_types=runner.no_room_for
        )
        if not woke:
            self._unanswered_since = None
        elif self._unanswered_since is None or self._unanswered_since < runner.looked_at:
            self._unanswered_since = now

    def _misses_messages(self) -> bool:
        """Tell whether this worker has long been idle beside waiting jobs, without looking for one."""
        since = self._unanswered_since
        return (
            since is not None
            and self._runner.looked_at < since < time.monotonic() - job_queue.WORKER_TIMEOUT_SECONDS
        )
