"""Faults that are no file's and no request's: something that the site needs is away, or full."""

import errno
import shutil

from django.conf import settings
from django.db import InterfaceError, OperationalError

from challenge.domain.errors import NotReady, Refused
from challenge.infrastructure.storage import StorageAway

_RESERVE_BYTES = 256 << 20
# PostgreSQL's codes: connection lost, out of resources, shut down, read-only, idle in a transaction.
_AWAY = ("08", "53", "57P", "25006", "25P03")
_SQLITE_AWAY = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR")


def explain(error: BaseException | None) -> Refused | None:
    """None for any other fault."""
    cause = error and error.__cause__
    postgres, sqlite = getattr(cause, "pgcode", None), getattr(cause, "sqlite_errorname", None)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if postgres == "53100" or sqlite == "SQLITE_FULL":
        return disk_full()
    if isinstance(error, StorageAway):
        return NotReady("no-storage", "The site cannot use its file storage just now. Try again shortly.")
    unanswered = isinstance(error, OperationalError | InterfaceError) and not (postgres or sqlite)
    if unanswered or (postgres or "").startswith(_AWAY) or (sqlite or "").startswith(_SQLITE_AWAY):
        return NotReady("no-database", "The site cannot use its database just now. Try again shortly.")
    return None


def disk_full() -> Refused:
    message = (
        "The site's disk is too full for this. It has cost no quota. Tell the organizers, and try later."
    )
    return Refused("disk-full", message, 507)


def room() -> int:
    """Free bytes on this host's disk, less a reserve that keeps an embedded database working."""
    disk = shutil.disk_usage(settings.FILE_UPLOAD_TEMP_DIR)
    return disk.free - min(_RESERVE_BYTES, disk.total // 20)


def require_room(size: int) -> None:
    if size > room():
        raise disk_full()
