"""Run a worker's two background threads: the heartbeat, and the periodic sweep for work that is due.

The heartbeat renews the leases of running jobs. The sweep has a thread of its own because it may wait for a
lock, and a lease must not expire meanwhile.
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
from challenge.domain.papers import reminders
from challenge.domain.protocols import upgrades
from challenge.domain.submissions import finalize
from workers import host
from workers.runner import Runner

_TICKS_PER_SWEEP = 3  # A tick is at most one second.
_SECONDS_BETWEEN_REMINDERS = 60

log = logging.getLogger(__name__)


@contextmanager
def log_and_continue(description: str) -> Iterator[None]:
    """Log any error that the block raises, and carry on with a fresh database connection."""
    try:
        yield
    except Exception as error:
        log.warning("%s: %s", description, str(error).strip(), exc_info=outages.as_refusal(error) is None)
        connection.close()


class BackgroundThreads:
    """A context manager that runs a worker's two helper threads: one reports that it is alive, and one looks
    for due work.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._ended = threading.Event()
        # When this worker sent itself the first wake-up message that it has not yet received.
        self._unanswered_since: float | None = None
        self._next_reminders_at = time.monotonic()

    def __enter__(self) -> Self:
        self._heartbeat = self._repeat(self._send_heartbeat)
        self._repeat(self._sweep)
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._heartbeat.join(2)
        with log_and_continue("Could not record that this worker has stopped"):
            job_queue.report_gone(self._runner.name)

    def _repeat(self, action: Callable[[bool], None]) -> threading.Thread:
        def loop() -> None:
            for tick in count():
                action(tick % _TICKS_PER_SWEEP == 0)
                if self._ended.wait(min(1, settings.LEASE_SECONDS / 4)):
                    return

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread

    def _send_heartbeat(self, is_due: bool) -> None:
        runner = self._runner
        with log_and_continue("Could not renew this worker's lease, or report that it is alive"):
            for attempt in filter(None, (runner.attempt, runner.side_attempt)):
                attempt.renew()
            if is_due:
                about = host.about() | {"misses_messages": self._misses_messages()}
                job_queue.report_alive(runner.name, runner.queues, stands_in=runner.stands_in, about=about)
                runner.update_served_queues()

    def _sweep(self, is_due: bool) -> None:
        if not is_due:
            return
        steps = (
            self._wake_if_jobs_wait,
            finalize.queue_due_jobs,
            upgrades.sweep,
            reveals.reveal_due,
            statistics.retry_failed,
            cleaning.schedule,
            self._send_reminders,
        )
        for step in steps:
            with log_and_continue("Could not finish the periodic search for work that is due"):
                step()

    def _send_reminders(self) -> None:
        """Remind teams of their method papers. This looks at many teams, and need not be punctual."""
        if time.monotonic() >= self._next_reminders_at:
            self._next_reminders_at = time.monotonic() + _SECONDS_BETWEEN_REMINDERS
            reminders.send_due()

    def _wake_if_jobs_wait(self) -> None:
        runner = self._runner
        now = time.monotonic()
        is_idle = runner.attempt is None  # A busy worker looks for its next job without being woken.
        woke = is_idle and job_queue.sweep(
            runner.serving, proven=runner.proven, except_types=runner.excluded_types
        )
        if not woke:
            self._unanswered_since = None
        elif self._unanswered_since is None or self._unanswered_since < runner.last_claim_at:
            self._unanswered_since = now

    def _misses_messages(self) -> bool:
        """Return whether this worker seems cut off from the Celery broker: a wake-up message that it sent
        itself never came.
        """
        since = self._unanswered_since
        return (
            since is not None
            and self._runner.last_claim_at < since < time.monotonic() - job_queue.WORKER_TIMEOUT_SECONDS
        )
