"""Claims a job, runs it, and decides what each kind of fault leads to."""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from django.db import close_old_connections

from challenge.domain import evaluations, jobs, protocols
from challenge.models import Job
from evaluation.contract import Unavailable
from workers.attempt import Attempt, OverLimit, Stopping
from workers.handlers import HANDLERS, Bench
from workers.scratch import Scratch
from workers.verifier_process import VerifierFault, VerifierProcess

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self, queues: Sequence[str], name: str, *, stopping: Callable[[], bool] = lambda: False
    ) -> None:
        self.queues, self.name, self._stopping = queues, name, stopping
        self.attempt: Attempt | None = None
        self._scratch, self._verifier = Scratch(), VerifierProcess()

    def run_next(self) -> bool:
        """False if there was nothing to claim."""
        job = jobs.claim(self.queues, worker=self.name)
        if job is None:
            return False
        self.attempt = Attempt(job, self._stopping)
        try:
            with suppress(jobs.LeaseLost):
                self._run(self.attempt)
        finally:
            self.attempt = None
        return True

    def _run(self, attempt: Attempt) -> None:
        job, started = attempt.job, time.monotonic()
        if job.attempts > jobs.MOST_ATTEMPTS:
            return _fail(job, f"{job.log}\nIts worker was lost {jobs.MOST_ATTEMPTS} times.".strip())
        try:
            with self._scratch.job_folder() as folder:
                HANDLERS[job.type](job, Bench(attempt, self._verifier, self._scratch, folder))
        except jobs.LeaseLost:
            log.info("Dropped %s: it was cancelled, or another worker has it.", job)
        except Stopping:
            jobs.postpone(job, reason="")
        except Unavailable as error:
            jobs.postpone(job, reason=str(error) or "The verifier is unavailable.")
        except (OverLimit, VerifierFault) as error:
            _fail(job, str(error))
        except Exception:  # The verifier's process died, or the storage or database hiccuped.
            self._retry(job, traceback.format_exc())
        else:
            log.info("Finished %s in %.2f s.", job, time.monotonic() - started)
        return None

    def _retry(self, job: Job, fault: str) -> None:
        close_old_connections()
        if self._stopping():  # The signal reached the verifier first.
            jobs.postpone(job, reason="")
        elif job.attempts >= jobs.MOST_ATTEMPTS:
            _fail(job, fault)
        else:
            log.warning("Will retry %s: %s", job, fault)
            jobs.retry(job, log=fault)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._verifier.stop()
        self._scratch.close()


def _fail(job: Job, fault: str) -> None:
    log.error("Failed %s: %s", job, fault)
    if job.evaluation_id is not None:
        evaluations.record_failure(job, log=fault)
    elif job.truth_upload_id is not None:
        protocols.record_failure(job, log=fault)
    else:
        jobs.finish(job, log=fault)
