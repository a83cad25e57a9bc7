"""Process many images on threads, with only a few of them in memory at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from evaluation.contract import Context

T = TypeVar("T")
R = TypeVar("R")


def map_in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Call `work` for each item on threads, and yield the results in order.

    Unlike `Executor.map`, this starts only a few items ahead, so an error or Ctrl-C ends it at once.
    """
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[R]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@dataclass
class ImageProgress:
    """Counts the images that a scoring job has processed, and passes the count to its progress callback."""

    context: Context
    total: int = 0
    done: int = 0

    def advance(self, images: int) -> None:
        self.done += images
        self.context.progress(min(self.done, self.total), self.total)
