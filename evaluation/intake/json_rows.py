"""Find the rows of a table in JSON: a list of objects, JSON Lines, or a layout of pandas' `to_json`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluation.intake.json_files import MAX_ITEMS

ROW_LABEL = "index"  # The column that holds pandas' row labels, named as `reset_index` names it.

# A place such as "item 7", and the value there, which should be an object with a key per column.
PlacedValue = tuple[str, object]


def candidate_tables(values: Sequence[tuple[int, object]]) -> Iterator[list[PlacedValue]]:
    """Yield each way in which JSON values, given with their line numbers, can be read as the rows of a table.

    An object of objects may be keyed by column or by row. Only the names of the required columns can tell, so
    the caller takes the first reading that has them.
    """
    document = values[0][1] if len(values) == 1 else None
    if isinstance(document, list):
        yield _numbered(document)
        return
    if isinstance(document, dict) and document:
        yield from _readings_of_object(document)
    yield [(f"line {line}", value) for line, value in values]


def _readings_of_object(document: dict[str, object]) -> Iterator[list[PlacedValue]]:
    inner = list(document.values())
    lists = [each for each in inner if isinstance(each, list)]
    wrapped = [each for each in lists if all(isinstance(item, dict) for item in each[:1])]
    if len(wrapped) == 1 and wrapped[0]:
        yield _numbered(wrapped[0])
    if (rows := _split_rows(document)) is not None:
        yield _numbered(rows)
    elif len(lists) == len(inner) and len(set(map(len, lists))) == 1:
        yield _numbered([dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)])
    else:
        objects = {key: value for key, value in document.items() if isinstance(value, dict)}
        if len(objects) == len(document):
            # Each key of an inner object would become a row, and a row costs far more memory than a key.
            if len(set().union(*objects.values())) <= MAX_ITEMS:
                yield _labelled(_transposed(objects))
            yield _labelled(objects)


def _split_rows(document: dict[str, object]) -> list[dict[str, object]] | None:
    """Read pandas' JSON layout `orient="split"`, which has lists of column names, row labels and rows."""
    names, rows = document.get("columns"), document.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        return None
    names = [str(name) for name in names]
    if len(set(names)) < len(names) or any(
        not isinstance(row, list) or len(row) != len(names) for row in rows
    ):
        return None
    records = [dict(zip(names, row, strict=True)) for row in rows]
    labels = document.get("index")
    if isinstance(labels, list) and len(labels) == len(records):
        return [_with_label(record, label) for record, label in zip(records, labels, strict=True)]
    return records


def _transposed(columns: dict[str, dict[str, object]]) -> dict[str, dict[str, object]]:
    rows: dict[str, dict[str, object]] = defaultdict(dict)
    for name, cells in columns.items():
        for label, cell in cells.items():
            rows[label][name] = cell
    return rows


def _with_label(row: dict[str, object], label: object) -> dict[str, object]:
    has_own = any(name.strip().casefold() == ROW_LABEL for name in row)
    return row if has_own else {ROW_LABEL: label} | row


def _labelled(rows: dict[str, dict[str, object]]) -> list[PlacedValue]:
    return [(f"row {label[:50]}", _with_label(row, label)) for label, row in rows.items()]


def _numbered(rows: Sequence[object]) -> list[PlacedValue]:
    return [(f"item {number}", row) for number, row in enumerate(rows, 1)]
