"""Copy what a sandbox wrote to a folder of ours. Only regular files with plain names get out."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from evaluation import intake
from evaluation.intake.errors import printable
from evaluation.sandbox.description import MB, Cause, Limits, Supervise
from evaluation.sandbox.host import folders

_INTAKE_LIMITS = intake.Limits()
_CHUNK_BYTES = 1 << 20


class OutputRefused(Exception):
    """Raised when a run's output passes a limit, or holds something other than files and folders."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(cause.sentence)
        self.cause, self.detail = cause, detail  # The detail quotes the run, so it belongs in the log.


def copy_outputs(source: int, target: Path, limits: Limits, supervise: Supervise) -> None:
    """Copy the files under an open folder. Raise OutputRefused, and leave none of them, if any is refused."""
    os.fchmod(source, 0o755)
    for _ in checked_files(source, limits):
        supervise()
    written: list[Path] = []
    try:
        # They are checked again, because a server in the sandbox may still be changing them.
        for found in checked_files(source, limits):
            supervise()
            path = target / found.path
            path.parent.mkdir(parents=True, exist_ok=True)
            written.append(path)
            _copy(found, path, supervise)
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        raise


def checked_files(source: int, limits: Limits) -> Iterator[folders.Found]:
    """Yield the regular files under an open folder. Raise OutputRefused at the first that is not allowed."""
    total_bytes = 0
    try:
        for count, found in enumerate(folders.walk(source), start=1):
            if count > limits.output_files:
                raise OutputRefused(Cause.OUTPUT_FILES)
            if stat.S_ISDIR(found.status.st_mode):
                continue
            if not stat.S_ISREG(found.status.st_mode):
                raise _refusal(found, "is a link, a pipe or a socket")
            if not found.path.isprintable() or "\\" in found.path:
                raise _refusal(found, "has a backslash or an unprintable character in its name")
            too_long = len(found.path.encode()) > _INTAKE_LIMITS.name_length
            if too_long or found.path.count("/") > _INTAKE_LIMITS.folder_depth:
                raise _refusal(found, "has too long a path")
            total_bytes += found.status.st_size
            if total_bytes > limits.output_mb * MB:
                raise OutputRefused(Cause.OUTPUT_BYTES)
            yield found
    except folders.TooDeep:
        raise OutputRefused(Cause.BAD_OUTPUT, "The output's folders are nested too deeply.") from None


def _copy(found: folders.Found, path: Path, supervise: Supervise) -> None:
    try:
        descriptor = folders.open_found(found)
    except (FileNotFoundError, PermissionError):
        raise _refusal(found, "changed while it was read") from None
    with os.fdopen(descriptor, "rb") as reader, path.open("wb") as writer:
        bytes_left = found.status.st_size
        while chunk := reader.read(min(_CHUNK_BYTES, bytes_left)):
            supervise()
            bytes_left -= writer.write(chunk)
        if bytes_left or reader.read(1):
            raise _refusal(found, "changed while it was read")


def _refusal(found: folders.Found, fault: str) -> OutputRefused:
    return OutputRefused(Cause.BAD_OUTPUT, f"The output {printable(found.path)[:200]} {fault}.")
