"""The table of re-scores, each of which moves a phase to new ground truth, settings or new scoring code."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from challenge.models.challenges import Phase
from challenge.models.protocols import Protocol
from challenge.models.submissions import Submission


class RescoreQuerySet(models.QuerySet["Rescore"]):
    def open(self) -> "RescoreQuerySet":
        """Select the re-scores that are still open: their new scores have been neither
        applied nor cancelled.
        """
        return self.filter(state=Rescore.State.OPEN)

    def open_upgrades(self) -> "RescoreQuerySet":
        """Select the open re-scores that the site began itself, because the scoring code
        has a new version.
        """
        return self.open().filter(is_upgrade=True)


class Rescore(models.Model):
    """The re-scoring of a phase's submissions with new ground truth, settings or scoring code.

    The leaderboard keeps its old scores until the new ones are applied.
    """

    class State(models.TextChoices):
        OPEN = "open"
        SWITCHED = "switched"
        CANCELLED = "cancelled"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="rescores")
    old = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    new = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    reason = models.TextField()
    # Whether the leaderboard says that a correction is under way.
    announced = models.BooleanField(default=True)
    # True if the site began the re-score, because the old protocol's verifier was replaced by a newer
    # version.
    is_upgrade = models.BooleanField(default=False)
    # True once the organizers have been asked to approve an upgrade that changes a score.
    organizers_asked = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    # Submissions that failed under the new protocol, and that the organizers chose not to wait for.
    waived = models.ManyToManyField(Submission, related_name="+")
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    objects = RescoreQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["phase"], condition=Q(state="open"), name="one_open_rescore")
        ]

    def __str__(self) -> str:
        return f"{self.old} to {self.new}"
