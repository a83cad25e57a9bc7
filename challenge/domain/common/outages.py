"""Recognize outages: errors that mean that the database or storage is unreachable, or that a disk is full."""

import errno
import shutil

from django.conf import settings
from django.db import InterfaceError, OperationalError

from challenge.domain.errors import DiskFull, NotReady, Refused
from challenge.infrastructure.storage import StorageUnavailable

_RESERVE_BYTES = 256 << 20
# PostgreSQL's error codes for a lost connection, a lack of resources, a shutdown, a read-only server, and a
# transaction that was idle for too long.
_POSTGRES_UNREACHABLE = ("08", "53", "57P", "25006", "25P03")
_SQLITE_UNREACHABLE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR")


def as_refusal(error: BaseException | None) -> Refused | None:
    """Turn an exception from a full disk, or an unreachable database or storage, into an error to show to the
    user.

    Return None for any other exception.
    """
    cause = error and error.__cause__
    postgres_code, sqlite_code = getattr(cause, "pgcode", None), getattr(cause, "sqlite_errorname", None)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if postgres_code == "53100" or sqlite_code == "SQLITE_FULL":
        return disk_full()
    if isinstance(error, StorageUnavailable):
        return NotReady("no-storage", "The site cannot use its file storage just now. Try again shortly.")
    is_unreachable = isinstance(error, OperationalError | InterfaceError) and not (
        postgres_code or sqlite_code
    )
    if (
        is_unreachable
        or (postgres_code or "").startswith(_POSTGRES_UNREACHABLE)
        or (sqlite_code or "").startswith(_SQLITE_UNREACHABLE)
    ):
        return NotReady("no-database", "The site cannot use its database just now. Try again shortly.")
    return None


def disk_full() -> Refused:
    return DiskFull(
        "disk-full",
        "The site's disk is too full to accept this. No quota was used. Tell the organizers, and try later.",
    )


def free_bytes() -> int:
    """Return the free bytes on this host's disk, minus a reserve that keeps an embedded database working."""
    disk = shutil.disk_usage(settings.FILE_UPLOAD_TEMP_DIR)
    return disk.free - min(_RESERVE_BYTES, disk.total // 20)


def require_free_space(size: int) -> None:
    """Refuse a request that needs more bytes than are free on this host's disk."""
    if size > free_bytes():
        raise disk_full()
