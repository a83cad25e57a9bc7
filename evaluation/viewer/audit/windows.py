"""Parse file-access events (id 4663) from the Windows security log, saved as XML or as Event Viewer's CSV.

The XML is searched with regular expressions, since it may have no root element. This also means that no
entity is ever expanded.
"""

import html
import re
from collections.abc import Callable, Iterator

from evaluation.intake.text_streams import csv_cells
from evaluation.viewer.audit.events import DAMAGED, FileRead, LogFormat, LogGap
from evaluation.viewer.audit.scope import StudyScope

_ACCESS = "4663"
_READ_DATA = 0x1
_LOSSES = {
    "1101": LogGap("says that Windows dropped events"),
    "1102": LogGap("says that the security log was cleared"),
    "1104": LogGap("says that the security log was full"),
    "4612": LogGap("says that Windows dropped events"),
}
_XML_ID = re.compile(r"<EventID[^<>]*>\s*(\d+)")
_XML_DATA = re.compile(r"""<Data Name=["'](ObjectName|ProcessName|AccessMask)["']\s*(?:/>|>([^<]*)</)""")
_XML_FAILURE = "<Keywords>0x8010"
# Words and dates follow the locale, so a row is known by its form: two cells or more, then the event's id.
_ROW = r'[^\n\t,]{1,60}+,[^\n\t]{1,160}?,"?(\d{1,5})"?,'
_CSV_ID = re.compile(_ROW)
_CSV_VALUE = re.compile(r"^\t[^:\n]*+:[ \t]*+([^\r\n]*)", re.MULTILINE)
_PATH = re.compile(r"[A-Za-z]:\\|\\")
_HEXADECIMAL = re.compile(r"0x[0-9A-Fa-f]+")


def _read_xml(records: Iterator[str], scope: StudyScope) -> Iterator[FileRead | LogGap]:
    for record in records:
        if "!" in record and ("<!ENTITY" in record or "<!DOCTYPE" in record):
            yield LogGap("declares XML entities, which a real event log never does")
        if record.endswith("</Event>"):
            yield from _parse_event(record, _XML_ID.search(record), _parse_xml_read, scope)
        elif "<Event" in record.replace("<Events", ""):
            yield DAMAGED


def _read_csv(records: Iterator[str], scope: StudyScope) -> Iterator[FileRead | LogGap]:
    record = next(records)
    if scope.is_mentioned(record):  # It should be the header alone.
        yield DAMAGED
    for record in records:
        yield from _parse_event(record, _CSV_ID.match(record), _parse_csv_read, scope)
    if record.count('"') % 2:
        yield DAMAGED


def _parse_event(
    record: str, event_id: re.Match[str] | None, parse: Callable[[str], FileRead | None], scope: StudyScope
) -> Iterator[FileRead | LogGap]:
    if event_id is None:
        yield DAMAGED
    elif event_id[1] in _LOSSES:
        yield _LOSSES[event_id[1]]
    elif event_id[1] == _ACCESS and scope.is_mentioned(record):
        try:
            if read := parse(record):
                yield read
        except (ValueError, LookupError):
            yield DAMAGED


def _parse_xml_read(record: str) -> FileRead | None:
    fields = _XML_DATA.findall(record)
    data = dict(fields)
    if len(fields) > len(data):
        raise ValueError("Two events in the log have run together")
    if _XML_FAILURE in record or not int(data["AccessMask"], 16) & _READ_DATA:
        return None
    return FileRead(html.unescape(data["ProcessName"]).strip(), html.unescape(data["ObjectName"]).strip())


def _parse_csv_read(record: str) -> FileRead | None:
    """Parse one CSV row of the security log. Return None unless it records a successful read.

    Windows translates the labels, but their order is fixed: object, handle, process id, program, access mask.
    """
    cells = csv_cells(record)
    values = [value.strip() for value in _CSV_VALUE.findall(cells[-1])]
    path_at = min(at for at, value in enumerate(values) if _PATH.match(value))
    _, process, mask = (at for at in range(path_at, len(values)) if _HEXADECIMAL.fullmatch(values[at]))
    if cells[0] == "Audit Failure" or not int(values[mask], 16) & _READ_DATA:
        return None
    return FileRead(values[process + 1], values[path_at])


XML = LogFormat(
    re.compile(r"(?s)\s*+(?=<).*?(?:<Events\s*/?>|schemas\.microsoft\.com/win/2004/08/events/event)"),
    re.compile("</Event>"),
    _read_xml,
)
CSV = LogFormat(
    re.compile(r"\w+,Date and Time,Source,Event ID,|[^\n]*+\n[^\n]*,Microsoft-Windows-[\w-]+,\d+,"),
    re.compile(rf"\n(?={_ROW})"),
    _read_csv,
)
