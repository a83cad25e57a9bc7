"""What `verify` found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    code: str
    subject: str  # A file's digest, or the id of a run, phase, protocol or snapshot.
    message: str


@dataclass
class Report:
    checked: Counter[str] = field(default_factory=Counter)
    faults: list[Finding] = field(default_factory=list)
    not_checked: list[Finding] = field(default_factory=list)

    def fault(self, code: str, subject: object, message: str) -> None:
        self.faults.append(Finding(code, str(subject), message))

    def skip(self, code: str, subject: object, message: str) -> None:
        self.not_checked.append(Finding(code, str(subject), message))
