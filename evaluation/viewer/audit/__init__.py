"""Check the operating-system logs that a participant submits, to verify that only a DICOM viewer read a
task's images.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import printable
from evaluation.intake.text_streams import read_head, read_records
from evaluation.viewer.audit import auditd, eslogger, procmon, windows
from evaluation.viewer.audit.events import FileRead, LogFormat, LogGap
from evaluation.viewer.audit.programs import VIEWERS, ProgramPatterns
from evaluation.viewer.audit.scope import StudyScope, base_name

_FORMATS = (windows.XML, windows.CSV, procmon.QUOTED, procmon.PLAIN, eslogger.JSON, auditd.LINES)
_BINARY = {"ElfFile\0": "XML from Event Viewer", "PML_": "CSV from Process Monitor"}


@dataclass(frozen=True)
class Audit:
    """Whether a task's file-access logs show that only permitted programs read its DICOM files, with an
    explanation for the participant.
    """

    outcome: Literal["clean", "violation", "missing", "inconclusive"]
    reason: str


def is_log(files: Bundle, name: str) -> bool:
    """Return whether a file starts like a file-access log in a known format, even an unsupported one."""
    try:
        head = read_head(files, name)
    except IntakeError:
        return False
    return head.startswith(tuple(_BINARY)) or _detect_format(head) is not None


def audit(
    files: Bundle,
    names: Sequence[str],
    *,
    task: str,
    study_files: Collection[str],
    viewer: str,
    viewer_programs: Sequence[str],
    allowed_programs: Sequence[str],
) -> Audit:
    """Check which programs read a task's DICOM files, according to the submitted file-access logs in `names`.

    A read by a forbidden program is a violation, whatever else is wrong with the logs. `study_files` are file
    names without folders.
    """
    if not names:
        return Audit(
            "missing",
            "There is no file-access log in this task's folder, so it is unknown which programs read the "
            "study.",
        )
    scope = StudyScope(task, study_files)
    viewers = ProgramPatterns([*VIEWERS.get(viewer, ()), *viewer_programs])
    allowed = ProgramPatterns(allowed_programs)
    doubt, viewed = None, False
    events = ((name, event) for name in names for event in _read_events(files, name, scope))
    for name, event in events:
        if isinstance(event, LogGap):
            doubt = doubt or f"{name} {event.reason}."
        elif not scope.contains(event.path):
            continue
        elif not event.program:
            doubt = doubt or (
                f"The file-access log {name} does not say which program read {base_name(event.path)}, "
                "so it cannot show that only allowed programs did."
            )
        elif viewers.include(event):
            viewed = True
        elif not allowed.include(event):
            return Audit("violation", _describe_violation(name, event, viewer, viewers))
    if doubt or not viewed:
        unseen = f"No log shows {viewer} reading the study: start recording before the study is opened."
        return Audit("inconclusive", printable(doubt or unseen))
    return Audit("clean", f"The study was read by {viewer}, and by no program that is not allowed.")


def _detect_format(head: str) -> LogFormat | None:
    return next((each for each in _FORMATS if each.start.match(head)), None)


def _read_events(files: Bundle, name: str, scope: StudyScope) -> Iterator[FileRead | LogGap]:
    try:
        head = read_head(files, name)
        if kind := _detect_format(head):
            yield from kind.read(read_records(files, name, kind.end), scope)
        else:
            fix = next((f": save it as {how}" for mark, how in _BINARY.items() if head.startswith(mark)), "")
            yield LogGap(f"is not a kind of log that can be read{fix}")
    except IntakeError as error:
        yield LogGap(error.message.removeprefix(f"{name} ").partition(". ")[0].rstrip("."))


def _describe_violation(name: str, read: FileRead, viewer: str, viewers: ProgramPatterns) -> str:
    finding = f"{name} shows that {read.program[-200:]} read {base_name(read.path)}"
    if viewers.have_name(read.program):
        return printable(
            f"{finding}, but that folder is not an accepted location for {viewer}. Install it in its usual "
            "folder."
        )
    return printable(f"{finding}, which only {viewer} may read.")
