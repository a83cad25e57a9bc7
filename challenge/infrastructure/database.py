"""Give all of a site's hosts a common clock and common locks, by means of the database.

On SQLite the locks are `flock` calls. `filelock.FileLock` cannot replace them, because it has no shared mode
and cannot lock a read-only file that root created.
"""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import DateTimeField, ExpressionWrapper
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Now


class Locked(Exception):
    """Another process holds the lock."""


def now() -> datetime:
    """Return the current time by the database's clock, which on SQLite is this host's clock."""
    if connection.vendor == "sqlite":
        return datetime.now(UTC)
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement_timestamp()")
        current_time: datetime = cursor.fetchone()[0]
    return current_time


def shares_sessions() -> bool:
    """Tell whether a pooler, such as PgBouncer in transaction mode, moves clients between sessions.

    Two clients with sessions of their own always reach the same two server processes. A pooler gives
    both the one that was freed last, or gives one client several in turn.
    """
    if connection.vendor != "postgresql":
        return False
    with closing(connection.copy()) as other:
        first = {_server_process(connection)}
        second = {_server_process(other)}
        first |= {_server_process(connection) for _ in range(3)}
        second |= {_server_process(other) for _ in range(3)}
    return first == second or len(first) > 1 or len(second) > 1


def _server_process(client: BaseDatabaseWrapper) -> int:
    with client.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return int(cursor.fetchone()[0])


def in_seconds(seconds: float) -> "ExpressionWrapper[CombinedExpression]":
    """Return a query expression for the time `seconds` from now, by the database's clock."""
    return ExpressionWrapper(Now() + timedelta(seconds=seconds), DateTimeField())


def limit_idle_transactions(connection: BaseDatabaseWrapper, **signal: object) -> None:
    """Make PostgreSQL end a transaction that sits idle, so that a frozen process cannot keep its locks."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = %s", [f"{_idle_seconds()}s"])


def allow_idling() -> None:
    """Let the current transaction sit idle without a time limit, for slow work outside the database."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")


@contextmanager
def site_lock(name: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a named lock that all of the site's hosts respect. It is released if the process dies.

    Several processes can hold a `shared` lock at once. Without `wait`, raise Locked if the lock is taken.
    """
    lock = _advisory_lock if connection.vendor == "postgresql" else _file_lock
    with lock(name, shared, wait):
        yield


@contextmanager
def _advisory_lock(name: str, shared: bool, wait: bool) -> Iterator[None]:
    function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    if shared:
        function += "_shared"
    # The lock has a connection of its own, because the caller may close the usual one.
    with closing(connection.copy()) as lock_connection, lock_connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [zlib.crc32(f"medalist {name}".encode())])
        if cursor.fetchone()[0] is False:
            raise Locked(name)
        yield


@contextmanager
def _file_lock(name: str, shared: bool, wait: bool) -> Iterator[None]:
    operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not wait:
        operation |= fcntl.LOCK_NB
    # The file is opened only for reading, because root may have created it.
    with os.fdopen(os.open(settings.DATA / f"{name}.lock", os.O_RDONLY | os.O_CREAT, 0o644)) as file:
        try:
            fcntl.flock(file, operation)
        except BlockingIOError:
            raise Locked(name) from None
        yield


def _idle_seconds() -> int:
    return max(10, 2 * int(settings.LEASE_SECONDS))
