"""Read the database as it is at one moment, while other processes go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction

from challenge.infrastructure import database


@contextmanager
def consistent_snapshot() -> Iterator[None]:
    """Run the block in a transaction that sees a snapshot of the database, and blocks no writer."""
    connection: Any = connections["default"]  # Django's stubs lack SQLite's `transaction_mode`.
    if connection.vendor == "postgresql":
        with transaction.atomic(durable=True), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            database.allow_idling()
            yield
        return
    connection.ensure_connection()  # Connecting sets the transaction mode, so it must come first.
    usual = connection.transaction_mode
    connection.transaction_mode = "DEFERRED"  # The usual mode, IMMEDIATE, would block writers.
    try:
        with transaction.atomic(durable=True):
            yield
    finally:
        connection.transaction_mode = usual
