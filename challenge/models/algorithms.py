"""Tables for phases that take algorithms: the batches of inputs, the runs on them, and uploaded weights."""

from django.conf import settings
from django.db import models

from challenge.models.challenges import Challenge
from challenge.models.files import StoredFile
from challenge.models.protocols import Protocol
from challenge.models.submissions import Submission


class InputBatch(models.Model):
    """The inputs that an algorithm gets in one sandbox. They belong to one or more cases of one split."""

    EXAMPLE = "example"  # The split of the cases that are public, and are not scored.

    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="batches")
    # A digest of the inputs and of the settings that affect a run. Protocols that share it share the run.
    key = models.CharField(max_length=64)
    split = models.CharField(max_length=10)
    cases = models.JSONField()
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["protocol", "key"])]

    def __str__(self) -> str:
        return self.key[:12]


class AlgorithmRun(models.Model):
    """One run of a submitted algorithm on one batch of inputs.

    The algorithm can write hidden inputs into everything here, so teams see only their runs on examples.
    """

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="runs")
    key = models.CharField(max_length=64)  # That of the batch.
    finished_at = models.DateTimeField(null=True)
    cause = models.CharField(max_length=20, blank=True)  # Why it ended, as the sandbox names it.
    exit_status = models.IntegerField(null=True)
    seconds = models.FloatField(null=True)
    peak_memory_bytes = models.BigIntegerField(null=True)
    log = models.TextField(blank=True)
    outputs = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")  # A zip.
    problems = models.JSONField(default=list)  # What the latest check of the outputs found.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "key"], name="one_run_per_batch")]

    def __str__(self) -> str:
        return f"run {self.pk}"


class Weights(models.Model):
    """An archive of model weights that a user has uploaded, for their team's algorithms to use."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="weights")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    filename = models.CharField(max_length=255)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "weights"
        constraints = [models.UniqueConstraint(fields=["challenge", "user", "file"], name="weights_once")]

    def __str__(self) -> str:
        return self.filename
