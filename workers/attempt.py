"""Track one attempt at a job: its lease, its time and memory limits, and its progress."""

import time
from collections.abc import Callable

from django.conf import settings
from django.db import Error, connection

from challenge.domain.common import outages
from challenge.domain.jobs import job_queue
from challenge.infrastructure.storage import StorageUnavailable
from challenge.models import Job

_GRACE_SECONDS = 600  # How long a worker may go on storing results after the time limit.


class OverLimit(Exception):
    """The scoring code exceeded its time or memory limit.

    The job is not retried, since it would do so again.
    """


class Stopping(Exception):
    """The worker was asked to shut down."""


class Attempt:
    """One try at running a job on this worker, from the claim of the job until its outcome is recorded."""

    def __init__(self, job: Job, stopping: Callable[[], bool]) -> None:
        self.job = job
        self.progress: float | None = None
        self.met_outage = False
        self._stopping = stopping
        self._time_limit_seconds = settings.TIME_LIMIT_SECONDS[job.queue]
        self._memory_limit_mb = settings.MEMORY_LIMIT_MB[job.queue]
        self._deadline = time.monotonic() + self._time_limit_seconds
        self._lease_lost = False

    def allow_longer(self, seconds: int) -> None:
        """Add to the job's time limit, for work that has a limit of its own."""
        self._time_limit_seconds += seconds
        self._deadline += seconds

    def renew(self) -> None:
        """Extend the job's lease. The heartbeat thread calls this.

        Renewals stop a while after the time limit, so that a stuck worker loses the job to another.
        """
        if time.monotonic() < self._deadline + _GRACE_SECONDS:
            try:
                job_queue.renew(self.job, progress=self.progress)
            except job_queue.LeaseLost:
                self._lease_lost = True
            except Error:
                self.met_outage = True
                raise

    def retry_during_outage(self, record: Callable[[], None]) -> None:
        """Call `record`, which saves a job's outcome, and repeat the call while the database or the storage
        is unreachable.

        This keeps finished work from being lost. It gives up at the job's time limit, or when the worker is
        stopped.
        """
        while True:
            try:
                return record()
            except (Error, StorageUnavailable) as error:
                if not outages.as_refusal(error) or self._stopping() or time.monotonic() > self._deadline:
                    raise
                self.met_outage = True
                connection.close()
                time.sleep(0.5)

    def supervise(self, resident_bytes: int = 0) -> None:
        """Raise an error if the job must stop: its lease is lost, the worker is stopping, or a limit is
        exceeded.
        """
        if self._lease_lost:
            raise job_queue.LeaseLost(str(self.job))
        if self._stopping():
            raise Stopping
        if time.monotonic() > self._deadline:
            raise OverLimit(f"The scoring code ran past its time limit of {self._time_limit_seconds:g} s.")
        if resident_bytes > self._memory_limit_mb * 10**6:
            raise OverLimit(f"The scoring code went past its memory limit of {self._memory_limit_mb:,} MB.")
