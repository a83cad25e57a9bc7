"""Decide who may see which challenges, submissions, scores and files.

Pages, the API, emails, exports and downloads all use these rules, and have none of their own.
"""

from challenge.domain.access.visibility.algorithms import (
    batches_with_details,
    batches_with_progress,
    hides_outputs,
)
from challenge.domain.access.visibility.images import VisibleImages, visible_images
from challenge.domain.access.visibility.leaderboards import (
    Leaderboard,
    case_metrics,
    chart_data,
    comparable_metrics,
    leaderboard_for,
    own_case_metrics,
    placings_for,
)
from challenge.domain.access.visibility.method_papers import papers
from challenge.domain.access.visibility.readers import (
    Reader,
    agreements,
    attachments,
    awaits_agreement,
    challenges,
    organizes,
    require_agreement,
    require_materials,
    snapshots,
    submissions,
)
from challenge.domain.access.visibility.results import (
    SubmissionView,
    own_submissions,
    problems_of,
    submission_status,
    submission_with_case_list,
    submission_with_result,
)
from challenge.domain.access.visibility.scores import (
    VisibleScores,
    filter_for_own_scores,
    publicly_visible_scores,
    visible_scores,
)

__all__ = [
    "Leaderboard",
    "Reader",
    "SubmissionView",
    "VisibleImages",
    "VisibleScores",
    "agreements",
    "attachments",
    "awaits_agreement",
    "batches_with_details",
    "batches_with_progress",
    "case_metrics",
    "challenges",
    "chart_data",
    "comparable_metrics",
    "filter_for_own_scores",
    "hides_outputs",
    "leaderboard_for",
    "organizes",
    "own_case_metrics",
    "own_submissions",
    "papers",
    "placings_for",
    "problems_of",
    "publicly_visible_scores",
    "require_agreement",
    "require_materials",
    "snapshots",
    "submission_status",
    "submission_with_case_list",
    "submission_with_result",
    "submissions",
    "visible_images",
    "visible_scores",
]
