"""Check that this host can run teams' algorithms and organizers' scoring programs in a sandbox."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from challenge.domain.common import programs
from challenge.domain.jobs import job_queue
from challenge.domain.operations.doctor import workers
from challenge.domain.operations.doctor.findings import Diagnosis, failed, ok, warning
from challenge.infrastructure.queues import ALGORITHMS_GPU, CPU
from evaluation.contract import Unavailable
from evaluation.sandbox import engines, python_environment


def sandbox() -> Iterator[Diagnosis]:
    """Try the sandbox. A fault fails the check only if this host has to run a phase's code."""
    needed, runs_programs = _needed_queues(), _runs_programs()
    # The real cache is left alone, since the doctor may run as another user than the worker.
    parent = settings.IMAGE_CACHE if settings.IMAGE_CACHE.is_dir() else settings.IMAGE_CACHE.parent
    try:
        with tempfile.TemporaryDirectory(prefix="doctor-", dir=parent) as folder:
            engine = engines.find(Path(folder), 0)
            yield ok(engine.check(gpu=ALGORITHMS_GPU.name in needed))
            if runs_programs:
                yield _python_for_scripts(engine.settings.user)
    except (Unavailable, OSError) as error:
        if needed or runs_programs:
            yield failed(str(error))
        else:
            yield ok(f"No phase needs this host to run algorithms. {error}")


def _runs_programs() -> bool:
    """Return whether a phase has a scoring program that a worker on this host could be asked to run."""
    phases = workers.phases_in_use().select_related("task")
    scores_here = workers.on_this_host().filter(queue=CPU.name).exists()
    return scores_here and any(map(programs.is_scored_by_program, phases))


def _python_for_scripts(sandbox_user: int | None) -> Diagnosis:
    try:
        python = python_environment.find_python(sandbox_user)
    except Unavailable as error:
        return warning(f"{error} Until then, only scoring programs that come with an image can run.")
    return ok(f"Scoring scripts get {python.interpreter}, which has all the packages that they count on.")


def _needed_queues() -> set[str]:
    """Return the queues of algorithms that a phase needs, and that a worker on this host serves."""
    of_phases = workers.phases_in_use().values_list("protocol__algorithm", flat=True)
    needed = {job_queue.queue_for_algorithm(algorithm) for algorithm in of_phases if algorithm is not None}
    return needed & set(workers.on_this_host().values_list("queue", flat=True))
