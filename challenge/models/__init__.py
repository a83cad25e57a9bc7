"""The database tables and their constraints. The rules for changing them are in `challenge.domain`.

Rows that workers write take their times from the database, whose clock all hosts share.
"""

from challenge.models.accounts import ApiToken, FormerAddress, SiteSettings, User
from challenge.models.agreements import Acceptance, Agreement, Download
from challenge.models.algorithms import AlgorithmRun, InputBatch, Weights
from challenge.models.audit import AuditEvent, AuditText
from challenge.models.challenges import Challenge, Feedback, FormerSlug, Page, Phase, Scheme, Task
from challenge.models.files import CachedValue, StoredFile
from challenge.models.forum import Announcement, PrivateMessage, Reply, Subscription, Topic
from challenge.models.front_page import Person, Picture, Prize, Sponsor
from challenge.models.images import CaseImage
from challenge.models.jobs import Job, Stall, Turn, Worker
from challenge.models.materials import Attachment, Kit
from challenge.models.messages import Mail, Notice
from challenge.models.operations import Pairing, Tally
from challenge.models.papers import Paper, PaperExtension, PaperReminder
from challenge.models.protocols import Protocol, TruthUpload
from challenge.models.questions import Answer, Question
from challenge.models.ratings import RatedItem, Rating
from challenge.models.rescoring import Rescore
from challenge.models.statistics import Snapshot, Statistics
from challenge.models.submissions import (
    Arrival,
    BoardEntry,
    Evaluation,
    Exclusion,
    Failure,
    IdempotencyKey,
    ResultSection,
    SplitResult,
    StoredArtifact,
    Submission,
)
from challenge.models.teams import Grant, Invitation, Membership, Qualification, Registration, Sanction, Team
from challenge.models.uploads import Piece, Upload

__all__ = [
    "Acceptance",
    "Agreement",
    "AlgorithmRun",
    "Announcement",
    "Answer",
    "ApiToken",
    "Arrival",
    "Attachment",
    "AuditEvent",
    "AuditText",
    "BoardEntry",
    "CachedValue",
    "CaseImage",
    "Challenge",
    "Download",
    "Evaluation",
    "Exclusion",
    "Failure",
    "Feedback",
    "FormerAddress",
    "FormerSlug",
    "Grant",
    "IdempotencyKey",
    "InputBatch",
    "Invitation",
    "Job",
    "Kit",
    "Mail",
    "Membership",
    "Notice",
    "Page",
    "Pairing",
    "Paper",
    "PaperExtension",
    "PaperReminder",
    "Person",
    "Phase",
    "Picture",
    "Piece",
    "PrivateMessage",
    "Prize",
    "Protocol",
    "Qualification",
    "Question",
    "RatedItem",
    "Rating",
    "Registration",
    "Reply",
    "Rescore",
    "ResultSection",
    "Sanction",
    "Scheme",
    "SiteSettings",
    "Snapshot",
    "SplitResult",
    "Sponsor",
    "Stall",
    "Statistics",
    "StoredArtifact",
    "StoredFile",
    "Submission",
    "Subscription",
    "Tally",
    "Task",
    "Team",
    "Topic",
    "TruthUpload",
    "Turn",
    "Upload",
    "User",
    "Weights",
    "Worker",
]
