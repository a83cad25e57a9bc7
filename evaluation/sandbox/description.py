"""What to run in a sandbox, and what came of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pydantic import Field

from evaluation.contract.records import Record

KB = 10**3
MB = 10**6

# Called several times a second during long work. If it raises, the work ends and the exception propagates.
Supervise = Callable[[], object]


class Limits(Record):
    """The most that one run may use. A run that passes a limit is ended, with that limit as its cause."""

    seconds: int = Field(
        600, ge=1, le=7 * 24 * 3600, title="Time (s)", description="How long one run may take, in seconds."
    )
    memory_mb: int = Field(
        16_000,
        ge=16,
        le=10**7,
        title="Memory (MB)",
        description="The memory of all its processes, together with the files that they write.",
    )
    processes: int = Field(
        4096, ge=1, le=10**5, title="Processes", description="How many processes and threads may run at once."
    )
    tmp_mb: int = Field(
        8_000,
        ge=1,
        le=10**7,
        title="Temporary files (MB)",
        description="The size of /tmp. As much again may be written elsewhere in the image.",
    )
    shm_mb: int = Field(
        4_000,
        ge=1,
        le=10**7,
        title="Shared memory (MB)",
        description="The size of /dev/shm, which PyTorch's data loaders use.",
    )
    output_mb: int = Field(
        4_000, ge=1, le=50_000, title="Output (MB)", description="The size of all output files of one run."
    )
    output_files: int = Field(
        10_000,
        ge=1,
        le=200_000,
        title="Output files",
        description="How many files and folders one run may leave as its output.",
    )
    log_kb: int = Field(
        2_000, ge=1, le=100_000, title="Log (kB)", description="How much text one run may print."
    )


@dataclass(frozen=True, kw_only=True)
class Image:
    """An image that is ready to run, as `Engine.image` gives it."""

    location: str  # For bubblewrap, the folder of its files. For Docker and Podman, its name.
    entrypoint: Sequence[str] = ()
    arguments: Sequence[str] = ()  # The image's CMD.
    environment: Mapping[str, str] = field(default_factory=dict)
    working_directory: str = "/"
    user: str = ""  # As in a Dockerfile's USER.
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def command(self) -> list[str]:
        return [*self.entrypoint, *self.arguments]


@dataclass(frozen=True)
class Mount:
    """A folder of the host that the sandbox sees at the absolute path `target`. It is never changed."""

    source: Path
    target: str
    writable: bool = False  # If so, the changes go to a throwaway layer.
    is_installed: bool = False  # Installed software is readable, and too large to examine before each run.


@dataclass(frozen=True)
class Description:
    """Everything that an engine needs for one run."""

    image: Image
    mounts: Sequence[Mount]
    output_target: str  # An empty folder in the sandbox, such as /output.
    output_folder: Path  # It is created, and gets the regular files in `output_target` if the run succeeds.
    limits: Limits
    command: Sequence[str] | None = None  # It replaces both the image's ENTRYPOINT and its CMD.
    environment: Mapping[str, str] = field(default_factory=dict)  # Added to the image's.
    working_directory: str | None = None
    gpu: bool = False


class Cause(StrEnum):
    """Why a run ended. These codes are stored."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    NOT_STARTED = "not-started"
    TIME = "time"
    MEMORY = "memory"
    PROCESSES = "processes"
    TMP = "tmp"
    SHM = "shm"
    DISK = "disk"
    OUTPUT_BYTES = "output-bytes"
    OUTPUT_FILES = "output-files"
    BAD_OUTPUT = "bad-output"
    LOG = "log"

    @property
    def sentence(self) -> str:
        """Say what happened, in fixed words that hold nothing from the run."""
        return _SENTENCES[self]


_SENTENCES = {
    Cause.SUCCEEDED: "The run succeeded.",
    Cause.FAILED: "The program ended with an error.",
    Cause.NOT_STARTED: "The command could not be started. Check that it is in the image, and is executable.",
    Cause.TIME: "The run took longer than the time limit.",
    Cause.MEMORY: "The run used more memory than the limit.",
    Cause.PROCESSES: "The run had more processes and threads than the limit.",
    Cause.TMP: "The run wrote more to /tmp than the limit.",
    Cause.SHM: "The run wrote more to /dev/shm than the limit on shared memory.",
    Cause.DISK: "The run wrote more outside /tmp and its output folder than the limit on temporary files.",
    Cause.OUTPUT_BYTES: "The output is larger than the limit.",
    Cause.OUTPUT_FILES: "The output has more files and folders than the limit.",
    Cause.BAD_OUTPUT: "The output holds a link, a pipe or an unusable name. Write only ordinary files.",
    Cause.LOG: "The run printed more text than the limit.",
}


@dataclass(frozen=True)
class Outcome:
    """How a run ended. All of it is under the control of the code that ran."""

    cause: Cause
    exit_status: int | None  # None if the program did not exit by itself.
    seconds: float
    peak_memory_bytes: int
    log: str  # Standard output and standard error together, as valid text without NUL.
