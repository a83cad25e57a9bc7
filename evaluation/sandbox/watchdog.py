"""Watch a started sandbox, whatever its engine, and turn its end into an outcome."""

import socket
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from evaluation.sandbox.archives.reading import throttled
from evaluation.sandbox.description import MB, Cause, Limits, Outcome, Supervise
from evaluation.sandbox.host.kept import KeptProcess
from evaluation.sandbox.outputs import OutputRefused, copy_outputs

# The kernel's own caps lie this far above the limits. So the watchdog sees a limit passed and can name it,
# where the program would only have crashed on a call that failed.
SPARE_PROCESSES = 512
SPARE_BYTES = 64 * 1024
_INTERVAL_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a sandbox uses at one moment."""

    memory_bytes: int = 0
    processes: int = 0
    tmp_bytes: int = 0
    shm_bytes: int = 0
    layer_bytes: int = 0
    output_bytes: int = 0
    output_files: int = 0
    enforced: Cause | None = None  # A limit that the kernel has enforced already.

    def passed_limit(self, limits: Limits) -> Cause | None:
        passed = {
            Cause.TMP: self.tmp_bytes > limits.tmp_mb * MB,
            Cause.SHM: self.shm_bytes > limits.shm_mb * MB,
            Cause.DISK: self.layer_bytes > limits.tmp_mb * MB,
            Cause.OUTPUT_FILES: self.output_files > limits.output_files,
            Cause.OUTPUT_BYTES: self.output_bytes > limits.output_mb * MB,
            Cause.PROCESSES: self.processes > limits.processes,
            Cause.MEMORY: self.memory_bytes > limits.memory_mb * MB,
        }
        return self.enforced or next((cause for cause, is_passed in passed.items() if is_passed), None)


class Sandbox(ABC):
    """A sandbox whose command has been started."""

    process: KeptProcess
    output: int  # A descriptor of its output folder, which stays readable after the end.

    @abstractmethod
    def usage(self) -> Usage:
        """Measure what it uses. This is called once more after the command has ended."""

    @abstractmethod
    def exit_status(self) -> int | None:
        """Return the command's status, or None if it never started. Raise OSError for a host fault."""

    @abstractmethod
    def connect(self, port: int) -> socket.socket | None:
        """Connect to a port of the sandbox's own loopback. Return None if nothing listens there."""


class Watchdog:
    """Holds a sandbox to its limits, for one run or one call of a server."""

    def __init__(self, sandbox: Sandbox, limits: Limits, supervise: Supervise) -> None:
        self._sandbox, self._limits, self._supervise = sandbox, limits, throttled(supervise)
        self._supervise_now = supervise
        self._started = time.monotonic()
        self._deadline = self._started + limits.seconds
        self._next_measurement = 0.0
        self._peak_memory_bytes = 0

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._limits.seconds

    def watch(self, also: socket.socket | None = None) -> Cause | None:
        """Wait a moment, or until `also` can be read. Return a cause if the run is over."""
        self._supervise()
        process = self._sandbox.process
        process.wait(_INTERVAL_SECONDS, also)
        is_due = process.has_ended or time.monotonic() >= self._next_measurement
        if is_due and (cause := self.measure()):
            return cause
        if process.is_log_cut:
            return Cause.LOG
        if process.has_ended:
            status = self._sandbox.exit_status()
            return Cause.NOT_STARTED if status is None else Cause.FAILED if status else Cause.SUCCEEDED
        return Cause.TIME if time.monotonic() > self._deadline else None

    def measure(self) -> Cause | None:
        """Return the limit that the sandbox has passed, if any."""
        started = time.thread_time()
        usage = self._sandbox.usage()
        # With many processes a measurement takes long. It is then made less often.
        pause = min(0.5, max(_INTERVAL_SECONDS, 10 * (time.thread_time() - started)))
        self._next_measurement = time.monotonic() + pause
        self._peak_memory_bytes = max(self._peak_memory_bytes, usage.memory_bytes)
        return usage.passed_limit(self._limits)

    def finish(self, cause: Cause, output_folder: Path, *, remark: str = "", stop: bool = True) -> Outcome:
        """End the run, and copy its outputs if it succeeded. `remark` is added to the log."""
        if cause != Cause.SUCCEEDED:
            # The signal that stops a worker may have reached the command too, which is not its failure.
            self._supervise_now()
        process = self._sandbox.process
        seconds = time.monotonic() - self._started
        exit_status = process.exit_status if cause != Cause.NOT_STARTED else None
        if stop:
            process.stop()
        log = process.take_log()
        output_folder.mkdir(parents=True, exist_ok=True)
        if cause == Cause.SUCCEEDED and process.is_log_cut:
            cause = Cause.LOG
        if cause == Cause.SUCCEEDED:
            try:
                copy_outputs(self._sandbox.output, output_folder, self._limits, self._supervise)
            except OutputRefused as refusal:
                cause, remark = refusal.cause, refusal.detail
        if remark:
            log = f"{log.rstrip()}\n{remark}\n".lstrip("\n")
        return Outcome(cause, exit_status, seconds, self._peak_memory_bytes, log)
