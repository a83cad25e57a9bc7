"""Check that this host can run teams' algorithms in a sandbox."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from challenge.domain.jobs import job_queue
from challenge.domain.operations.doctor import workers
from challenge.domain.operations.doctor.findings import Diagnosis, failed, ok
from challenge.infrastructure.queues import ALGORITHMS_GPU
from evaluation.contract import Unavailable
from evaluation.sandbox import engines


def sandbox() -> Iterator[Diagnosis]:
    """Try the sandbox. A fault fails the check only if this host has to run a phase's algorithms."""
    needed = _needed_queues()
    # The real cache is left alone, since the doctor may run as another user than the worker.
    parent = settings.IMAGE_CACHE if settings.IMAGE_CACHE.is_dir() else settings.IMAGE_CACHE.parent
    try:
        with tempfile.TemporaryDirectory(prefix="doctor-", dir=parent) as folder:
            engine = engines.find(Path(folder), 0)
            yield ok(engine.check(gpu=ALGORITHMS_GPU.name in needed))
    except (Unavailable, OSError) as error:
        yield failed(str(error)) if needed else ok(f"No phase needs this host to run algorithms. {error}")


def _needed_queues() -> set[str]:
    """Return the queues of algorithms that a phase needs, and that a worker on this host serves."""
    of_phases = workers.phases_in_use().values_list("protocol__algorithm", flat=True)
    needed = {job_queue.queue_for_algorithm(algorithm) for algorithm in of_phases if algorithm is not None}
    return needed & set(workers.on_this_host().values_list("queue", flat=True))
