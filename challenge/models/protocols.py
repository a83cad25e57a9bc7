"""Tables for protocols, which fix how a phase is scored, and for the uploads of ground truth that create
them.
"""

import uuid

from django.db import models
from django.db.models.functions import Now

from challenge.models.challenges import Phase
from challenge.models.files import StoredFile
from evaluation.contract import Metric, RankingRules


class Protocol(models.Model):
    """The ground truth, settings and version of the scoring code by which a phase is scored.

    A protocol never changes. A correction creates a new one.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.CASCADE, related_name="protocols")
    truth = models.ForeignKey(StoredFile, models.PROTECT, related_name="+", verbose_name="ground truth")
    truth_name = models.CharField("ground truth file name", max_length=255)
    rubric = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    ratings = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    # If the phase takes algorithms: how they are run, and the archive of the cases' hidden inputs.
    algorithm = models.JSONField(null=True)
    inputs = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    inputs_name = models.CharField(max_length=255, blank=True)
    # These fields are copied from the rubric, which is too large to load for every page.
    truth_sha256 = models.CharField("ground truth SHA-256", max_length=64)
    verifier_version = models.PositiveIntegerField()
    settings = models.JSONField()
    metric_definitions = models.JSONField()
    ranking_rules = models.JSONField(null=True)
    queue = models.CharField(max_length=10)
    split_sizes = models.JSONField()
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.id.hex[:8]

    @property
    def metrics(self) -> list[Metric]:
        return [Metric.model_validate(definition) for definition in self.metric_definitions]

    @property
    def ranking(self) -> RankingRules | None:
        """Return the ranking that comes with this protocol's settings, such as a preset's, if any."""
        return RankingRules.model_validate(self.ranking_rules) if self.ranking_rules else None


class TruthUpload(models.Model):
    """An upload of ground truth and settings.

    Once a worker has validated it, it becomes a version of the phase's scoring rules (a protocol).
    """

    class Status(models.TextChoices):
        VALIDATING = "validating"
        ACCEPTED = "accepted"
        REFUSED = "refused"
        FAILED = "failed"
        CANCELLED = "cancelled"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="truth_uploads")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    filename = models.CharField(max_length=255)
    # If `file` holds only some files to replace, these name the protocol and the folder that they go into.
    base = models.ForeignKey(Protocol, models.CASCADE, null=True, related_name="+")
    folder = models.CharField(max_length=255, blank=True)
    settings = models.JSONField(default=dict)
    ratings = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    # If the phase takes algorithms: how they are run, and the archive of the cases' hidden inputs.
    algorithm = models.JSONField(null=True)
    inputs = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    inputs_name = models.CharField(max_length=255, blank=True)
    reason = models.TextField(blank=True)
    announced = models.BooleanField(default=True)
    # If the site began this upload itself, the version of the verifier to which it is upgrading the phase.
    upgrades_to = models.PositiveIntegerField(null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.VALIDATING)
    problems = models.JSONField(default=list)
    protocol = models.OneToOneField(Protocol, models.CASCADE, null=True, related_name="upload")
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.filename
