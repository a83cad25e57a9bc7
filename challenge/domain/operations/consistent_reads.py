"""Reading the database as it is at one moment, while others go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction

from challenge.infrastructure import database


@contextmanager
def one_moment() -> Iterator[None]:
    connection: Any = connections["default"]
    if connection.vendor == "postgresql":
        with transaction.atomic(durable=True), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            database.allow_idling()
            yield
        return
    connection.ensure_connection()  # Which sets the mode.
    usual, connection.transaction_mode = connection.transaction_mode, "DEFERRED"  # IMMEDIATE blocks writers.
    try:
        with transaction.atomic(durable=True):
            yield
    finally:
        connection.transaction_mode = usual
