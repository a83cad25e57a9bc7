"""Generate the file-access log for a task's reference solution, in which only a DICOM viewer reads the task's
images.
"""

import json
from collections.abc import Collection
from html import escape

_MAX_FILES = 20
_TIME, _SECONDS = "2025-01-01T09:00:{:02}.000000000Z", 1735722000
_ON_WINDOWS = {
    "RadiAnt": r"C:\Program Files\RadiAntViewer64bit\RadiAntViewer.exe",
    "MicroDicom": r"C:\Program Files\MicroDicom\mDicom.exe",
}


def clean_log(task: str, viewer: str, study_files: Collection[str]) -> tuple[str, bytes]:
    """Generate a file-access log in which only `viewer` reads a task's DICOM files, and return its name and
    bytes.

    The log has the format of the operating system that the viewer runs on.
    """
    files = list(enumerate(sorted(study_files)[:_MAX_FILES], 1))
    if viewer == "Horos":
        return "audit.jsonl", "".join(_eslogger(n, f"/Users/agent/{task}/{f}") for n, f in files).encode()
    if viewer == "Weasis":
        return "audit.log", "".join(_auditd(n, f"/home/agent/{task}/{f}") for n, f in files).encode()
    events = "".join(_event_4663(n, _ON_WINDOWS[viewer], rf"C:\tasks\{task}\{f}") for n, f in files)
    return "audit.xml", f"<Events>\r\n{events}</Events>\r\n".encode()


def _event_4663(number: int, program: str, path: str) -> str:
    data = {
        "SubjectUserName": "agent",
        "ObjectServer": "Security",
        "ObjectType": "File",
        "ObjectName": path,
        "HandleId": "0x5a4",
        "AccessList": "%%4416",
        "AccessMask": "0x1",
        "ProcessId": "0x1b2c",
        "ProcessName": program,
    }
    fields = "".join(f"<Data Name='{key}'>{escape(value)}</Data>" for key, value in data.items())
    return (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
        "<Provider Name='Microsoft-Windows-Security-Auditing'/><EventID>4663</EventID>"
        f"<Keywords>0x8020000000000000</Keywords><TimeCreated SystemTime='{_TIME.format(number)}'/>"
        f"<EventRecordID>{number}</EventRecordID><Channel>Security</Channel></System>"
        f"<EventData>{fields}</EventData></Event>\r\n"
    )


def _eslogger(number: int, path: str) -> str:
    program = {"path": "/Applications/Horos.app/Contents/MacOS/Horos", "path_truncated": False}
    message = {
        "schema_version": 1,
        "event_type": 10,
        "time": _TIME.format(number),
        "seq_num": number,
        "global_seq_num": number,
        "event": {"open": {"fflag": 1, "file": {"path": path, "path_truncated": False}}},
        "process": {"executable": program, "audit_token": {"pid": 812}, "ppid": 1},
    }
    return json.dumps(message, separators=(",", ":")).replace("/", r"\/") + "\n"


def _auditd(number: int, path: str) -> str:
    stamp = f"msg=audit({_SECONDS + number}.000:{number}):"
    return (
        f"type=SYSCALL {stamp} arch=c000003e syscall=257 success=yes exit=41 a0=ffffff9c a1=7f3c10 a2=0 a3=0 "
        'items=1 ppid=1 pid=812 uid=1000 comm="Weasis" exe="/opt/weasis/bin/Weasis" key="study"\n'
        f'type=CWD {stamp} cwd="/home/agent"\n'
        f'type=PATH {stamp} item=0 name="{path}" mode=0100644 nametype=NORMAL\n'
    )
