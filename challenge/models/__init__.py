"""Tables and their constraints. The rules that change them are in `challenge.domain`."""

from challenge.models.accounts import ApiToken, User
from challenge.models.challenges import Challenge, Feedback, Phase, Task
from challenge.models.files import CachedValue, StoredFile
from challenge.models.jobs import Job, Worker
from challenge.models.protocols import Protocol, Sample, TruthUpload
from challenge.models.runs import (
    BoardEntry,
    Evaluation,
    IdempotencyKey,
    SplitResult,
    StoredArtifact,
    Submission,
)
from challenge.models.teams import Membership, Team

__all__ = [
    "ApiToken",
    "BoardEntry",
    "CachedValue",
    "Challenge",
    "Evaluation",
    "Feedback",
    "IdempotencyKey",
    "Job",
    "Membership",
    "Phase",
    "Protocol",
    "Sample",
    "SplitResult",
    "StoredArtifact",
    "StoredFile",
    "Submission",
    "Task",
    "Team",
    "TruthUpload",
    "User",
    "Worker",
]
