"""What hosts share through the database besides its rows: a clock, and locks."""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import DateTimeField, ExpressionWrapper
from django.db.models.functions import Now


class Locked(Exception):
    """Another process holds the lock."""


def now() -> datetime:
    """By the database's clock, which on SQLite is this host's."""
    if connection.vendor == "sqlite":
        return datetime.now(UTC)
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement_timestamp()")
        found: datetime = cursor.fetchone()[0]
    return found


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


def in_seconds(seconds: float) -> Any:
    """A time by the database's clock, for a query."""
    return ExpressionWrapper(Now() + timedelta(seconds=seconds), DateTimeField())


def limit_idle_transactions(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    """A process that freezes inside a transaction loses its locks, instead of holding up every upload."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = %s", [f"{_idle_seconds()}s"])


def allow_idling() -> None:
    """Exempt this transaction from that limit, for slow work outside the database."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")


@contextmanager
def site_lock(name: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """A lock over all hosts, which ends with its process. Without `wait` it may raise Locked."""
    with (_advisory_lock if connection.vendor == "postgresql" else _file_lock)(name, shared, wait):
        yield


@contextmanager
def _advisory_lock(name: str, shared: bool, wait: bool) -> Iterator[None]:
    function = f"pg_{'' if wait else 'try_'}advisory_lock{'_shared' * shared}"
    with closing(connection.copy()) as own, own.cursor() as cursor:  # The work may close the usual one.
        cursor.execute(f"SELECT {function}(%s)", [zlib.crc32(f"medalist {name}".encode())])
        if cursor.fetchone()[0] is False:
            raise Locked(name)
        yield


@contextmanager
def _file_lock(name: str, shared: bool, wait: bool) -> Iterator[None]:
    # To read only: root may have made it.
    with os.fdopen(os.open(settings.DATA / f"{name}.lock", os.O_RDONLY | os.O_CREAT, 0o644)) as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Locked(name) from None
        yield


def _idle_seconds() -> int:
    return max(10, 2 * int(settings.LEASE_SECONDS))
