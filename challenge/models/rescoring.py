from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from challenge.models.challenges import Phase
from challenge.models.protocols import Protocol
from challenge.models.submissions import Submission


class Rescore(models.Model):
    """A phase's way from one protocol to another."""

    class State(models.TextChoices):
        OPEN = "open"
        SWITCHED = "switched"
        CANCELLED = "cancelled"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="rescores")
    old = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    new = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    reason = models.TextField()
    announced = models.BooleanField(default=True)  # The board says that a correction is under way.
    # The site began it, because the old protocol's verifier was replaced by a newer version.
    is_upgrade = models.BooleanField(default=False)
    organizers_asked = models.BooleanField(default=False)  # Since the upgrade would change a score.
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    waived = models.ManyToManyField(Submission, related_name="+")
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["phase"], condition=Q(state="open"), name="one_open_rescore")
        ]

    def __str__(self) -> str:
        return f"{self.old} to {self.new}"
