"""Find the flags (warnings raised while scoring a submission) that still need an organizer's decision."""

from challenge.domain.access.visibility import SubmissionView
from challenge.models import Submission
from evaluation.contract import Flag


def is_cleared(flag: Flag, submission: Submission) -> bool:
    """Return whether an organizer has reviewed and accepted a warning (flag) raised while scoring a
    submission.

    If a later scoring makes the same warning keep the submission off the leaderboard, the earlier acceptance
    does not count.
    """
    return submission.has_cleared(flag.code, hold=flag.hold)


def count_open(view: SubmissionView) -> int:
    """Count the warnings (flags) in a submission's result that still need an organizer's decision."""
    return sum(not is_cleared(flag, view.submission) for flag in view.require_result().flags)
