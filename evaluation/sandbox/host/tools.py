"""Run umoci or skopeo on a team's image, and stop it if it writes far more than the archive's size."""

import time
from pathlib import Path

from evaluation.sandbox.archives.layouts import IMAGE_NAME
from evaluation.sandbox.archives.manifests import HOW_TO_SAVE
from evaluation.sandbox.archives.reading import ImageRefused, expands_too_much, max_unpacked_bytes, throttled
from evaluation.sandbox.description import Supervise
from evaluation.sandbox.host import folders
from evaluation.sandbox.host.cache import Workspace
from evaluation.sandbox.host.keeper import Job
from evaluation.sandbox.host.kept import KeptProcess

_HOST_FAULTS = (
    "no space left on device",
    "disk quota exceeded",
    "input/output error",
    "read-only file system",
    "cannot allocate memory",
    "too many open files",
)
_REFUSAL_STATUS = 1  # A program in Go that crashes exits with 2.


def run_tool(job: Job, writes_to: Path, archive: Path, workspace: Workspace, supervise: Supervise) -> None:
    """Run a program that unpacks or converts `archive`, and reserve room for what it writes.

    Raise ImageRefused if the image is at fault, and OSError if the host is.
    """
    supervise = throttled(supervise)

    def measure() -> None:
        try:
            size = folders.disk_bytes(writes_to, supervise)
        except folders.TooDeep:
            raise ImageRefused(
                "too-deep", f"{IMAGE_NAME} has folders nested over 100 deep. Remove them."
            ) from None
        if size > max_unpacked_bytes(archive):
            raise expands_too_much(archive, IMAGE_NAME)
        workspace.reserve(size)

    with KeptProcess(job, workspace.scratch, max_log_bytes=10**7) as process:
        process.wait_until_ready(supervise)
        if "options" in job:
            process.release()
        due = 0.0
        while not process.has_ended:
            supervise()
            if (started := time.monotonic()) >= due:
                measure()
                due = time.monotonic() + max(0.05, 2 * (time.monotonic() - started))
            process.wait(0.05)
        reason = process.take_log().strip().rpartition("\n")[2].strip()
    if process.exit_status == 0:
        measure()
    elif process.exit_status != _REFUSAL_STATUS or reason.rstrip('"').endswith(_HOST_FAULTS):
        raise OSError(f"An image could not be unpacked (exit status {process.exit_status}): {reason[-300:]}")
    else:
        raise ImageRefused("damaged", f"{IMAGE_NAME} cannot be unpacked ({reason[-300:]}). {HOW_TO_SAVE}")
