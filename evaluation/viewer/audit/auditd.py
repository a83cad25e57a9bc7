"""Parse raw Linux auditd logs, in which the lines of different events may be interleaved."""

import posixpath
import re
from collections import OrderedDict
from collections.abc import Iterator

from evaluation.viewer.audit.events import DAMAGED, FileRead, LogFormat, LogGap
from evaluation.viewer.audit.scope import StudyScope

_MAX_BUFFERED_CHARACTERS = 10**6  # An event's lines lie much closer together than this.
_LINE = re.compile(r"((?:node=\S+ )?)type=(\S+) msg=audit\(([^()]*)\)")
_FIELD = re.compile(r'(?<!\S)(\w+)=("[^"]*"|\S*)')
_LOSS = re.compile(r"lost=[1-9]")
_AT_CWD = "ffffff9c"
_WRITE_ONLY = 1
_O_PATH = 0x200000
# By architecture, the calls that open a file, each with the argument that holds its flags.
_OPENS = {
    "c000003e": {"2": "a1", "257": "a2", "437": None},  # x86-64
    "40000003": {"5": "a1", "295": "a2", "437": None},  # x86
    "c00000b7": {"56": "a2", "437": None},  # ARM64
}


def _read(lines: Iterator[str], scope: StudyScope) -> Iterator[FileRead | LogGap]:
    events: OrderedDict[str, list[tuple[str, str]]] = OrderedDict()
    buffered = 0
    for line in lines:
        if not (start := _LINE.match(line)):
            if scope.is_mentioned(line):
                yield DAMAGED
            continue
        node, kind, stamp = start.groups()
        if kind in ("SYSCALL", "CWD", "OPENAT2") or (kind == "PATH" and _may_concern(line, scope)):
            events.setdefault(node + stamp, []).append((kind, line))
            buffered += len(line)
        elif kind in ("DAEMON_ABORT", "DAEMON_ERR") or (kind != "PATH" and _LOSS.search(line)):
            yield LogGap("says that auditd lost events")
        while buffered > _MAX_BUFFERED_CHARACTERS:
            _, event = events.popitem(last=False)
            buffered -= sum(len(text) for _, text in event)
            yield from _parse_event(event)
    for event in events.values():
        yield from _parse_event(event)


def _may_concern(line: str, scope: StudyScope) -> bool:
    return scope.is_mentioned(line) or scope.is_mentioned_in_hexadecimal(line)


def _parse_event(lines: list[tuple[str, str]]) -> Iterator[FileRead | LogGap]:
    if not (paths := [_parse_fields(line) for kind, line in lines if kind == "PATH"]):
        return
    records = {kind: _parse_fields(line) for kind, line in lines if kind != "PATH"}
    try:
        call = records["SYSCALL"]
        if not call["syscall"].isdecimal():
            yield LogGap("is in auditd's interpreted format: export it with ausearch --raw")
        elif _is_read(call, records.get("OPENAT2", {})):
            # A path may instead start from an open folder, which the log does not name.
            from_cwd = _OPENS[call["arch"]][call["syscall"]] == "a1" or call["a0"].endswith(_AT_CWD)
            folder = _decode_value(records.get("CWD", {}).get("cwd", "")) if from_cwd else ""
            for path in paths:
                if path.get("nametype", path.get("objtype")) not in ("PARENT", "CREATE"):
                    yield FileRead(
                        _decode_value(call.get("exe", "")),
                        posixpath.join(folder, _decode_value(path["name"])),
                    )
    except (ValueError, LookupError):
        yield DAMAGED


def _is_read(call: dict[str, str], openat2: dict[str, str]) -> bool:
    opens = _OPENS[call["arch"]]
    if call["success"] == "no" or call["syscall"] not in opens:
        return False
    argument = opens[call["syscall"]]
    flags = int(call[argument], 16) if argument else int(openat2.get("oflag", "0"), 8)
    return flags & 3 != _WRITE_ONLY and not flags & _O_PATH


def _parse_fields(line: str) -> dict[str, str]:
    return dict(_FIELD.findall(line.partition("\x1d")[0]))  # The enriched format adds its own after that.


def _decode_value(value: str) -> str:
    if value.startswith('"') and value.endswith('"'):
        return value[1:-1]
    return "" if value == "(null)" else bytes.fromhex(value).decode(errors="replace")


LINES = LogFormat(re.compile(rf"(?:-+\s+|time->.*\s+)*+\s*{_LINE.pattern}"), re.compile(r"\n+"), _read)
