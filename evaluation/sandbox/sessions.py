"""Run an image that is a server: start it once, wait for `GET /health`, and `POST /invoke` for each case."""

import os
import re
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from evaluation.sandbox.archives.reading import throttled
from evaluation.sandbox.description import Cause, Limits, Outcome, Supervise
from evaluation.sandbox.host import folders
from evaluation.sandbox.watchdog import Sandbox, Watchdog

_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([2-5]\d\d)")
_MAX_HEAD_BYTES = 64
_RETRY_SECONDS = 0.05
_HEALTH_SECONDS = 10  # A server that is still loading may accept a request and never answer it.
_BODY_SECONDS = 0.2


class _Ended(Exception):
    def __init__(self, cause: Cause, remark: str = "") -> None:
        self.cause, self.remark = cause, remark


class Session:
    """A server in a sandbox. The first call starts it, and so does the call after one that failed."""

    def __init__(
        self,
        start: Callable[[], AbstractContextManager[Sandbox]],
        input_folder: Path,
        limits: Limits,
        port: int,
        supervise: Supervise,
    ) -> None:
        self._start, self._input_folder = start, input_folder
        self._limits, self._port, self._supervise = limits, port, supervise
        self._stack = ExitStack()
        self._sandbox: Sandbox | None = None

    def invoke(self, inputs: Path, output_folder: Path) -> Outcome:
        """Run one case, with a copy of the folder `inputs` and an empty output folder.

        The time limit holds for the server's start, and again for the call. The outcome's seconds cover both.
        """
        for earlier in self._input_folder.iterdir():
            if earlier.is_dir() and not earlier.is_symlink():
                folders.remove(earlier)
            else:
                earlier.unlink()
        folders.copy_for_everyone(inputs, self._input_folder, throttled(self._supervise))
        is_new = self._sandbox is None
        sandbox = self._sandbox = self._sandbox or self._stack.enter_context(self._start())
        watchdog = Watchdog(sandbox, self._limits, self._supervise)
        try:
            if is_new:
                self._wait_until_healthy(sandbox, watchdog)
                watchdog.restart_clock()
            self._call(sandbox, watchdog)
        except _Ended as ended:
            outcome = watchdog.finish(ended.cause, output_folder, remark=ended.remark)
        else:
            outcome = watchdog.finish(Cause.SUCCEEDED, output_folder, stop=False)
        if outcome.cause != Cause.SUCCEEDED:
            self.close()
        return outcome

    def close(self) -> None:
        self._sandbox = None
        self._stack.close()

    def _wait_until_healthy(self, sandbox: Sandbox, watchdog: Watchdog) -> None:
        try:
            while self._request(sandbox, watchdog, "GET /health", _HEALTH_SECONDS) != 200:
                _pause(watchdog, _RETRY_SECONDS)
        except _Ended as ended:
            remark = f"The server on port {self._port} never answered GET /health with 200."
            raise _Ended(ended.cause, remark) from None

    def _call(self, sandbox: Sandbox, watchdog: Watchdog) -> None:
        os.fchmod(sandbox.output, 0o755)
        with suppress(folders.TooDeep):  # What stays is refused with the outputs.
            folders.empty(sandbox.output)
        status = self._request(sandbox, watchdog, "POST /invoke", float("inf"))
        if cause := watchdog.measure():
            raise _Ended(cause)
        if status is None:
            _pause(watchdog, _BODY_SECONDS)  # If the server is dying, its own end is the better cause.
            raise _Ended(Cause.FAILED, "The server gave no answer to POST /invoke.")
        if status != 201:
            raise _Ended(Cause.FAILED, f"The server answered POST /invoke with {status}, and not with 201.")

    def _request(self, sandbox: Sandbox, watchdog: Watchdog, request: str, seconds: float) -> int | None:
        """Send a request, and return the status of the answer, or None if there is no proper one."""
        connection = sandbox.connect(self._port)
        if connection is None:
            return None
        head, status, deadline = b"", None, time.monotonic() + seconds
        headers = f"Host: localhost:{self._port}\r\nContent-Length: 0\r\nConnection: close"
        with connection, suppress(ConnectionError):
            connection.setblocking(False)
            connection.send(f"{request} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            while time.monotonic() < deadline:
                _check(watchdog, connection)
                with suppress(BlockingIOError):
                    if not (data := connection.recv(1 << 16)):
                        break
                    head = (head + data)[:_MAX_HEAD_BYTES]
                if status is None and (match := _STATUS_LINE.match(head)):
                    # The rest is read only so that the server does not log a broken connection.
                    status, deadline = int(match[1]), time.monotonic() + _BODY_SECONDS
        return status


def _check(watchdog: Watchdog, connection: socket.socket | None = None) -> None:
    cause = watchdog.watch(connection)
    if cause == Cause.SUCCEEDED:
        raise _Ended(Cause.FAILED, "The server exited, but it has to keep running.")
    if cause is not None:
        raise _Ended(cause)


def _pause(watchdog: Watchdog, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        _check(watchdog)
