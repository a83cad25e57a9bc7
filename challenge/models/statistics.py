"""Tables for the computed statistics of leaderboards, and for the snapshots of final ones."""

import uuid

from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from challenge.models.challenges import Phase
from challenge.models.protocols import Protocol


class Statistics(models.Model):
    """The intervals, tests and chart data of one leaderboard or subgroup.

    A background job can always recompute them.
    """

    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="statistics")
    board = models.CharField(max_length=10)
    # The metric that ranks the leaderboard. It is empty for the primary metric.
    metric = models.CharField(max_length=100, blank=True)
    # The subgroup, such as `modality:CT`. It is empty for all cases.
    cut = models.CharField(max_length=255, blank=True)
    # Null while the statistics are up to date. Each change of the leaderboard sets a new random value, so
    # that a job can tell if its work became outdated while it ran.
    wanted = models.UUIDField(null=True)
    standings = models.TextField(blank=True)  # JSON with each submission's ranks and intervals.
    analysis = models.TextField(blank=True)  # JSON with the numbers behind the charts.

    class Meta:
        verbose_name_plural = "statistics"
        constraints = [
            models.UniqueConstraint(fields=["protocol", "board", "metric", "cut"], name="statistics_once")
        ]

    def __str__(self) -> str:
        return f"{self.board} {self.metric} {self.cut}"


class Snapshot(models.Model):
    """A permanent, citable copy of a phase's final leaderboard. A correction adds a further snapshot."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.PROTECT, related_name="snapshots")
    number = models.PositiveIntegerField()
    document = models.TextField()  # JSON that never changes, and that has ids but no names.
    # The digest of the document when it was written, which `medalist verify` checks.
    sha256 = models.CharField(max_length=64)
    names = models.JSONField()  # The names are kept apart from the document, so that one can be erased.
    created_at = models.DateTimeField(db_default=Now(), editable=False)
    # Set when the challenge becomes a draft again. The snapshot may have been cited, so it stays public.
    was_published = models.BooleanField(default=False)
    withdrawn_at = models.DateTimeField(null=True)
    withdrawal_reason = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["phase", "number"], name="snapshot_numbered_once")]

    def __str__(self) -> str:
        return f"{self.phase}, version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("snapshot", args=[self.id])
