"""The worker's side of the process that runs verifiers. It is kept warm, so that models load once.

The two exchange lines of JSON over a socket pair. Memory is watched from here: a limit on address
space crashes torch.
"""

import base64
import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

from evaluation.contract import BadTruth, Cache, Problem, Unavailable
from evaluation.runtime.environment import verifier_environment
from workers.attempt import Attempt

_WATCH_SECONDS = 0.05


class VerifierFault(Exception):
    """The verifier raised. The same files would make it raise again."""


class VerifierDied(Exception):
    pass


class VerifierProcess:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._measure_at = 0.0

    def ask(self, request: dict[str, Any], attempt: Attempt, cache: Cache) -> Any:
        """After any fault the process is ended, so that nothing it left can touch the next score."""
        if self._process is None or self._process.poll() is not None:
            self._start()
        try:
            self._send(request)
            return self._await_answer(attempt, cache)
        except (Unavailable, BadTruth):
            raise
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if self._process is not None:
            for process in self._family():
                with suppress(psutil.Error):
                    process.kill()
            self._process.wait()
            self._socket.close()
            self._process = None

    def _start(self) -> None:
        self.stop()
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(60)
        self._received = bytearray()
        with theirs:
            # -P: a module in the current folder must not stand in for one of ours.
            command = [
                sys.executable,
                "-P",
                "-m",
                "workers.verifier_main",
                str(theirs.fileno()),
                str(os.getpid()),
            ]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], env=verifier_environment()
            )

    def _await_answer(self, attempt: Attempt, cache: Cache) -> Any:
        while True:
            match self._receive(attempt):
                case {"answer": answer}:
                    return answer
                case {"unavailable": reason}:
                    raise Unavailable(reason)
                case {"fault": trace, "passing": True}:
                    raise OSError(trace)
                case {"refused": problems}:
                    raise BadTruth(*map(Problem.model_validate, problems))
                case {"fault": trace}:
                    raise VerifierFault(trace)
                case {"progress": share}:
                    attempt.progress = share
                case {"cache": key, "value": offered}:
                    value = (
                        cache.get(key)
                        if offered is None
                        else cache.put_if_absent(key, base64.b64decode(offered))
                    )
                    self._send({"value": None if value is None else base64.b64encode(value).decode()})

    def _send(self, message: dict[str, Any]) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _receive(self, attempt: Attempt) -> Any:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            attempt.supervise(self._resident_bytes_if_due())
            if select.select([self._socket], [], [], _WATCH_SECONDS)[0]:
                if not (data := self._socket.recv(1 << 20)):
                    assert self._process is not None
                    raise VerifierDied(f"The verifier's process ended with status {self._process.wait(10)}.")
                self._received += data
        line = self._received[:end]
        del self._received[: end + 1]
        return json.loads(line)

    def _family(self) -> list[psutil.Process]:
        if self._process is not None and self._process.poll() is None:
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                return [process, *process.children(recursive=True)]
        return []

    def _resident_bytes_if_due(self) -> int:
        """Return 0 if memory was measured a moment ago: finding the children reads every process's entry."""
        if time.monotonic() < self._measure_at:
            return 0
        self._measure_at = time.monotonic() + _WATCH_SECONDS
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total
