"""Read and write tables whose rows belong to cases: inputs such as clinical data, and predictions."""

import csv  # noqa: TID251 (It only writes.)
import io
import json
from collections.abc import Sequence

from evaluation.contract import TableRow
from evaluation.intake import DataFile
from evaluation.intake.tables import heading

ID_NAMES = ("id", "case_id", "case", "image_id", "scan_id", "scan", "image", "filename", "file_name")


def read_rows(file: DataFile) -> list[dict[str, str]]:
    """Read all named columns of a table, with its ids first. Return no rows if it has no column of ids."""
    names = {heading(name): name for name in file.header(ID_NAMES) if name and "|" not in name}
    key = next((name for name in ID_NAMES if name in names), None)
    if key is None:
        return []
    keys = [key, *(name for name in names if name != key)]
    return [{names[name]: row.cells[name] for name in keys} for row in file.each_row(keys)]


def id_of(row: TableRow) -> str:
    return next(iter(row.values()))


def as_file(rows: Sequence[TableRow], name: str) -> bytes:
    """Write rows as JSON or as CSV, whichever the file's name says."""
    return json.dumps(list(rows), ensure_ascii=False).encode() if name.endswith(".json") else as_csv(rows)


def as_csv(rows: Sequence[TableRow]) -> bytes:
    """Write rows as CSV in UTF-8. A column that a row lacks is empty there."""
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    # Shell tools take "\n" best. It is not the writer's own terminator, or "\r" in a cell would go unquoted.
    return text.getvalue().replace("\r\n", "\n").encode()
