"""Start a program under a keeper (see `keeper.py`), read its log, and learn when it has ended."""

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from evaluation.contract import Unavailable
from evaluation.sandbox.description import Supervise
from evaluation.sandbox.host import keeper

_START_SECONDS = 60


class KeptProcess:
    """A program that cannot outlive the worker. It gets none of the worker's variables or descriptors.

    If the worker dies, the keeper also removes the folder `scratch`.
    """

    def __init__(self, job: keeper.Job, scratch: Path, max_log_bytes: int) -> None:
        self.pid: int | None = None  # With bubblewrap, this is the sandbox's first process.
        self.has_ended = False
        self.exit_status: int | None = None  # It stays None if bubblewrap could not start the command.
        self.was_killed = False  # bubblewrap itself was killed, which nothing in the sandbox can do.
        self.is_log_cut = False
        self._log, self._max_log_bytes = bytearray(), max_log_bytes
        self._sockets: list[int] = []
        (scratch / "job.json").write_text(json.dumps(job))
        self._channel, keepers_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with keepers_end:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", keeper.__file__, scratch],
                env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                cwd="/",
                stdin=keepers_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        assert self._keeper.stdout is not None
        self._log_pipe = self._keeper.stdout
        os.set_blocking(self._log_pipe.fileno(), False)

    def wait_until_ready(self, supervise: Supervise) -> int:
        """Wait for the program's process, and return its id. Raise Unavailable if it cannot be started."""
        deadline = time.monotonic() + _START_SECONDS
        while self.pid is None:
            supervise()
            try:
                self.wait(0.1)
            except OSError as error:
                raise self._cannot_start(str(error)) from error
            if self.pid is None and (self.has_ended or time.monotonic() > deadline):
                raise self._cannot_start("It gave no reason")
        return self.pid

    def release(self) -> None:
        """Let bubblewrap start the command."""
        self._channel.send(b"go")

    def socket_inside(self) -> socket.socket:
        """Make a TCP socket in the network of a bubblewrap sandbox."""
        self._channel.send(b"socket")
        while not self._sockets:
            self.wait(0.1)
        return socket.socket(fileno=self._sockets.pop())

    def wait(self, seconds: float, also: socket.socket | None = None) -> None:
        """Wait until the program prints or ends, or `also` can be read, but no longer than `seconds`."""
        poller = select.poll()
        for source in (self._channel, self._log_pipe, also):
            if source is not None:
                poller.register(source, select.POLLIN)
        if self._channel.fileno() in dict(poller.poll(seconds * 1000)):
            self._receive()
        self._read_log()

    def take_log(self) -> str:
        """Return what was printed since the last call."""
        self._read_log()
        text = self._log.decode(errors="replace").replace("\0", "\ufffd")
        self._log.clear()
        return text

    def stop(self) -> None:
        """Kill the program with all that it started, and wait until they are gone."""
        with suppress(OSError):
            self._channel.send(b"stop")
        self._keeper.wait()
        self._read_log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._channel, self._log_pipe:
            self.stop()

    def _receive(self) -> None:
        data, descriptors, _, _ = socket.recv_fds(self._channel, 4096, 1)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            self._sockets.append(descriptor)
        if not data:
            raise OSError("The process that watches the sandbox has ended.")
        message = json.loads(data)
        if "error" in message:
            raise OSError(message["error"])
        self.pid = message.get("ready", self.pid)
        if "exited" in message or "killed" in message:
            self.has_ended, self.was_killed = True, "killed" in message
            self.exit_status = message.get("exited")

    def _read_log(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._log_pipe.fileno(), 1 << 20)  # No pipe holds more.
            room = self._max_log_bytes - len(self._log)
            self._log += data[:room]
            self.is_log_cut |= len(data) > room

    def _cannot_start(self, otherwise: str) -> Unavailable:
        reason = self.take_log().strip().rpartition("\n")[2][:300] or otherwise
        return Unavailable(
            f"This host cannot start a sandbox ({reason.rstrip('.')}). "
            "See what a host must allow, in docs/admins/algorithms.md."
        )
