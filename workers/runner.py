"""Claims a job, runs it, and decides what each kind of fault leads to."""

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
from challenge.infrastructure import broker, logs
from challenge.models import Job
from evaluation.contract import Unavailable
from workers.attempt import Attempt, OverLimit, Stopping
from workers.handlers import HANDLERS, SIDE_HANDLERS, Bench
from workers.scratch import Scratch
from workers.verifier_process import VerifierFault, VerifierProcess

_OUTAGES = {
    "no-database": "The database was away.",
    "no-storage": "The file storage does not answer.",
    "disk-full": "The database's disk is full.",
}

log = logging.getLogger(__name__)


class Runner:
    """Run jobs one at a time. With `side_thread`, one of `jobs.SIDE_TYPES` can run beside the others."""

    def __init__(
        self,
        queues: Sequence[str],
        name: str,
        *,
        stopping: Callable[[], bool] = lambda: False,
        stands_in: bool = False,
        side_thread: bool = False,
    ) -> None:
        self.queues, self.name, self.stands_in, self._stopping = queues, name, stands_in, stopping
        self.serving = () if stands_in else queues
        self.attempt: Attempt | None = None
        self.side_attempt: Attempt | None = None
        self._has_side_thread = side_thread
        self.looked_at = 0.0  # When it last looked for a job, by the monotonic clock.
        self.proven: frozenset[UUID] = frozenset()  # The protocols under which its last score went well.
        self.rests_until = 0.0
        self._scratch, self._verifier = Scratch(), VerifierProcess()

    @property
    def no_room_for(self) -> Sequence[Job.Type]:
        return job_queue.SIDE_TYPES if self.side_attempt else ()

    def look_for_relief(self) -> None:
        """A stand-in leaves a queue to any other worker, even in the middle of a job."""
        if self.stands_in:
            served = set(job_queue.live_workers().filter(stands_in=False).values_list("queue", flat=True))
            self.serving = [queue for queue in self.queues if queue not in served]

    def run_next(self) -> bool:
        """False if there was nothing to claim."""
        self.looked_at = time.monotonic()
        if self.looked_at < self.rests_until:
            return False
        job = job_queue.claim(
            self.serving, worker=self.name, proven=self.proven, except_types=self.no_room_for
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
        except Exception:  # Its lease will lapse, and the job is then tried again.
            log.exception("Could not record the outcome of %s.", attempt.job)
        finally:
            self.side_attempt = None
            connection.close()
        broker.wake(attempt.job.queue)  # Another side job may have waited for this one.

    def _run(self, attempt: Attempt) -> None:
        job = attempt.job
        with logs.about(job=job.pk, submission=job.evaluation and job.evaluation.submission_id):
            try:
                self._try(attempt)
            except job_queue.LeaseLost:
                log.info("Dropped %s: it was cancelled, or another worker has it.", job)
                if attempt.met_outage:
                    job_queue.refund_attempt(job)

    def _try(self, attempt: Attempt) -> None:
        job, started = attempt.job, time.monotonic()
        tried = {job.evaluation.protocol_id} if job.evaluation and job.type == Job.Type.SCORE else set()
        if tried:
            self.proven -= tried
        try:
            if job.attempts > job_queue.MAX_ATTEMPTS:
                raise OverLimit(f"{job.log}\nIts worker was lost {job_queue.MAX_ATTEMPTS} times.".strip())
            self._handle(attempt)
        except job_queue.LeaseLost:
            raise
        except Exception as error:
            attempt.insist(self._remedy(job, error))
        else:
            if tried:
                self.proven |= tried
            log.info("Finished %s in %.2f s.", job, time.monotonic() - started)

    def _handle(self, attempt: Attempt) -> None:
        job = attempt.job
        if job.type in job_queue.SIDE_TYPES:
            SIDE_HANDLERS[job.type](job, attempt.supervise)
        else:
            with self._scratch.job_folder() as folder:
                HANDLERS[job.type](job, Bench(attempt, self._verifier, self._scratch, folder))

    def _remedy(self, job: Job, error: Exception) -> Callable[[], None]:
        fault = "".join(traceback.format_exception(error))
        match error:
            case Unavailable():
                return partial(job_queue.postpone, job, reason=str(error) or "The verifier is unavailable.")
            case OverLimit() | VerifierFault():
                return partial(_fail, job, str(error))
        if isinstance(error, Stopping) or self._stopping():  # The signal may reach the verifier first.
            return partial(job_queue.hand_back, job)
        if reason := self._outage(job, error):
            log.warning("Put %s off: %s", job, str(error).strip())
            if isinstance(error, OSError):  # It may be this host's alone, which must not put every job off.
                self.rests_until = time.monotonic() + settings.LEASE_SECONDS / 2
            return partial(job_queue.postpone, job, reason=reason)
        if job.attempts >= job_queue.MAX_ATTEMPTS:
            return partial(_fail, job, fault)
        log.warning("Will retry %s: %s", job, fault)  # The verifier's process died, or a file is damaged.
        return partial(job_queue.retry, job, log=fault)

    def _outage(self, job: Job, error: Exception) -> str | None:
        """A job that fills a disk with room on it would do so again, so that costs an attempt."""
        outage = outages.as_refusal(error)
        if outage and not (outage.code == "disk-full" and isinstance(error, OSError)):
            return _OUTAGES[outage.code]
        if not isinstance(error, OSError):
            return None
        if job.type not in job_queue.SIDE_TYPES:  # The cache belongs to the main thread.
            self._scratch.empty()
        return "A worker's disk is full." if outages.free_bytes() <= 0 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if attempt := self.side_attempt:  # Its next pause may be a minute away, so hand the job back for it.
            with suppress(job_queue.LeaseLost, Error):
                job_queue.hand_back(attempt.job)
        self._verifier.stop()
        self._scratch.close()


def _fail(job: Job, fault: str) -> None:
    if job.evaluation_id is not None:
        evaluations.record_failure(job, log=fault)
    elif job.truth_upload_id is not None:
        ground_truth_uploads.record_failure(job, log=fault)
    elif job.type == Job.Type.KIT:
        kits.record_failure(job, log=fault)
    else:
        job_queue.finish(job, log=fault)
    log.error("Failed %s: %s", job, fault)
