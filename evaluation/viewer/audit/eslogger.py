"""Parse the JSON objects that `eslogger open` prints on macOS, either one per line or back to back."""

import json
import re
from collections.abc import Iterator

from evaluation.viewer.audit.events import DAMAGED, FileRead, LogFormat, LogGap
from evaluation.viewer.audit.scope import StudyScope

_NUMBER = re.compile(r'"global_seq_num"\s*:\s*(\d{1,20})')
_FREAD = 0x1


def _read(records: Iterator[str], scope: StudyScope) -> Iterator[FileRead | LogGap]:
    expected, record = None, ""
    for record in records:
        if match := _NUMBER.search(record):
            number = int(match[1])
            if expected not in (None, number):
                yield LogGap(
                    f"has lost events or was filtered: number {number} is where {expected} should be in the "
                    "sequence of events"
                )
            expected = number + 1
        if scope.is_mentioned(record):
            yield from _parse_event(record)
    yield from _parse_event(record)  # Always parse the last record, to detect a log that was cut off.


def _parse_event(record: str) -> Iterator[FileRead | LogGap]:
    try:
        message = json.loads(record)
        if "open" in message["event"] and message["event"]["open"]["fflag"] & _FREAD:
            read = FileRead(
                message["process"]["executable"]["path"], message["event"]["open"]["file"]["path"]
            )
            yield read if isinstance(read.program, str) and isinstance(read.path, str) else DAMAGED
    except (ValueError, LookupError, TypeError, RecursionError):
        yield DAMAGED


JSON = LogFormat(
    re.compile(r'(?s)\s*+\{(?=.*"event_type"\s*:)(?=.*"(?:mach_time|global_seq_num|audit_token|fflag)")'),
    re.compile(r'\}\s*+(?=\{\s*+")'),
    _read,
)
