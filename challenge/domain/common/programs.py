"""Recognize phases that the organizers' own program scores, and submissions without a private score."""

from django.db.models import Q

from challenge.models import Phase
from evaluation.contract import Flag
from evaluation.pipeline import kinds

NO_PRIVATE_SCORE = Flag(
    code="no-private-score",
    message="The scoring program gave no score on the private cases. Its log says why.",
)
LACKS_PRIVATE_SCORE = Q(flags__has_key=NO_PRIVATE_SCORE.code)  # It selects evaluations.


def is_scored_by_program(phase: Phase) -> bool:
    verifier = kinds.load_if_installed(phase.task.kind)
    return verifier is not None and verifier.runs_program
