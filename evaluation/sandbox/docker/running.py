"""Measure a running container: its folders on the host from outside, and the rest by asking its engine."""

import os
import re
import socket
import stat
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from evaluation.sandbox.description import Cause, Description, Supervise
from evaluation.sandbox.docker.client import BUSYBOX, Client
from evaluation.sandbox.host import folders
from evaluation.sandbox.host.kept import KeptProcess
from evaluation.sandbox.watchdog import Sandbox, Usage

_ASK_SECONDS = 1
_PROBE = (
    f"{BUSYBOX} stat -f -c '%n %b %f %S' /tmp /dev/shm; "
    f"{BUSYBOX} grep -E '^(anon|shmem) ' /sys/fs/cgroup/memory.stat; "
    f"echo pids $({BUSYBOX} cat /sys/fs/cgroup/pids.current)"
)
_PROBE_PROCESSES = 3  # The probe's own two, and the container's init.
# What the runtimes runc and crun say of a command that is missing or cannot be run.
_BAD_COMMAND = re.compile(r"executable file|exec: |exec format error|chdir")


class _State(BaseModel):
    Running: bool
    OOMKilled: bool
    ExitCode: int
    Error: str = ""


class _Container(BaseModel):
    State: _State
    SizeRw: int = 0


class ContainerSandbox(Sandbox):
    """A container that `process` runs. What is opened for it stays open until `stack` is closed."""

    def __init__(
        self,
        process: KeptProcess,
        client: Client,
        name: str,
        description: Description,
        output: int,
        copied_bytes: int,
        supervise: Supervise,
        stack: ExitStack,
    ) -> None:
        self.process, self.output = process, output
        self._client, self._name, self._description = client, name, description
        self._copied_bytes, self._supervise = copied_bytes, supervise
        self._asked, self._next_question = Usage(), time.monotonic() + _ASK_SECONDS
        self._container: _Container | None = None
        self._relay = stack.enter_context(ExitStack())

    def usage(self) -> Usage:
        try:
            if self.process.has_ended or time.monotonic() >= self._next_question:
                self._asked = self._ask_engine()
                self._next_question = time.monotonic() + _ASK_SECONDS
            os.fchmod(self.output, 0o755)
            entries = islice(folders.walk(self.output), self._description.limits.output_files + 1)
            sizes = [found.status.st_size if stat.S_ISREG(found.status.st_mode) else 0 for found in entries]
        except folders.TooDeep:
            return Usage(enforced=Cause.BAD_OUTPUT)
        return replace(self._asked, output_bytes=sum(sizes), output_files=len(sizes))

    def exit_status(self) -> int | None:
        # The client's own status cannot tell a fault of the engine from a program that exits with 125.
        state = self._container and self._container.State
        if state and _BAD_COMMAND.search(state.Error):
            return None
        if not state or state.Running or state.Error or state.ExitCode != self.process.exit_status:
            # The log is not quoted, since it may hold hidden data.
            reason = state.Error[:300] if state and state.Error else f"exit status {self.process.exit_status}"
            raise OSError(f"{self._client.settings.engine} could not run the container ({reason}).")
        return state.ExitCode

    def connect(self, port: int) -> socket.socket | None:
        self._relay.close()
        ours, theirs = socket.socketpair()
        with theirs:
            relay = subprocess.Popen(
                [self._client.program, "exec", "-i", self._name, BUSYBOX, "nc", "127.0.0.1", str(port)],
                env=self._client.environment,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
            )
        self._relay.enter_context(relay)
        self._relay.callback(relay.kill)
        return ours

    def _ask_engine(self) -> Usage:
        answer = self._client.call(["container", "inspect", "--size", self._name], self._supervise)
        try:
            [self._container] = TypeAdapter(list[_Container]).validate_json(answer.stdout)
        except (ValidationError, ValueError):
            self._container = None  # It has not been created yet, or never will be.
            return Usage()
        numbers = self._probe() if self._container.State.Running else {}

        def used_bytes(folder: str) -> int:
            blocks, free, block_bytes, *_ = [*numbers.get(folder, []), 0, 0, 0]
            return (blocks - free) * block_bytes

        grown_bytes = writable_bytes(self._description, self._supervise) - self._copied_bytes
        return Usage(
            memory_bytes=sum(numbers.get("anon", []) + numbers.get("shmem", [])),
            processes=sum(numbers.get("pids", [])) - _PROBE_PROCESSES,
            tmp_bytes=used_bytes("/tmp"),
            shm_bytes=used_bytes("/dev/shm"),
            layer_bytes=self._container.SizeRw + grown_bytes,
            enforced=Cause.MEMORY if self._container.State.OOMKilled else None,
        )

    def _probe(self) -> dict[str, list[int]]:
        # A container can keep the probe from answering. The engine's own caps hold all the same.
        with suppress(TimeoutError):
            answer = self._client.call(["exec", self._name, BUSYBOX, "sh", "-c", _PROBE], self._supervise, 5)
            lines = re.findall(r"^(\S+)((?: \d{1,18})+)$", answer.stdout[:1000], re.M | re.ASCII)
            return {name: [int(number) for number in numbers.split()] for name, numbers in lines}
        return {}


def writable_bytes(description: Description, supervise: Supervise) -> int:
    """Add up the disk that the copies of the writable mounts take."""
    copies: list[Path] = [mount.source for mount in description.mounts if mount.writable]
    for copy in copies:
        copy.chmod(0o755)  # The container may have taken our access away.
    return sum(folders.disk_bytes(copy, supervise) for copy in copies)
