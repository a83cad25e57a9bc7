"""Process Monitor's CSV, whose columns are whichever were on show."""

import re
from collections.abc import Iterator

from evaluation.intake.text_streams import csv_cells
from evaluation.viewer.audit.events import DAMAGED, Format, Gap, Read
from evaluation.viewer.audit.scope import Scope

_HEADER = r"(?=[^\n]*\bProcess Name\b)(?=[^\n]*\bOperation\b)(?=[^\n]*\bPath\b)"
_READ_ACCESS = re.compile("Read Data|Generic Read|Generic All|All Access")
_EMPTIED = re.compile("OpenResult: (?:Created|Overwritten|Superseded)")


def _read(records: Iterator[str], scope: Scope) -> Iterator[Read | Gap]:
    try:
        header = csv_cells(next(records))
    except ValueError:
        header = []
    if not {"Process Name", "Operation", "Path", "Result"} <= set(header):
        yield Gap("needs the columns Process Name, Operation, Path and Result, with commas between them")
        return
    record = ""
    for record in records:
        if scope.is_mentioned(record):
            yield from _row(record, header)
    if record.strip():  # The last shows whether the log was cut off.
        yield from _row(record, header)


def _row(record: str, header: list[str]) -> Iterator[Read | Gap]:
    try:
        row = dict(zip(header, csv_cells(record), strict=True))
    except ValueError:
        yield DAMAGED
        return
    if _is_read(row["Operation"], row["Result"], row.get("Detail", "")):
        program = row.get("Image Path")
        yield Read(program or row["Process Name"], row["Path"], by_name=not program)


def _is_read(operation: str, result: str, detail: str) -> bool:
    match operation:  # Advanced output has other names for the same operations.
        case "ReadFile" | "IRP_MJ_READ" | "FASTIO_READ":
            return result == "SUCCESS"
        case "CreateFileMapping" | "FASTIO_ACQUIRE_FOR_SECTION_SYNCHRONIZATION":
            return result == "SUCCESS" or result.startswith("FILE LOCKED WITH")
        case "CreateFile" | "IRP_MJ_CREATE":
            return result == "SUCCESS" and bool(_READ_ACCESS.search(detail)) and not _EMPTIED.search(detail)
    return False


# A command line may hold line breaks, so a row ends only between two quoted cells.
QUOTED = Format(re.compile(f'{_HEADER}"'), re.compile(r'"[\r\n]++(?="[^"])'), _read)
PLAIN = Format(re.compile(rf"{_HEADER}[\w &]+[,;]"), re.compile(r"\n"), _read)  # As a spreadsheet saves it.
