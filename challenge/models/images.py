"""The table of the image browser's cache. Any of its rows may be deleted at any time."""

import uuid

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from challenge.models.accounts import User
from challenge.models.jobs import Job
from challenge.models.protocols import Protocol
from challenge.models.submissions import Submission


class CaseImage(models.Model):
    """A case's scan, ground truth or prediction, which a job prepares when someone first wants to see it.

    The file is not a StoredFile, because it is never backed up and is deleted as soon as the cache is full.
    """

    class Layer(models.TextChoices):
        SCAN = "scan"
        TRUTH = "truth", "ground truth"
        PREDICTION = "prediction"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    # Only a prediction has a submission. All submissions share a scan and a ground truth.
    submission = models.ForeignKey(Submission, models.CASCADE, null=True, related_name="+")
    case = models.TextField()
    layer = models.CharField(max_length=10, choices=Layer)
    job = models.ForeignKey(Job, models.CASCADE, related_name="images")
    requested_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    size = models.BigIntegerField(null=True)  # The file's size, once there is a file.
    why_absent = models.TextField(blank=True)  # The scoring code's words, if the case has no such image.
    used_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["protocol", "case", "layer"], condition=Q(submission=None), name="one_shared_image"
            ),
            models.UniqueConstraint(fields=["protocol", "case", "submission"], name="one_predicted_image"),
        ]

    def __str__(self) -> str:
        return f"{self.layer} of {self.case}"

    @property
    def storage_name(self) -> str:
        return f"images/{self.pk.hex}"
