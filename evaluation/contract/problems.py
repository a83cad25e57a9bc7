"""The errors, warnings and moderator flags with which scoring code reports something wrong or suspicious."""

from typing import Literal, Self

from pydantic import Field

from evaluation.contract.records import Record, Text
from evaluation.intake import IntakeError


class Problem(Record):
    """An error or warning about an upload, for the person who sent it. An error makes the upload invalid."""

    severity: Literal["error", "warning"]
    code: str
    file: Text | None = None
    case: Text | None = None
    message: Text

    @classmethod
    def error(cls, code: str, message: str, *, file: str | None = None, case: str | None = None) -> Self:
        return cls(severity="error", code=code, message=message, file=file, case=case)

    @classmethod
    def warning(cls, code: str, message: str, *, file: str | None = None, case: str | None = None) -> Self:
        return cls(severity="warning", code=code, message=message, file=file, case=case)

    @classmethod
    def unreadable(cls, error: IntakeError, *, case: str | None = None) -> Self:
        """Turn the exception that a file reader raised into an error for the uploader."""
        return cls.error(error.code, error.message, file=error.file, case=case)


class Flag(Record):
    """A note for moderators about a submission. With `hold`, it stays off the leaderboard until reviewed."""

    code: str
    case: Text | None = None
    message: Text
    hold: bool = False
    pictures: dict[str, str] = Field(
        {},
        description=(
            "The pictures that moderators see side by side with this note about a suspicious submission "
            "(flag), as a mapping from caption to file name."
        ),
    )
    splits: list[str] | None = Field(
        None,
        exclude=True,
        description=(
            "The parts of the test set (public, private) in whose results moderators see this note about a "
            "submission. Set it if the note depends on one part's ground truth, and its `case` does not "
            "tell which."
        ),
    )


class BadTruth(Exception):
    """Raised when the ground truth cannot be used, or does not fit the task's settings."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.problems = list(problems)


class ScoringFailed(Exception):
    """Raised when the organizers' scoring program gave no usable scores. The message is for them alone."""


class Unavailable(Exception):
    """Raised when a model or server that scoring needs is missing, or is not the one that the phase uses.

    The submission then waits in the queue, and its page shows the reason.
    """
