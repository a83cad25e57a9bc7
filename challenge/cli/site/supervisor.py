"""Keep a site's child processes running, and restart any that dies, until a signal says to stop."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from challenge.infrastructure.child_processes import die_with_parent

_SHUTDOWN_SECONDS = 8

log = logging.getLogger(__name__)


@dataclass
class SupervisedProcess:
    """A Python module that runs as a child process, and is restarted if it ends."""

    name: str
    module: list[str]  # The module's name, followed by its arguments.
    descriptors: tuple[int, ...] = ()
    once: bool = False  # Whether the process may finish successfully without being restarted.
    stderr: BinaryIO | None = None  # Where its log lines go, if not to this process's standard error.
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _started_at: float = field(default=0, init=False)
    _due_at: float = field(default=0, init=False)
    _pause: float = field(default=0, init=False)

    def keep_running(self) -> None:
        """Start the process if it is due to start, or schedule a restart if it has ended."""
        now = time.monotonic()
        if self.process is None:
            if now >= self._due_at:
                self._started_at = now
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", *self.module],
                    stdin=subprocess.DEVNULL,
                    stderr=self.stderr,
                    pass_fds=self.descriptors,
                    preexec_fn=partial(die_with_parent, os.getpid(), signal.SIGTERM),
                )
        elif (status := self.process.poll()) is not None and not (self.once and status == 0):
            # A process that keeps dying is restarted less and less often.
            if now - self._started_at > 60 or not self._pause:
                self._pause = 0.5
            else:
                self._pause = min(30, 2 * self._pause)
            self.process = None
            self._due_at = now + self._pause
            log.warning("The %s process ended with status %s. Restarting it.", self.name, status)


def supervise(children: Sequence[SupervisedProcess]) -> None:
    """Keep the child processes running until SIGINT, SIGTERM or SIGHUP arrives, and then stop them all."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # Respect nohup.
            signal.signal(number, lambda received, _frame: signals.append(received))
    try:
        while not signals:
            for child in children:
                child.keep_running()
            time.sleep(0.1)
    finally:
        _stop([child.process for child in children if child.process is not None])


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
