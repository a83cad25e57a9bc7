"""Tables for resumable uploads and their chunks."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from challenge.models.challenges import Phase
from challenge.models.submissions import Submission
from challenge.models.teams import Team


class Upload(models.Model):
    """A resumable upload: a file that arrives in chunks, possibly over several requests."""

    class Purpose(models.TextChoices):
        RUN = "run"  # The upload becomes a submission when its last byte arrives.
        FORM = "form"  # The upload waits until an organizer's form refers to it.

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    purpose = models.CharField(max_length=4, choices=Purpose)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="uploads")
    # The row outlives its phase and team, so that its chunks are still deleted.
    phase = models.ForeignKey(Phase, models.SET_NULL, null=True, related_name="uploads")
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="uploads")
    filename = models.CharField(max_length=255)
    metadata = models.TextField()  # The client's Upload-Metadata header, unchanged.
    details = models.JSONField(default=dict)
    sha256 = models.CharField(max_length=64, blank=True)  # The digest that the client announced, if any.
    key_sha256 = models.CharField(max_length=64, blank=True)
    weights_sha256 = models.CharField(max_length=64, blank=True)  # The weights for an algorithm's image.
    length = models.BigIntegerField()
    offset = models.BigIntegerField(default=0)
    writer = models.UUIDField(null=True)  # Identifies the one request that may add a chunk at present.
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)
    completed_at = models.DateTimeField(null=True)

    # This is set from a submission's last byte until it is accepted or refused. Until this time, one process
    # has the job of finalizing it. After it, any other may take over.
    settling_until = models.DateTimeField(null=True)
    submission = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="+")
    repeat = models.BooleanField(default=False)
    # If the submission was refused: the category, code and message of the refusal.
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
    """One stored chunk of a resumable upload.

    The row is written after the chunk, together with the new offset.
    """

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    start = models.BigIntegerField()
    size = models.BigIntegerField()
    storage_name = models.CharField(max_length=100)

    class Meta:
        ordering = ["start"]
        constraints = [models.UniqueConstraint(fields=["upload", "start"], name="one_piece_per_offset")]

    def __str__(self) -> str:
        return self.storage_name
