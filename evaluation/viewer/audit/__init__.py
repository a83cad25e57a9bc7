"""Whether a file-access log shows that the viewer, and no other program, read a task's study."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import printable
from evaluation.intake.text_streams import read_head, read_records
from evaluation.viewer.audit import auditd, eslogger, procmon, windows
from evaluation.viewer.audit.events import Format, Gap, Read
from evaluation.viewer.audit.programs import VIEWERS, Programs
from evaluation.viewer.audit.scope import Scope, base_name

_FORMATS = (windows.XML, windows.CSV, procmon.QUOTED, procmon.PLAIN, eslogger.JSON, auditd.LINES)
_BINARY = {"ElfFile\0": "XML from Event Viewer", "PML_": "CSV from Process Monitor"}


@dataclass(frozen=True)
class Audit:
    outcome: Literal["clean", "violation", "missing", "inconclusive"]
    reason: str


def is_log(files: Bundle, name: str) -> bool:
    try:
        head = read_head(files, name)
    except IntakeError:
        return False
    return head.startswith(tuple(_BINARY)) or _format(head) is not None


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
    """A violation stands whatever else is wrong with the logs. `study_files` are base names."""
    if not names:
        return Audit("missing", "There is no file-access log in this task's folder.")
    scope = Scope(task, study_files)
    viewers, allowed = Programs([*VIEWERS.get(viewer, ()), *viewer_programs]), Programs(allowed_programs)
    doubt, viewed = None, False
    events = ((name, event) for name in names for event in _events(files, name, scope))
    for name, event in events:
        if isinstance(event, Gap):
            doubt = doubt or f"{name} {event.fault}."
        elif not scope.holds(event.path):
            continue
        elif not event.program:
            doubt = doubt or f"{name} does not say which program read {base_name(event.path)}."
        elif viewers.include(event):
            viewed = True
        elif not allowed.include(event):
            return Audit("violation", _violation(name, event, viewer, viewers))
    if doubt or not viewed:
        unseen = f"No log shows {viewer} reading the study: start recording before the study is opened."
        return Audit("inconclusive", printable(doubt or unseen))
    return Audit("clean", f"The study was read by {viewer}, and by no program that is not allowed.")


def _format(head: str) -> Format | None:
    return next((each for each in _FORMATS if each.start.match(head)), None)


def _events(files: Bundle, name: str, scope: Scope) -> Iterator[Read | Gap]:
    try:
        head = read_head(files, name)
        if kind := _format(head):
            yield from kind.read(read_records(files, name, kind.end), scope)
        else:
            cure = next((f": save it as {how}" for mark, how in _BINARY.items() if head.startswith(mark)), "")
            yield Gap(f"is not a kind of log that can be read{cure}")
    except IntakeError as error:
        yield Gap(error.message.removeprefix(f"{name} ").partition(". ")[0].rstrip("."))


def _violation(name: str, read: Read, viewer: str, viewers: Programs) -> str:
    said = f"{name} shows that {read.program[-200:]} read {base_name(read.path)}"
    if viewers.have_name(read.program):
        return printable(f"{said}, and the challenge does not know {viewer} in that folder.")
    return printable(f"{said}, which only {viewer} may read.")
