import uuid

from django.conf import settings
from django.db import models
from django.urls import reverse

from challenge.models.challenges import Phase
from challenge.models.files import StoredFile
from challenge.models.protocols import Protocol
from challenge.models.teams import Team


class Submission(models.Model):
    class Charge(models.TextChoices):
        RESERVED = "reserved"  # Counts against the quota until its first outcome settles it.
        CHARGED = "charged"
        FREE = "free"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.PROTECT, related_name="submissions")
    team = models.ForeignKey(Team, models.PROTECT, related_name="submissions")
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    filename = models.CharField(max_length=255)
    received_at = models.DateTimeField()
    charge = models.CharField(max_length=10, choices=Charge, default=Charge.RESERVED)

    class Meta:
        ordering = ["-received_at"]
        indexes = [models.Index(fields=["phase", "team", "received_at"])]

    def __str__(self) -> str:
        return self.id.hex[:8]

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.id])


class IdempotencyKey(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    phase = models.ForeignKey(Phase, models.CASCADE, related_name="+")
    key_sha256 = models.CharField(max_length=64)
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "phase", "key_sha256"], name="key_used_once")]

    def __str__(self) -> str:
        return self.key_sha256[:12]


class Evaluation(models.Model):
    """One submission under one protocol."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SCORED = "scored"
        INVALID = "invalid"  # Their file.
        FAILED = "failed"  # Our fault.
        CANCELLED = "cancelled"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="evaluations")
    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="evaluations")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    problems = models.JSONField(default=list)  # Those found from the manifest, which a team always sees.
    held = models.BooleanField(default=False)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "protocol"], name="one_evaluation_each")]

    def __str__(self) -> str:
        return f"{self.submission_id.hex[:8]} under {self.protocol_id.hex[:8]}"

    @property
    def finished(self) -> bool:
        return self.status not in self.UNFINISHED


class SplitResult(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    split = models.CharField(max_length=10)
    metrics = models.JSONField()
    document = models.TextField()  # The Result's JSON, as text: PostgreSQL's jsonb would reorder its keys.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "split"], name="one_result_per_split")]

    def __str__(self) -> str:
        return self.split


class StoredArtifact(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="artifacts")
    name = models.CharField(max_length=255)
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "name"], name="artifact_name_unique")]

    def __str__(self) -> str:
        return self.name


class BoardEntry(models.Model):
    """A team's counting run. Rows belong to a protocol, so a board cannot mix two."""

    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="board")
    split = models.CharField(max_length=10)
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="+")
    metrics = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["protocol", "split", "team"], name="one_entry_per_team")
        ]

    def __str__(self) -> str:
        return f"{self.team} on {self.split}"
