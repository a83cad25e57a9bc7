"""Claim jobs and run them. After an error, decide whether to postpone, retry or fail the job."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self
from uuid import UUID

from django.conf import settings
from django.db import Error, connection

from challenge.domain.common import outages
from challenge.domain.jobs import job_queue
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import evaluations, kits
from challenge.domain.submissions.algorithms import runs
from challenge.infrastructure import broker, logs
from challenge.models import Job
from evaluation.contract import Unavailable
from workers.attempt import Attempt, OverLimit, Stopping
from workers.handlers import HANDLERS, SIDE_HANDLERS
from workers.job_context import JobContext
from workers.scratch import Scratch
from workers.verifier_process import VerifierError, VerifierProcess

_OUTAGE_REASONS = {
    "no-database": "The database could not be reached.",
    "no-storage": "The file storage does not answer.",
    "disk-full": "The database's disk is full.",
}

log = logging.getLogger(__name__)


class Runner:
    """Takes background jobs from the given queues, and runs them one at a time.

    With `side_thread`, a job that computes leaderboard statistics or deletes unused files can run on a second
    thread. With `stands_in`, this is a fallback that serves a queue only while no regular worker does.
    """

    def __init__(
        self,
        queues: Sequence[str],
        name: str,
        *,
        stopping: Callable[[], bool] = lambda: False,
        stands_in: bool = False,
        side_thread: bool = False,
    ) -> None:
        self.queues = queues
        self.name = name
        self.stands_in = stands_in
        self.serving = () if stands_in else queues
        self.attempt: Attempt | None = None
        self.side_attempt: Attempt | None = None
        self.last_claim_at = 0.0  # When the runner last looked for a job, by the monotonic clock.
        self.rests_until = 0.0  # The runner takes no job before this time, by the same clock.
        self.proven: frozenset[UUID] = frozenset()  # The protocols under which its last scoring succeeded.
        self._stopping = stopping
        self._has_side_thread = side_thread
        self._scratch = Scratch()
        self._verifier = VerifierProcess()

    @property
    def excluded_types(self) -> Sequence[Job.Type]:
        """Return the types of job that this worker cannot start now, because the second thread that runs them
        is busy.
        """
        return job_queue.SIDE_TYPES if self.side_attempt else ()

    def update_served_queues(self) -> None:
        """If this is a fallback worker, limit it to the job queues that no regular worker is serving.

        When a regular worker appears, the fallback gives up that queue even in the middle of a job.
        """
        if self.stands_in:
            served = set(job_queue.live_workers().filter(stands_in=False).values_list("queue", flat=True))
            self.serving = [queue for queue in self.queues if queue not in served]

    def run_next(self) -> bool:
        """Claim the next job and run it. Return False if there was no job to claim."""
        self.last_claim_at = time.monotonic()
        if self.last_claim_at < self.rests_until:
            return False
        job = job_queue.claim(
            self.serving, worker=self.name, proven=self.proven, except_types=self.excluded_types
        )
        if job is None:
            return False
        attempt = Attempt(job, lambda: self._stopping() or job.queue not in self.serving)
        if self._has_side_thread and job.type in job_queue.SIDE_TYPES:
            self.side_attempt = attempt
            threading.Thread(target=self._run_on_side_thread, args=[attempt], daemon=True).start()
            return True
        self.attempt = attempt
        try:
            self._run(attempt)
        finally:
            self.attempt = None
        return True

    def _run_on_side_thread(self, attempt: Attempt) -> None:
        try:
            self._run(attempt)
        # The job's lease will expire, and it is then tried again.
        except Exception:
            log.exception("Could not record the outcome of %s. The job will be tried again.", attempt.job)
        finally:
            self.side_attempt = None
            connection.close()
        broker.wake(attempt.job.queue)  # Another side job may have waited for this one.

    def _run(self, attempt: Attempt) -> None:
        job = attempt.job
        subject = job.evaluation or job.run
        with logs.about(job=job.pk, submission=subject and subject.submission_id):
            try:
                self._run_and_record(attempt)
            except job_queue.LeaseLost:
                log.info("Dropped %s: it was cancelled or deleted, or another worker has it.", job)
                if attempt.met_outage:
                    job_queue.refund_attempt(job)

    def _run_and_record(self, attempt: Attempt) -> None:
        job = attempt.job
        started = time.monotonic()
        protocol_ids: set[UUID] = set()
        if job.evaluation and job.type == Job.Type.SCORE:
            protocol_ids.add(job.evaluation.protocol_id)
        if protocol_ids:
            self.proven -= protocol_ids
        try:
            if job.attempts > job_queue.MAX_ATTEMPTS:
                reason = f"The job's worker stopped responding {job_queue.MAX_ATTEMPTS} times."
                raise OverLimit(f"{job.log}\n{reason}".strip())
            self._handle(attempt)
        except job_queue.LeaseLost:
            raise
        except Exception as error:
            attempt.retry_during_outage(self._choose_recovery(job, error))
        else:
            if protocol_ids:
                self.proven |= protocol_ids
            log.info("Finished %s in %.2f s.", job, time.monotonic() - started)

    def _handle(self, attempt: Attempt) -> None:
        job = attempt.job
        if job.type in job_queue.SIDE_TYPES:
            SIDE_HANDLERS[job.type](job, attempt.supervise)
        else:
            with self._scratch.job_folder() as folder:
                HANDLERS[job.type](job, JobContext(attempt, self._verifier, self._scratch, folder))

    def _choose_recovery(self, job: Job, error: Exception) -> Callable[[], None]:
        """Decide whether a job that raised an error is postponed, retried or failed.

        Return the function that records the decision, so that the caller can repeat it during an outage.
        """
        details = "".join(traceback.format_exception(error))
        match error:
            case Unavailable():
                return partial(
                    job_queue.postpone, job, reason=str(error) or "The scoring code cannot run just now."
                )
            case OverLimit() | VerifierError():
                return partial(_fail, job, str(error))
        # The signal to stop may reach the verifier before the worker.
        if isinstance(error, Stopping) or self._stopping():
            return partial(job_queue.hand_back, job)
        if reason := self._outage_reason(job, error):
            log.warning("Postponing %s: %s", job, str(error).strip())
            if isinstance(error, OSError):
                # Only this host may be affected, so it pauses instead of postponing every job in the queue.
                self.rests_until = time.monotonic() + settings.LEASE_SECONDS / 2
            return partial(job_queue.postpone, job, reason=reason)
        if job.attempts >= job_queue.MAX_ATTEMPTS:
            return partial(_fail, job, details)
        return partial(_retry, job, details)  # The verifier's process died, or a file is damaged.

    def _outage_reason(self, job: Job, error: Exception) -> str | None:
        """Return the reason to postpone a job if an outage caused its error, or else None.

        A job that filled up a disk that had free space is not postponed, because it would fill the disk
        again.
        """
        outage = outages.as_refusal(error)
        if outage and not (outage.code == "disk-full" and isinstance(error, OSError)):
            return _OUTAGE_REASONS[outage.code]
        if not isinstance(error, OSError):
            return None
        if job.type not in job_queue.SIDE_TYPES:  # The cache belongs to the main thread.
            self._scratch.empty()
        return "A worker's disk is full." if outages.free_bytes() <= 0 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if attempt := self.side_attempt:
            # The side job may not notice the shutdown for another minute, so hand it back from here.
            with suppress(job_queue.LeaseLost, Error):
                job_queue.hand_back(attempt.job)
        self._verifier.stop()
        self._scratch.close()


def _retry(job: Job, details: str) -> None:
    job_queue.retry(job, log=details)  # This raises LeaseLost if the job is gone, so log only afterwards.
    log.warning("Will retry %s: %s", job, details)


def _fail(job: Job, details: str) -> None:
    if job.evaluation_id is not None:
        evaluations.record_failure(job, log=details)
    elif job.run_id is not None:
        runs.record_failure(job, log=details)
    elif job.truth_upload_id is not None:
        ground_truth_uploads.record_failure(job, log=details)
    elif job.type == Job.Type.KIT:
        kits.record_failure(job, log=details)
    else:
        job_queue.finish(job, log=details)
    log.error("Failed %s: %s", job, details)
