"""File-access logs: the real samples, and logs laid out here as their makers describe."""

import json
import random
import tempfile
import tracemalloc
from html import escape
from pathlib import Path

import pytest

from evaluation.intake import open_bundle, text_streams
from evaluation.viewer.audit import audit, is_log
from evaluation.viewer.audit.programs import DEFAULT_ALLOWED
from evaluation.viewer.generator.exports.audit_logs import clean_log
from tests.support.data import real_data
from tests.support.files import write, write_folder

FILE = "ABD-102_S2_001.dcm"
RADIANT, PYTHON = r"C:\Program Files\RadiAntViewer64bit\RadiAntViewer.exe", r"C:\R&D tools\python.exe"
STUDY, OTHER = rf"C:\tasks\T03\dicom\{FILE}", r"C:\Windows\System32\kernel32.dll"
VIEWED, PEEKED = (RADIANT, STUDY), (PYTHON, STUDY)
SETTINGS = {
    "task": "T03",
    "study_files": [FILE],
    "viewer": "RadiAnt",
    "viewer_programs": (),
    "allowed_programs": DEFAULT_ALLOWED,
}


def audited(*logs, **settings):
    named = {f"log{at}": log.encode() if isinstance(log, str) else log for at, log in enumerate(logs)}
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), named | {"answer": b"{}"})
        with open_bundle(Path(folder)) as files:
            return audit(files, list(named), **SETTINGS | settings)


def outcome(*logs, **settings):
    return audited(*logs, **settings).outcome


def recognised(data):
    with tempfile.TemporaryDirectory() as folder, open_bundle(write(Path(folder, "a"), data)) as files:
        return is_log(files, "a")


def real(name):
    return real_data(f"viewer/{name}").read_bytes()


def xml(*reads, mask="0x1", event=4663):
    return "".join(
        f'<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event"><System><EventID>{event}'
        f'</EventID></System><EventData><Data Name="ObjectName">{escape(path)}</Data><Data Name="AccessMask">'
        f'{mask}</Data><Data Name="ProcessName">{escape(program)}</Data></EventData></Event>'
        for program, path in reads
    )


def event_viewer(*reads, mask="0x1", event=4663):
    return "Keywords,Date and Time,Source,Event ID,Task Category\r\n" + "".join(
        f"Audit Success,1/2/2025 9:00:00 AM,Microsoft-Windows-Security-Auditing,{event},File System,"
        '"An attempt was made to access an object.\r\n\r\nSubject:\r\n\tSecurity ID:\t\tPC\\agent\r\n'
        "\tLogon ID:\t\t0x4367B\r\n\r\nObject:\r\n\tObject Server:\t\tSecurity\r\n\tObject Type:\t\tFile\r\n"
        f"\tObject Name:\t\t{path}\r\n\tHandle ID:\t\t0x1bc\r\n\tResource Attributes:\tS:AI\r\n\r\n"
        f"Process Information:\r\n\tProcess ID:\t\t0x458\r\n\tProcess Name:\t\t{program}\r\n\r\n"
        "Access Request Information:\r\n\tAccesses:\t\tReadData (or ListDirectory)\r\n\t\t\t\t\r\n"
        f'\tAccess Mask:\t\t{mask}"\r\n'
        for program, path in reads
    )


def procmon(*reads, operation="ReadFile", result="SUCCESS", detail="Offset: 0, Length: 4,096", columns=8):
    header = ["Time of Day", "Process Name", "Operation", "Path", "Result", "Detail", "Image Path"]
    rows = [[*header, "Command Line"]] + [
        ["9:00:00 AM", program.split("\\")[-1], operation, path, result, detail, program, '-c ""a""\r\n""b""']
        for program, path in reads
    ]
    return "".join(",".join(f'"{cell}"' for cell in row[:columns]) + "\r\n" for row in rows)


def eslogger(*reads, fflag=1, step=1, between="\n"):
    messages = (
        {
            "event_type": 10,
            "event": {"open": {"fflag": fflag, "file": {"path": path}}},
            "process": {"executable": {"path": program}},
            "global_seq_num": 7 + at * step,
        }
        for at, (program, path) in enumerate(reads)
    )
    return "".join(json.dumps(message) + between for message in messages)


def auditd(*reads, call="arch=c000003e syscall=257 success=yes a0=ffffff9c a2=80000", cwd="/", kind="NORMAL"):
    def field(text):
        text = text.replace("\\", "/").removeprefix("C:" if text.endswith((".dcm", ".dll")) else "")
        return text.encode().hex().upper() if " " in text else f'"{text}"'

    return "".join(
        f"type=SYSCALL msg=audit(1.5:{at}): {call} exe={field(program)}\x1dARCH=x86_64 SYSCALL=openat\n"
        f"type=CWD msg=audit(1.5:{at}): cwd={field(cwd)}\n"
        f"type=PATH msg=audit(1.5:{at}): item=0 name={field(path)} nametype={kind}\n"
        for at, (program, path) in enumerate(reads)
    )


each_format = pytest.mark.parametrize("log", [xml, event_viewer, procmon, eslogger, auditd])


@each_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_only_the_viewer_may_read_the_study(log, encoding, monkeypatch):
    monkeypatch.setattr(text_streams, "CHUNK_BYTES", 37)
    clean = log((PYTHON, OTHER), VIEWED, (r"C:\Windows\Explorer.EXE", STUDY)).encode(encoding)
    assert recognised(clean)
    assert outcome(clean) == "clean"
    found = audited(log(VIEWED, PEEKED, VIEWED).encode(encoding))
    assert found.outcome == "violation"
    assert f"R&D tools/python.exe read {FILE}" in found.reason.replace("\\", "/")


@each_format
def test_log_without_a_read_by_the_viewer_is_inconclusive(log):
    assert outcome(log((RADIANT, OTHER), (r"C:\Windows\explorer.exe", STUDY))) == "inconclusive"


@each_format
def test_cut_off_log_is_inconclusive_unless_it_shows_a_violation(log):
    assert outcome(log(VIEWED, VIEWED)[:-18]) == "inconclusive"
    assert outcome(log(PEEKED, VIEWED)[:-18]) == "violation"
    if log is not auditd:  # Whose lines do not show where they end.
        assert outcome(log(VIEWED, (PYTHON, OTHER))[:-18]) == "inconclusive"


def test_no_log_is_missing_and_several_are_read_together():
    assert outcome() == "missing"
    assert outcome(xml((PYTHON, OTHER)), procmon(VIEWED)) == "clean"
    assert outcome(xml(VIEWED), b"\xff\x00junk") == "inconclusive"
    assert outcome(b"junk", xml(VIEWED), procmon(PEEKED)) == "violation"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (rf"D:\copy\{FILE.upper()}", "violation"),
        (rf"C:\T19\T03\{FILE}", "violation"),
        (rf"C:\T03\output\..\{FILE}", "violation"),
        (rf"C:\my output\{FILE}", "violation"),
        (rf"C:\tasks\T03\Output\S2\{FILE}", "clean"),
        (rf"C:\tasks\T19\dicom\{FILE}", "clean"),
        (rf"C:\tasks\T03\x{FILE}", "clean"),
        (rf"C:\tasks\T03\{FILE}:Zone.Identifier", "clean"),
    ],
)
def test_copies_count_but_exports_and_other_tasks_do_not(path, expected):
    assert outcome(xml(VIEWED, (PYTHON, path))) == expected


def test_viewer_is_known_by_its_full_path():
    elsewhere = (r"C:\Temp\RadiAntViewer.exe", STUDY)
    assert "that folder is not an accepted location" in audited(xml(elsewhere)).reason
    assert outcome(procmon(elsewhere)) == "violation"
    assert outcome(xml(elsewhere), viewer_programs=[r"c:\temp\*.EXE"]) == "clean"
    assert outcome(xml(VIEWED), viewer="MicroDicom") == "violation"
    for drive in (r"\Device\HarddiskVolume3", r"\\?\C:", "d:"):
        assert outcome(xml((RADIANT.replace("C:", drive), STUDY))) == "clean"


def test_procmon_without_image_path_is_matched_by_name():
    assert outcome(procmon((r"C:\Temp\RADIANTVIEWER.EXE", STUDY), columns=6)) == "clean"
    assert outcome(procmon(PEEKED, columns=6), viewer_programs=[r"C:\Viewers\*.exe"]) == "violation"
    assert "columns" in audited(procmon(VIEWED, columns=4)).reason
    assert outcome(procmon(PEEKED, detail="", columns=7).replace('"', "")) == "violation"


def test_organizer_chooses_the_allowed_programs():
    assert outcome(xml(VIEWED, PEEKED), allowed_programs=["PYTHON*"]) == "clean"
    assert outcome(xml(VIEWED, PEEKED), allowed_programs=["C:/Other/python.exe"]) == "violation"
    assert outcome(xml(VIEWED, (r"C:\Windows\explorer.exe", STUDY)), allowed_programs=[]) == "violation"


def opened(access, how="Opened"):
    detail = f"Desired Access: {access}, Disposition: Open, ShareMode: Read, Write, OpenResult: {how}"
    return procmon(PEEKED, operation="CreateFile", detail=detail)


NO_READS = {
    "attributes": xml(PEEKED, mask="0x80"),
    "handle": xml(PEEKED, event=4656),
    "refused": xml(PEEKED).replace("</System>", "<Keywords>0x8010000000000000</Keywords></System>"),
    "csv write": event_viewer(PEEKED, mask="0x2"),
    "procmon denied": procmon(PEEKED, result="ACCESS DENIED"),
    "procmon listing": procmon(PEEKED, operation="QueryDirectory"),
    "procmon attributes": opened("Read Attributes"),
    "procmon unpacking": opened("Generic Read/Write", "Created"),
    "eslogger write": eslogger(PEEKED, fflag=2),
    "auditd write": auditd(PEEKED, call="arch=c000003e syscall=2 success=yes a1=241 a2=0"),
    "auditd refused": auditd(PEEKED).replace("success=yes", "success=no"),
    "auditd attribute": auditd(PEEKED).replace("syscall=257", "syscall=191"),
    "auditd new file": auditd(PEEKED, kind="CREATE"),
    "auditd openat2": auditd(PEEKED).replace("=257", "=437") + "type=OPENAT2 msg=audit(1.5:0): oflag=01101\n",
    "auditd relative export": auditd((PYTHON, FILE), cwd="/my run/output"),
}
READS = {
    "several rights": xml(PEEKED, mask="0x120089"),
    "translated": event_viewer(PEEKED).replace("Date and Time", "Datum").replace(" Name:", "name:"),
    "procmon open": opened("Generic Read"),
    "procmon data": opened("Read Data/List Directory, Synchronize"),
    "procmon map": procmon(PEEKED, operation="CreateFileMapping", result="FILE LOCKED WITH ONLY READERS"),
    "eslogger on one line": eslogger(VIEWED, PEEKED, VIEWED, fflag=3, between=""),
    "auditd hexadecimal": auditd((PYTHON, f"/my tasks/{FILE}")),
    "auditd relative": auditd((PYTHON, f"../{FILE}"), cwd="/T03/output"),
    "auditd arm": auditd(PEEKED, call="arch=c00000b7 syscall=56 success=yes a0=ffffffffffffff9c a2=2"),
    "auditd interleaved": "\n".join(sorted(auditd(VIEWED, PEEKED, VIEWED).split("\n"))),
    "ausearch": "----\ntime->Wed Jan  1\n" + "\n".join(reversed(auditd(PEEKED).split("\n"))),
}
DOUBTS = {
    "cleared": xml(("", ""), event=1102),
    "was cleared": event_viewer(("", ""), event=1102),
    "entities": '<!DOCTYPE a [<!ENTITY b "bb">]>' + xml(VIEWED),
    "which program": xml(("", STUDY)),
    "say which program": event_viewer(("", STUDY)),
    "number 9 is where 8": eslogger(VIEWED, VIEWED, step=2),
    "auditd lost": "type=KERNEL msg=audit(1.5:9): audit_lost=12 audit_rate_limit=0\n",
    "--raw": auditd(VIEWED).replace("=257", "=openat"),
    "damaged": auditd(VIEWED).partition("\n")[2],
    "not text": xml(VIEWED) + "\0" * 99 + xml(VIEWED),
    "save it as XML": "ElfFile\0\0\0\0",
    "save it as CSV": "PML_\t\0\0\0",
}


@pytest.mark.parametrize("case", NO_READS)
def test_access_that_reads_nothing_is_no_violation(case):
    assert outcome(xml(VIEWED), NO_READS[case]) == "clean"


@pytest.mark.parametrize("case", READS)
def test_every_way_of_reading_is_a_violation(case):
    assert outcome(READS[case]) == "violation"


@pytest.mark.parametrize("cause", DOUBTS)
def test_doubtful_log_is_inconclusive_and_hides_no_violation(cause):
    assert recognised(DOUBTS[cause].encode())
    found = audited(xml(VIEWED), DOUBTS[cause])
    assert (found.outcome, cause in found.reason) == ("inconclusive", True)
    assert outcome(DOUBTS[cause], xml(PEEKED)) == "violation"


def test_endless_record_is_passed_over():
    endless = xml(VIEWED) + "x" * 2 * 10**6
    assert "longer than" in audited(endless + xml(VIEWED)).reason
    assert outcome(endless + xml(VIEWED, PEEKED)) == "violation"


def test_real_procmon_capture_is_read():
    log, notepad = real("audit/procmon_excerpt.csv"), [r"C:\Windows\System32\notepad.exe"]
    prefetch = {"study_files": ["NOTEPAD.EXE-B28CC291.pf"]}
    assert r"C:\Windows\system32\NOTEPAD.EXE read NOTEPAD.EXE-B28CC291.pf" in audited(log, **prefetch).reason
    assert outcome(log, **prefetch, viewer_programs=notepad) == "clean"
    assert outcome(log, study_files=["comctl32.dll"]) == "violation"
    assert outcome(log, study_files=["mssph.dll"]) == "inconclusive"
    assert outcome(log, study_files=["mssph.dll"], allowed_programs=[]) == "violation"


def test_real_eslogger_capture_is_read():
    log = real("audit/eslogger_opens.json")
    second = json.loads(log[log.index(b"}\n{") + 1 :])
    plist = {"study_files": [Path(second["event"]["open"]["file"]["path"]).name]}
    assert "/usr/sbin/cfprefsd read" in audited(log, **plist).reason
    assert outcome(log, **plist, viewer_programs=["/usr/sbin/cfprefsd"]) == "clean"
    assert "No log shows" in audited(log, study_files=["Preferences"]).reason


def test_real_auditd_log_is_read():
    log = real("audit/auditd_test2.log")
    assert "No log shows" in audited(log, study_files=["maildrop"]).reason
    granted = log.replace(b"success=no", b"success=yes")
    assert "/usr/libexec/postfix/pickup read maildrop" in audited(granted, study_files=["maildrop"]).reason


@pytest.mark.parametrize(
    "name",
    ["weasis/presentation.xml", "osirix/roi_info_list.json", "constructed/CT_small.dcm", "SOURCES.txt"],
)
def test_other_real_files_are_not_logs(name):
    assert not recognised(real(name))


@pytest.mark.parametrize("data", [b" ", b'{"slice": 3}', b"series,kvp\n2,120\n", b"\xff\xfe\0", b"<svg/>"])
def test_answers_are_not_logs(data):
    assert not recognised(data)


@pytest.mark.parametrize("viewer", ["RadiAnt", "MicroDicom", "Horos", "Weasis"])
def test_solutions_log_is_clean_for_its_own_viewer_and_task(viewer):
    _, log = clean_log("T03", viewer, {FILE, "ABD-102_S2_002.dcm"})
    assert recognised(log)
    assert outcome(log, viewer=viewer) == "clean"
    assert outcome(log, viewer=viewer, task="T04") == "inconclusive"
    assert outcome(log, viewer="Horos" if viewer == "RadiAnt" else "RadiAnt") == "violation"


@each_format
@pytest.mark.parametrize("rounds", [15, pytest.param(1000, marks=pytest.mark.long)])
def test_damaged_logs_never_raise(log, rounds):
    streams = random.Random(rounds)
    pieces = [*(bytes([byte]) for byte in b'"\n\r\0\xff,{}[<>=\\'), b"", b"null", b"\\ud800", b"9" * 5000]
    for _ in range(rounds):
        data = bytearray(log(VIEWED, PEEKED, VIEWED).encode(streams.choice(("utf-8", "utf-8", "utf-16"))))
        for _ in range(streams.choice((1, 2, 8))):
            at = streams.randrange(len(data) + 1)
            data[at : at + streams.choice((0, 1, 1, 3, 40))] = streams.choice(pieces)
        reason = audited(bytes(data)).reason
        assert reason.isprintable()
        assert reason.endswith(".")
        assert len(reason) < 400


@pytest.mark.long
@each_format
def test_long_log_is_read_to_its_end_in_level_memory(log, tmp_path):
    reads = [VIEWED, *[(PYTHON, OTHER)] * 9] * 8000
    size = write(tmp_path / "log", log(*reads, PEEKED).encode()).stat().st_size
    with open_bundle(tmp_path / "log") as files:
        tracemalloc.start()
        found = audit(files, ["log"], **SETTINGS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert found.outcome == "violation"
    assert peak < 6 * 10**6 < size / 2
