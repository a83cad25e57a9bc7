import uuid

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from challenge.models.challenges import Phase
from challenge.models.submissions import Submission
from challenge.models.teams import Team


class Upload(models.Model):
    """A file that arrives in pieces."""

    class Purpose(models.TextChoices):
        RUN = "run"  # Its last byte makes it a submission.
        FORM = "form"  # It waits for an organizer's form to name it.

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    purpose = models.CharField(max_length=4, choices=Purpose)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="uploads")
    # The row outlives these, so that its pieces are still cleared away.
    phase = models.ForeignKey(Phase, models.SET_NULL, null=True, related_name="uploads")
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="uploads")
    filename = models.CharField(max_length=255)
    metadata = models.TextField()  # As its sender wrote it.
    details = models.JSONField(default=dict)
    sha256 = models.CharField(max_length=64, blank=True)  # If its sender gave one.
    key_sha256 = models.CharField(max_length=64, blank=True)
    length = models.BigIntegerField()
    offset = models.BigIntegerField(default=0)
    writer = models.UUIDField(null=True)  # The one request that may add a piece.
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)
    completed_at = models.DateTimeField(null=True)

    # From a run's last byte until its outcome: some process is making it a submission, or was until then.
    settling_until = models.DateTimeField(null=True)
    submission = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="+")
    repeat = models.BooleanField(default=False)
    refusal = models.JSONField(null=True)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.CheckConstraint(condition=Q(offset__lte=F("length")), name="upload_keeps_its_length")
        ]

    def __str__(self) -> str:
        return self.filename

    @property
    def folder(self) -> str:
        return f"uploads/{self.id.hex}"


class Piece(models.Model):
    """One stored object of an upload. The row is written after it, together with the new offset."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    start = models.BigIntegerField()
    size = models.BigIntegerField()
    storage_name = models.CharField(max_length=100)

    class Meta:
        ordering = ["start"]
        constraints = [models.UniqueConstraint(fields=["upload", "start"], name="one_piece_per_offset")]

    def __str__(self) -> str:
        return self.storage_name
