"""Read an archive of an image or of weights through `evaluation.intake`, with limits that suit its size."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from evaluation import wording
from evaluation.intake import IntakeError
from evaluation.intake.archives.formats import archive_format
from evaluation.intake.archives.tar_streams import StreamedMember, stream_tar
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Member
from evaluation.intake.errors import printable, report_damage
from evaluation.intake.limits import GB, Budget, Limits
from evaluation.sandbox.description import Supervise

# Images compress about threefold, and weights hardly at all.
MAX_EXPANSION = 20
EXPANSION_FLOOR_BYTES = 2 * GB


class ImageRefused(Exception):
    """Raised when the archive of an image or of weights cannot be used. The message names the fix."""

    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = code, printable(message)
        super().__init__(self.message)


def max_unpacked_bytes(archive: Path) -> int:
    """Return the most that an archive of this size may unpack to."""
    return max(EXPANSION_FLOOR_BYTES, MAX_EXPANSION * archive.stat().st_size)


def expands_too_much(archive: Path, name: str) -> ImageRefused:
    return ImageRefused(
        "too-large",
        f"{name} unpacks to more than {wording.size(max_unpacked_bytes(archive))}, the most that is allowed "
        "for an archive of its size. Leave out large files that are empty or not needed.",
    )


def throttled(supervise: Supervise) -> Supervise:
    """Wrap `supervise` for a tight loop, so that it is called at most ten times a second."""
    due = 0.0

    def call() -> None:
        nonlocal due
        if time.monotonic() >= due:
            supervise()
            due = time.monotonic() + 0.1

    return call


@contextmanager
def read_members(archive: Path, name: str, supervise: Supervise) -> Iterator[Iterator[StreamedMember]]:
    """Open a zip or a plain or compressed tar, to be read once. Raise ImageRefused if that fails."""
    max_bytes = max_unpacked_bytes(archive)
    limits = Limits(unpacked_bytes=max_bytes, slow_bytes=max_bytes, slow_streams=max_bytes // 10**5)
    budget, on_progress = Budget(limits, name, archive.stat().st_size), throttled(supervise)
    try:
        with ExitStack() as stack:
            found = archive_format(archive, name)
            if found is None:
                raise ImageRefused("not-an-archive", f"{name} is not a tar or zip archive.")
            if found == "zip":
                members = zip_members(archive, name, budget, stack)
                yield (
                    StreamedMember(
                        name=member.name,
                        kind="file",
                        size=member.size,
                        chunks=partial(_zip_chunks, member, name, on_progress),
                    )
                    for member in members
                )
            else:
                yield stream_tar(archive, name, budget, is_compressed=found != "tar", on_progress=on_progress)
    except IntakeError as error:
        if error.code == "too-large":
            raise expands_too_much(archive, name) from error
        raise ImageRefused(error.code, error.message) from error


def _zip_chunks(member: Member, name: str, on_progress: Supervise) -> Iterator[bytes]:
    with report_damage(name), member.open() as stream:
        while chunk := stream.read(1 << 20):
            on_progress()
            yield chunk
