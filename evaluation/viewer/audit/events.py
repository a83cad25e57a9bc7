"""The common events that all formats of file-access log are parsed into."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.viewer.audit.scope import StudyScope


class FileRead(NamedTuple):
    """A log event in which a program read a file, or opened it for reading."""

    program: str
    path: str
    by_name: bool = False  # True if the log gives only the program's name, and not its path.


class LogGap(NamedTuple):
    """A sign that a file-access log is incomplete.

    `reason` is worded to follow the log's file name in a message.
    """

    reason: str


DAMAGED = LogGap("has a record that is damaged or cut off")


@dataclass(frozen=True)
class LogFormat:
    """A format of file-access log: how to recognize it, split it into records and parse them."""

    start: re.Pattern[str]  # Matches the start of a log.
    end: re.Pattern[str]  # Matches the end of each record.
    read: Callable[[Iterator[str], StudyScope], Iterator[FileRead | LogGap]]
