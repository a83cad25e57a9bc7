"""A table as a file that any database can load: gzipped lines, each a JSON list of one row's values.

Bytes are in base64. Floats, times and UUIDs are text. So is a JSON column, which keeps its `null` apart
from SQL's. The models are a migration's, and no code of theirs runs.
"""

import base64
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from django.db import DataError, IntegrityError, connection, connections
from django.db.models import AutoField, BinaryField, JSONField, Max, QuerySet, TextField
from django.db.models.functions import Cast

from challenge.domain.errors import Conflict

_MOST_VALUES, _MOST_BYTES = 900, 4 << 20  # In one statement.


def by_name(apps: Any) -> dict[str, Any]:
    every = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in every if model._meta.managed and not model._meta.proxy}


def fields_of(model: Any) -> dict[str, Any]:
    return {field.column: field for field in model._meta.local_concrete_fields}


def write(rows: QuerySet[Any], target: IO[bytes]) -> int:
    fields = fields_of(rows.model).values()
    names = [Cast(f.attname, TextField()) if isinstance(f, JSONField) else f.attname for f in fields]
    may_be_large = any(isinstance(field, TextField | BinaryField) for field in fields)
    count = 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=target, mtime=0) as lines:
        for row in rows.order_by("pk").values_list(*names).iterator(20 if may_be_large else 500):
            lines.write(json.dumps([*map(_plain, row)], separators=(",", ":")).encode() + b"\n")
            count += 1
    return count


def read(path: Path, columns: list[str]) -> Iterator[dict[str, Any]]:
    with gzip.open(path) as lines:
        for line in lines:
            yield dict(zip(columns, json.loads(line), strict=True))


def load(model: Any, rows: Iterator[dict[str, Any]]) -> None:
    fields, own = fields_of(model), connections["default"]
    table, key, quote = model._meta.db_table, model._meta.pk.column, own.ops.quote_name
    start = f"INSERT INTO {quote(table)} ({', '.join(map(quote, fields))}) VALUES "
    slots = f"({', '.join(['%s'] * len(fields))})"

    def prepared(field: Any, value: Any) -> Any:
        as_it_is = value is None or isinstance(field, JSONField)
        return value if as_it_is else field.get_db_prep_save(field.to_python(value), own)

    with own.cursor() as cursor:
        for batch in _batches(rows):
            values = [prepared(field, row[column]) for row in batch for column, field in fields.items()]
            try:
                cursor.execute(start + ", ".join([slots] * len(batch)), values)
            except (DataError, IntegrityError, ValueError) as error:  # SQLite takes what PostgreSQL may not.
                message = (
                    f"This database refuses a row of {table}, from {batch[0][key]} to {batch[-1][key]}: "
                    f"{str(error).splitlines()[0].rstrip('.')}. Correct it on the old site and back up "
                    "again, or restore into the kind of database that it came from."
                )
                raise Conflict("row-refused", message) from None


def last_id(model: Any) -> int:
    """The highest ever given out. The audit log names deleted things by id, so none may be used again."""
    if not isinstance(model._meta.pk, AutoField):
        return 0
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [table, model._meta.pk.column])
        given = cursor.fetchone()[0]
    return max(given or 0, model._base_manager.aggregate(last=Max("pk"))["last"] or 0)


def go_on_from(model: Any, last: int) -> None:
    if not last:
        return
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])
        else:
            query = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
            cursor.execute(query, [table, model._meta.pk.column, last])


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _batches(rows: Iterator[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str))
        if (len(batch) + 1) * len(row) > _MOST_VALUES or size > _MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
