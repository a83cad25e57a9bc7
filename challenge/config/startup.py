"""Check the database and the storage when a process starts, and exit with a one-line message if they fail."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from django.conf import settings
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from challenge.config import data_folder
from challenge.infrastructure import database
from challenge.infrastructure.storage import StorageUnavailable

_WRONG_USE = 2
_SQLITE_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def stop(message: str) -> NoReturn:
    """Print a message on standard error, and exit with status 2."""
    print(message, file=sys.stderr)
    sys.exit(_WRONG_USE)


@contextmanager
def exit_if_unusable() -> Iterator[None]:
    """Check the database, and then run the block.

    Exit with a one-line message if the database or storage fails.
    """
    try:
        if problem := database_problem():
            stop(problem)
        yield
    except DatabaseError as error:
        if damage := sqlite_damage(error):
            stop(damage)
        if not isinstance(error, OperationalError):
            raise
        cause = str(error).splitlines()[0]
        setting = "DATABASE_URL"
        if connection.vendor == "sqlite":
            require_writable_data()
            setting = f"the disk of {connection.settings_dict['NAME']}"
        stop(f"The database cannot be used: {cause}. Check {setting}.")
    except StorageUnavailable as error:
        stop(f"The storage cannot be used: {error}. Check MEDALIST_S3_URL and the AWS_ settings.")
    except OSError as error:
        require_writable_data()
        stop(f"The data folder {settings.DATA} cannot be used: {error}. Check its owner and its disk.")


def require_writable_data() -> None:
    """Exit with a message if this user cannot write to the data folder."""
    if path := data_folder.read_only_path(settings.DATA):
        stop(
            f"This user cannot write to {path}. Run as the data folder's owner, make it writable, or choose "
            "another --data."
        )


def database_problem() -> str | None:
    """Return the reason why a reachable database must not be used, or None if it is fine."""
    if connection.vendor == "sqlite":
        return _damaged("it ends in the middle of a page") if _ends_within_a_page() else None
    if database.shares_sessions():
        return (
            "DATABASE_URL leads to a pooler that shares sessions between clients, such as PgBouncer in "
            "transaction mode. The locks that protect migrations and backups do not hold there. Give "
            "PostgreSQL's own address, or set pool_mode = session."
        )
    return None


def sqlite_damage(error: Exception) -> str | None:
    """Return a message for the admin if an error means that SQLite's file is damaged, or else None."""
    is_damage = getattr(error.__cause__, "sqlite_errorname", "").startswith(_SQLITE_DAMAGE)
    return _damaged(str(error)) if is_damage else None


def _damaged(cause: str) -> str:
    return (
        f"The database {connection.settings_dict['NAME']} is damaged: {cause}. If it was copied here, copy "
        "it again. Otherwise use `medalist restore` to put a backup into a new data folder."
    )


def _ends_within_a_page() -> bool:
    """Return whether SQLite's file is cut off in the middle of a page.

    SQLite notices missing pages, but silently reads the missing end of the last page as zeros.
    """
    file = Path(connection.settings_dict["NAME"])
    write_ahead_log = file.with_name(f"{file.name}-wal")
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA page_size")
        [page_bytes] = cursor.fetchone()
    # After a full disk, the write-ahead log may still hold the whole page.
    return bool(file.stat().st_size % page_bytes) and not (
        write_ahead_log.exists() and write_ahead_log.stat().st_size
    )


def is_empty() -> bool:
    """Return whether no migration has ever been applied to the database."""
    return not MigrationExecutor(connection).loader.applied_migrations


def require_site() -> None:
    """Exit with a message unless the database is fully migrated and the file storage belongs to it."""
    executor = MigrationExecutor(connection)
    applied, graph = executor.loader.applied_migrations, executor.loader.graph
    if not applied:
        place = settings.DATA if connection.vendor == "sqlite" else "the database"
        stop(f"There is no site in {place}. Start the site first, with the same --data and DATABASE_URL.")
    if executor.migration_plan(graph.leaf_nodes()):
        stop("The database is from an older Medalist. Run `medalist migrate`.")
    require_storage()


def require_storage() -> None:
    """Exit with a message if the file storage belongs to another site's database."""
    from challenge.infrastructure import storage_marker

    try:
        storage_marker.require()
    except storage_marker.WrongStorage as error:
        stop(str(error))
