"""Retry requests to a site after errors that may be temporary."""

import time
from collections.abc import Callable
from typing import TypeVar

from challenge.cli.client.errors import ClientError

T = TypeVar("T")
MAX_SECONDS_WITHOUT_PROGRESS = 600


class Retrier:
    """A helper that retries requests with growing pauses, and gives up after too long without progress."""

    def __init__(self, notify: Callable[[str], None], seconds: float = MAX_SECONDS_WITHOUT_PROGRESS) -> None:
        self._notify = notify
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        """Record that a request made progress, so that the retry pause and time limit start again."""
        self._failing_since: float | None = None
        self._pause = 0.25

    def wait_after(self, error: ClientError) -> None:
        """Sleep before the next try, or raise the error if there has been no progress for too long."""
        is_first = self._failing_since is None
        self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - self._failing_since >= self._seconds:
            raise error
        if is_first:
            self._notify(f"{error.message} Trying again.")
        time.sleep(self._pause)
        self._pause = min(10, 2 * self._pause)

    def call(self, request: Callable[[], T]) -> T:
        """Make a request and return its result, repeating the request after temporary errors."""
        while True:
            try:
                result = request()
            except ClientError as error:
                if not error.is_temporary:
                    raise
                self.wait_after(error)
            else:
                self.reset()
                return result
