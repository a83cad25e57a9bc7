"""One try at a job: its lease, its limits and its progress."""

import time
from collections.abc import Callable

from django.conf import settings
from django.db import Error, connection

from challenge.domain.common import outages
from challenge.domain.jobs import job_queue
from challenge.infrastructure.storage import StorageAway
from challenge.models import Job

_GRACE_SECONDS = 600  # For storing and recording, after the time limit.


class OverLimit(Exception):
    """The verifier took too long or too much memory. Another attempt would too."""


class Stopping(Exception):
    """The worker was asked to shut down."""


class Attempt:
    def __init__(self, job: Job, stopping: Callable[[], bool]) -> None:
        self.job, self._stopping = job, stopping
        self.progress: float | None = None
        self._seconds = settings.TIME_LIMIT_SECONDS[job.queue]
        self._megabytes = settings.MEMORY_LIMIT_MB[job.queue]
        self._deadline = time.monotonic() + self._seconds
        self._lost = False
        self.met_outage = False

    def renew(self) -> None:
        """Called from another thread. A worker that is stuck outside the verifier lets its lease lapse."""
        if time.monotonic() < self._deadline + _GRACE_SECONDS:
            try:
                job_queue.renew(self.job, progress=self.progress)
            except job_queue.LeaseLost:
                self._lost = True
            except Error:
                self.met_outage = True
                raise

    def insist(self, record: Callable[[], None]) -> None:
        """Wait for the database or the storage, rather than lose the work or let the lease lapse."""
        while True:
            try:
                return record()
            except (Error, StorageAway) as error:
                if not outages.as_refusal(error) or self._stopping() or time.monotonic() > self._deadline:
                    raise
                self.met_outage = True
                connection.close()
                time.sleep(0.5)

    def supervise(self, resident_bytes: int = 0) -> None:
        """Raise if the verifier must not go on."""
        if self._lost:
            raise job_queue.LeaseLost(str(self.job))
        if self._stopping():
            raise Stopping
        if time.monotonic() > self._deadline:
            raise OverLimit(f"The verifier ran past its time limit of {self._seconds:g} s.")
        if resident_bytes > self._megabytes * 10**6:
            raise OverLimit(f"The verifier went past its memory limit of {self._megabytes:,} MB.")
