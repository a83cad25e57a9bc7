"""Tell which of a submission's flags still await a decision."""

from challenge.domain.access.visibility import Run
from challenge.models import Submission
from evaluation.contract import Flag


def is_cleared(flag: Flag, submission: Submission) -> bool:
    """Tell whether an organizer has let it pass. A flag that has since come to hold it is open again."""
    return (f"{flag.code} hold" if flag.hold else flag.code) in submission.cleared_flags


def count_open(run: Run) -> int:
    return sum(not is_cleared(flag, run.submission) for flag in run.require_result().flags)
