"""Types shared by the readers of Apple's two archive formats, NSArchiver and NSKeyedArchiver.

Class names in an archive are only compared as text, and never used to look up code.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from evaluation.intake import IntakeError

MAX_DEPTH = 64
MAX_VALUES = 1_000_000


@dataclass(frozen=True)
class Instance:
    """An object from an Apple archive, other than the arrays, strings, numbers and data that Python has."""

    classes: Mapping[str, int]  # The version of its class and of each ancestor, by class name.
    fields: list[object]  # In the order in which they were saved.
    keyed: Mapping[str, object]  # The fields that were saved by name.


class ValueBudget:
    """Limits how many values an archive may expand to. A shared object counts each time that it is used."""

    def __init__(self, name: str) -> None:
        self._name, self.spent = name, 0

    def spend(self, values: int = 1, *, size: int = 0) -> None:
        """Add to the count of values decoded from an Apple archive, and raise IntakeError if there are too
        many.

        Every 100 bytes of `size` count as one value.
        """
        self.spent += values + size // 100
        if self.spent > MAX_VALUES:
            message = f"{self._name} has more than {MAX_VALUES:,} values. Save only what the task asks for."
            raise IntakeError("too-large", message, self._name)
