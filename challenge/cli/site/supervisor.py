"""Keeps a few Python processes running, in this process's group, until it is told to stop."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from challenge.infrastructure.child_processes import die_with_parent

_PATIENCE_SECONDS = 8

log = logging.getLogger(__name__)


@dataclass
class Child:
    name: str
    module: list[str]  # With its arguments.
    descriptors: tuple[int, ...] = ()
    once: bool = False  # It may finish.
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _started_at: float = field(default=0, init=False)
    _due_at: float = field(default=0, init=False)
    _pause: float = field(default=0, init=False)

    def tend(self) -> None:
        now = time.monotonic()
        if self.process is None:
            if now >= self._due_at:
                self._started_at = now
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", *self.module],
                    stdin=subprocess.DEVNULL,
                    pass_fds=self.descriptors,
                    preexec_fn=partial(die_with_parent, os.getpid(), signal.SIGTERM),
                )
        elif (status := self.process.poll()) is not None and not (self.once and status == 0):
            # One that keeps dying is started less and less often.
            self._pause = 0.5 if now - self._started_at > 60 else min(30, 2 * self._pause or 0.5)
            self.process, self._due_at = None, now + self._pause
            log.warning("The %s process ended with status %s. Restarting it.", self.name, status)


def supervise(children: Sequence[Child]) -> None:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # Respect nohup.
            signal.signal(number, lambda received, _frame: signals.append(received))
    try:
        while not signals:
            for child in children:
                child.tend()
            time.sleep(0.1)
    finally:
        _stop([child.process for child in children if child.process is not None])


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
