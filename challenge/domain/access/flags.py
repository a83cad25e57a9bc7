"""Find the flags (warnings raised while scoring a submission) that still need an organizer's decision."""

from challenge.domain.access.visibility import SubmissionView
from challenge.models import Submission
from evaluation.contract import Flag


def is_cleared(flag: Flag, submission: Submission) -> bool:
    """Return whether an organizer has accepted a flag, which is a warning raised while scoring a submission.

    If the flag later asks to keep the submission off the leaderboard, it needs a new decision.

    If it later asks for a hold, it needs a new decision.
    """
    return submission.has_cleared(flag.code, hold=flag.hold)


def count_open(view: SubmissionView) -> int:
    """Count the warnings (flags) in a submission's result that still need an organizer's decision."""
    return sum(not is_cleared(flag, view.submission) for flag in view.require_result().flags)
