"""Write a database table to a file that any database can load, and load it back.

The file is gzipped, and each line is a JSON list of one row's values. Bytes are in base64. Floats, times and
UUIDs are text. A JSON column is text too, which keeps JSON's `null` apart from SQL's NULL. The models come
from migrations, so none of their methods run.
"""

import base64
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from django.apps.registry import Apps
from django.db import DataError, IntegrityError, connection, connections
from django.db.models import AutoField, BinaryField, Field, JSONField, Max, Model, QuerySet, TextField
from django.db.models.functions import Cast

from challenge.domain.errors import Conflict

CellValue = str | int | None
TableRow = dict[str, CellValue]

_MAX_VALUES_PER_INSERT = 900
_MAX_BYTES_PER_INSERT = 4 << 20


def by_name(apps: Apps) -> dict[str, type[Model]]:
    """Return every model that has a table of its own, by the table's name."""
    models = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.managed and not model._meta.proxy}


def fields_of(model: type[Model]) -> dict[str, "Field[object, object]"]:
    """Return a model's fields by the names of their database columns."""
    return {str(field.column): field for field in model._meta.local_concrete_fields}


def write(rows: QuerySet[Model], target: IO[bytes]) -> int:
    """Write these rows to a table file, and return how many there were."""
    fields = fields_of(rows.model).values()
    names = [Cast(f.attname, TextField()) if isinstance(f, JSONField) else f.attname for f in fields]
    may_be_large = any(isinstance(field, TextField | BinaryField) for field in fields)
    count = 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=target, mtime=0) as lines:
        for row in rows.order_by("pk").values_list(*names).iterator(20 if may_be_large else 500):
            lines.write(json.dumps([*map(_encode, row)], separators=(",", ":")).encode() + b"\n")
            count += 1
    return count


def read(path: Path, columns: list[str]) -> Iterator[TableRow]:
    """Yield each row of a table file, as a dictionary from column name to value."""
    with gzip.open(path) as lines:
        for line in lines:
            yield dict(zip(columns, json.loads(line), strict=True))


def load(model: type[Model], rows: Iterator[TableRow]) -> None:
    """Insert the rows of a table file into the model's table."""
    database = connections["default"]
    quote = database.ops.quote_name
    fields = fields_of(model)
    table = model._meta.db_table
    key = str(model._meta.pk.column)
    insert = f"INSERT INTO {quote(table)} ({', '.join(map(quote, fields))}) VALUES "
    placeholders = f"({', '.join(['%s'] * len(fields))})"

    def prepared(field: "Field[object, object]", value: CellValue) -> Any:
        if value is None or isinstance(field, JSONField):
            return value
        return field.get_db_prep_save(field.to_python(value), database)

    with database.cursor() as cursor:
        for batch in _batches(rows):
            values = [prepared(field, row[column]) for row in batch for column, field in fields.items()]
            try:
                cursor.execute(insert + ", ".join([placeholders] * len(batch)), values)
            except (DataError, IntegrityError, ValueError) as error:  # SQLite takes what PostgreSQL may not.
                message = (
                    f"This database refuses a row of {table}, from {batch[0][key]} to {batch[-1][key]}: "
                    f"{str(error).splitlines()[0].rstrip('.')}. Correct it on the old site and back up "
                    "again, or restore into the kind of database that it came from."
                )
                raise Conflict("row-refused", message) from None


def last_id(model: type[Model]) -> int:
    """Return the highest id that a table has ever given out, or 0 if its ids are not sequential.

    The audit log names deleted objects by their ids, so a restored site must not use any of them again.
    """
    if not isinstance(model._meta.pk, AutoField):
        return 0
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [table, model._meta.pk.column])
        last_in_sequence = cursor.fetchone()[0]
    return max(last_in_sequence or 0, model._base_manager.aggregate(last=Max("pk"))["last"] or 0)


def set_last_id(model: type[Model], last: int) -> None:
    """Set a table's sequence, so that the next new row gets an id above `last`."""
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


def _encode(value: object) -> CellValue:
    if value is None or isinstance(value, str | int):
        return value
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _batches(rows: Iterator[TableRow]) -> Iterator[list[TableRow]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str))
        if (len(batch) + 1) * len(row) > _MAX_VALUES_PER_INSERT or size > _MAX_BYTES_PER_INSERT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
