"""Parse CSV logs from Windows Process Monitor, which contain whichever columns the user had visible."""

import re
from collections.abc import Iterator

from evaluation.intake.text_streams import csv_cells
from evaluation.viewer.audit.events import DAMAGED, FileRead, LogFormat, LogGap
from evaluation.viewer.audit.scope import StudyScope

_HEADER = r"(?=[^\n]*\bProcess Name\b)(?=[^\n]*\bOperation\b)(?=[^\n]*\bPath\b)"
_READ_ACCESS = re.compile("Read Data|Generic Read|Generic All|All Access")
_EMPTIED = re.compile("OpenResult: (?:Created|Overwritten|Superseded)")


def _read(records: Iterator[str], scope: StudyScope) -> Iterator[FileRead | LogGap]:
    try:
        header = csv_cells(next(records))
    except ValueError:
        header = []
    if not {"Process Name", "Operation", "Path", "Result"} <= set(header):
        yield LogGap("needs the columns Process Name, Operation, Path and Result, with commas between them")
        return
    record = ""
    for record in records:
        if scope.is_mentioned(record):
            yield from _parse_row(record, header)
    # Always parse the last row, to detect a log that was cut off.
    if record.strip():
        yield from _parse_row(record, header)


def _parse_row(record: str, header: list[str]) -> Iterator[FileRead | LogGap]:
    try:
        row = dict(zip(header, csv_cells(record), strict=True))
    except ValueError:
        yield DAMAGED
        return
    if _is_read(row["Operation"], row["Result"], row.get("Detail", "")):
        program = row.get("Image Path")
        yield FileRead(program or row["Process Name"], row["Path"], by_name=not program)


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
QUOTED = LogFormat(re.compile(f'{_HEADER}"'), re.compile(r'"[\r\n]++(?="[^"])'), _read)
PLAIN = LogFormat(
    re.compile(rf"{_HEADER}[\w &]+[,;]"), re.compile(r"\n"), _read
)  # As a spreadsheet saves it.
