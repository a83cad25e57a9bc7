"""Find out which of the flags that a verifier raised on a submission still need an organizer's decision."""

from challenge.domain.access.visibility import SubmissionView
from challenge.models import Submission
from evaluation.contract import Flag


def is_cleared(flag: Flag, submission: Submission) -> bool:
    """Return whether an organizer has accepted a flag.

    If it later asks for a hold, it needs a new decision.
    """
    return submission.has_cleared(flag.code, hold=flag.hold)


def count_open(view: SubmissionView) -> int:
    """Count the flags in a submission's Result that still need an organizer's decision."""
    return sum(not is_cleared(flag, view.submission) for flag in view.require_result().flags)
