"""The report of `medalist verify`: what was checked, and which problems were found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class IntegrityProblem:
    """One thing that `medalist verify` found damaged, or could not check."""

    code: str
    subject: str  # A file's digest, or the id of a submission, phase, protocol or snapshot.
    message: str


@dataclass
class IntegrityReport:
    """How many things of each type `medalist verify` checked, what is damaged, and what it had to skip."""

    checked: Counter[str] = field(default_factory=Counter)
    faults: list[IntegrityProblem] = field(default_factory=list)
    not_checked: list[IntegrityProblem] = field(default_factory=list)

    def add_problem(self, code: str, subject: object, message: str) -> None:
        self.faults.append(IntegrityProblem(code, str(subject), message))

    def add_skipped(self, code: str, subject: object, message: str) -> None:
        self.not_checked.append(IntegrityProblem(code, str(subject), message))
