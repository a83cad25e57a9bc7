"""The job queues. Each worker serves some of them. This module needs no Django."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Queue:
    """A queue, with the default limits for the scoring code of one of its jobs."""

    name: str
    time_limit_seconds: int
    memory_limit_mb: int
    # Such a queue's jobs run participants' code in the sandbox, and never get ground truth. The phase sets
    # the limits of that code, and the queue's time limit is added for fetching and unpacking the image.
    runs_algorithms: bool = False


CPU = Queue("cpu", 3_600, 8_000)
GPU = Queue("gpu", 6 * 3_600, 48_000)
ALGORITHMS = Queue("algorithms", 3_600, 8_000, runs_algorithms=True)
ALGORITHMS_GPU = Queue("algorithms-gpu", 3_600, 8_000, runs_algorithms=True)
ALL = (CPU, GPU, ALGORITHMS, ALGORITHMS_GPU)
NAMES = tuple(queue.name for queue in ALL)
