"""Find the rows of a table in JSON: a list of objects, JSON Lines, or a layout of pandas' `to_json`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from evaluation.intake.json_files import MAX_ITEMS

ROW_LABEL = "index"  # The column that holds pandas' row labels, named as `reset_index` names it.

Record = tuple[str, Any]  # A place such as "item 7", and what should be an object with a key per column.


def readings(values: Sequence[tuple[int, Any]]) -> Iterator[list[Record]]:
    """Yield each way to read JSON values, which come with their line numbers, as rows.

    An object of objects may be keyed by column or by row. Only the names of the wanted columns can tell,
    so the caller takes the first reading that has them.
    """
    document = values[0][1] if len(values) == 1 else None
    if isinstance(document, list):
        yield _numbered(document)
        return
    if isinstance(document, dict) and document:
        yield from _readings_of_object(document)
    yield [(f"line {line}", value) for line, value in values]


def _readings_of_object(document: dict[str, Any]) -> Iterator[list[Record]]:
    inner = list(document.values())
    lists = [each for each in inner if isinstance(each, list)]
    wrapped = [each for each in lists if all(isinstance(item, dict) for item in each[:1])]
    if len(wrapped) == 1 and wrapped[0]:
        yield _numbered(wrapped[0])
    if (rows := _split_rows(document)) is not None:
        yield _numbered(rows)
    elif len(lists) == len(inner) and len(set(map(len, lists))) == 1:
        yield _numbered([dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)])
    elif all(isinstance(each, dict) for each in inner):
        # Each key of an inner object would become a row, and a row costs far more memory than a key.
        if len(set().union(*inner)) <= MAX_ITEMS:
            yield _labelled(_transposed(document))
        yield _labelled(document)


def _split_rows(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Read `orient="split"`, which has a list each of column names, row labels and rows."""
    names, rows = document.get("columns"), document.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        return None
    names = [str(name) for name in names]
    if len(set(names)) < len(names) or any(not isinstance(r, list) or len(r) != len(names) for r in rows):
        return None
    records = [dict(zip(names, row, strict=True)) for row in rows]
    labels = document.get("index")
    if isinstance(labels, list) and len(labels) == len(records):
        return [_with_label(record, label) for record, label in zip(records, labels, strict=True)]
    return records


def _transposed(columns: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, cells in columns.items():
        for label, cell in cells.items():
            rows[label][name] = cell
    return rows


def _with_label(row: dict[str, Any], label: Any) -> dict[str, Any]:
    has_own = any(name.strip().casefold() == ROW_LABEL for name in row)
    return row if has_own else {ROW_LABEL: label} | row


def _labelled(rows: dict[str, dict[str, Any]]) -> list[Record]:
    return [(f"row {label[:50]}", _with_label(row, label)) for label, row in rows.items()]


def _numbered(rows: list[Any]) -> list[Record]:
    return [(f"item {number}", row) for number, row in enumerate(rows, 1)]
