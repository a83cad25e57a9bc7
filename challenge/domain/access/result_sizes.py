"""Measure the size of stored scoring results without loading them, so that rate limits can allow for large
ones.
"""

from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Length

from challenge.domain.access import visibility
from challenge.models import Protocol, SplitResult, Submission, User


def of_submission(reader: User, submission: Submission, split: str | None) -> int:
    """Return the length in characters of a submission's stored scores (JSON) that a user may see, or 0 if
    none.
    """
    evaluation = submission.active_evaluation()
    splits = visibility.visible_scores(reader, submission.phase, evaluation.protocol).splits
    shown = next((each for each in splits if not split or each == split), None)
    return _size(evaluation.results.filter(split=shown)) if shown else 0


def under_protocol(protocol: Protocol, split: str, submission: UUID) -> int:
    """Return the length in characters of a submission's stored scores (JSON) on the public or the private
    cases.

    Return 0 if it has no such scores.
    """
    results = SplitResult.objects.filter(evaluation__protocol=protocol, evaluation__submission=submission)
    return _size(results.filter(split=split))


def _size(results: QuerySet[SplitResult]) -> int:
    return results.values_list(Length("document"), flat=True).first() or 0
