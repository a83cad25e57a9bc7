"""Start the process that runs the scoring code (verifiers), and talk to it from the worker.

The process stays alive between jobs, so that models load only once. The two sides exchange lines of JSON over
a socket pair. The worker measures the process's memory, because a limit on address space would crash torch.
"""

import base64
import json
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

import psutil
from pydantic import JsonValue

from evaluation.contract import BadTruth, Cache, Problem, Unavailable
from evaluation.runtime.environment import verifier_environment
from workers.attempt import Attempt

_WATCH_SECONDS = 0.05
# Finding a process's children means reading the entry of every process on the host, so it is done less often.
_FIND_CHILDREN_SECONDS = 0.5


class VerifierError(Exception):
    """The scoring code raised an exception.

    The job is not retried, since the same files would raise it again.
    """


class VerifierDied(Exception):
    """The scoring process ended without answering, for instance because it was killed."""


class VerifierProcess:
    """The child process that runs the scoring code for one worker. It is started when it is first needed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._measure_at = self._find_children_at = 0.0
        self._measured: list[psutil.Process] = []

    def ask(self, request: Mapping[str, object], attempt: Attempt, cache: Cache) -> JsonValue:
        """Send a request to the scoring process, and wait for the answer.

        After an unexpected error the process is ended, so that its state cannot affect the next score.
        """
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
        """Kill the scoring process and all its children, if it is running."""
        if self._process is not None:
            for process in self._process_tree():
                with suppress(psutil.Error):
                    process.kill()
            self._process.wait()
            self._socket.close()
            self._process = None

    def _start(self) -> None:
        self.stop()
        self._socket, child_socket = socket.socketpair()
        self._socket.settimeout(60)
        self._received = bytearray()
        self._find_children_at = 0.0
        with child_socket:
            # With -P, a module in the current folder cannot shadow one of ours.
            command = [
                sys.executable,
                "-P",
                "-m",
                "workers.verifier_main",
                str(child_socket.fileno()),
                str(os.getpid()),
            ]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[child_socket.fileno()],
                env=verifier_environment(),
            )

    def _await_answer(self, attempt: Attempt, cache: Cache) -> JsonValue:
        while True:
            match self._receive(attempt):
                case {"answer": answer}:
                    return answer
                case {"unavailable": reason}:
                    raise Unavailable(reason)
                case {"fault": trace, "passing": True}:
                    raise OSError(trace)
                case {"refused": list(problems)}:
                    raise BadTruth(*map(Problem.model_validate, problems))
                case {"fault": trace}:
                    raise VerifierError(trace)
                case {"progress": float(share)}:
                    attempt.progress = share
                case {"cache": str(key), "value": None}:
                    self._send_cached_value(cache.get(key))
                case {"cache": str(key), "value": str(offered)}:
                    self._send_cached_value(cache.put_if_absent(key, base64.b64decode(offered)))
                case _:
                    raise VerifierError("The scoring process sent a message that the worker cannot read.")

    def _send_cached_value(self, value: bytes | None) -> None:
        self._send({"value": None if value is None else base64.b64encode(value).decode()})

    def _send(self, message: Mapping[str, object]) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _receive(self, attempt: Attempt) -> JsonValue:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            attempt.supervise(self._resident_bytes_if_due())
            if select.select([self._socket], [], [], _WATCH_SECONDS)[0]:
                if not (data := self._socket.recv(1 << 20)):
                    assert self._process is not None
                    raise VerifierDied(
                        f"The scoring process ended unexpectedly with status {self._process.wait(10)}."
                    )
                self._received += data
        line = self._received[:end]
        del self._received[: end + 1]
        message: JsonValue = json.loads(line)
        return message

    def _process_tree(self) -> list[psutil.Process]:
        if self._process is not None and self._process.poll() is None:
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                return [process, *process.children(recursive=True)]
        return []

    def _resident_bytes_if_due(self) -> int:
        """Return the memory that the scoring process and its children use, or 0 if it was measured only a
        moment ago.
        """
        now = time.monotonic()
        if now < self._measure_at:
            return 0
        self._measure_at = now + _WATCH_SECONDS
        if now >= self._find_children_at:
            self._find_children_at = now + _FIND_CHILDREN_SECONDS
            self._measured = self._process_tree()
        total = 0
        for process in self._measured:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total
