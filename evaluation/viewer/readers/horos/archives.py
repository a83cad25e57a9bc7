"""What both kinds of Cocoa archive are read into. A class's name is only ever compared, never looked up."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evaluation.intake import IntakeError

DEEPEST = 64
MOST_VALUES = 1_000_000


class Instance(NamedTuple):
    """Any object but an array, a string, a number or data, which become Python's own."""

    classes: Mapping[str, int]  # Its class and those that it descends from, with their versions.
    fields: list[Any]  # In the order in which they were saved.
    keyed: Mapping[str, Any]  # Those that were saved by name.


class Allowance:
    """A shared object counts each time that it is used, since whoever reads it works on it each time."""

    def __init__(self, name: str) -> None:
        self._name, self.spent = name, 0

    def spend(self, values: int = 1, *, size: int = 0) -> None:
        self.spent += values + size // 100
        if self.spent > MOST_VALUES:
            message = f"{self._name} has more than {MOST_VALUES:,} values. Save only what the task asks for."
            raise IntakeError("too-large", message, self._name)
