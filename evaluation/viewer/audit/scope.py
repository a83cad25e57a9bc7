"""Decide which of the paths in a file-access log are files of a task's study."""

import posixpath
import re
from collections.abc import Collection

_DEVICE = re.compile(r"^(?:/device/harddiskvolume\d+|/{1,2}[?.]{1,2}/[a-z]:)(?=/)")
_TASK = re.compile(r"t(?:0[1-9]|1\d|20)")


def normalize_path(path: str) -> str:
    """Return a path in lower case, with forward slashes and a drive letter in place of a Windows device."""
    return posixpath.normpath(_DEVICE.sub(_drive, path.lower().replace("\\", "/")))


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


class StudyScope:
    """The file names of one task's study, for filtering the records of a file-access log."""

    def __init__(self, task: str, study_files: Collection[str]) -> None:
        self._task = task.lower()
        self._names = {name.lower() for name in study_files}
        # auditd writes a path in hexadecimal if it has a space.
        ends = {case(name[-4:]) for name in study_files for case in (str, str.lower, str.upper)}
        self._ends = {end.lower() for end in ends}
        self._hexadecimal_ends = {end.encode().hex().upper() for end in ends}

    def is_mentioned(self, record: str) -> bool:
        """Return whether a raw log record might mention a study file.

        This fast test may give false positives.
        """
        return any(map(record.lower().__contains__, self._ends))

    def is_mentioned_in_hexadecimal(self, record: str) -> bool:
        return any(map(record.__contains__, self._hexadecimal_ends))

    def contains(self, path: str) -> bool:
        """Return whether a logged path is one of this task's DICOM files, or a copy with the same name.

        Files under `output/` or in another task's folder do not count.
        """
        *folders, name = normalize_path(path).split("/")
        if name not in self._names or "output" in folders:
            return False
        return next(filter(_TASK.fullmatch, reversed(folders)), self._task) == self._task


def _drive(match: re.Match[str]) -> str:
    return match[0][-2:] if match[0].endswith(":") else "c:"
