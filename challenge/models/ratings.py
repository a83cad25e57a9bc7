"""Tables for the images and texts from submissions that organizers rate by hand, and for their ratings."""

from django.conf import settings
from django.db import models

from challenge.models.challenges import Phase
from challenge.models.submissions import Evaluation


class RatedItem(models.Model):
    """A picture or text from a scored submission about which organizers may be asked a yes-or-no question."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="items")
    case = models.CharField(max_length=200)
    key = models.CharField(max_length=100)
    question = models.TextField()
    picture = models.CharField(max_length=300, blank=True)
    text = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.question


class Rating(models.Model):
    """One organizer's yes-or-no rating of an item (a picture or text from a submission).

    It is keyed by the item's content, so it applies to every submission with that item.
    """

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="ratings")
    rater = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    case = models.CharField(max_length=200)
    key = models.CharField(max_length=100)
    yes = models.BooleanField()
    given_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["phase", "rater", "case", "key"], name="rated_once_each")
        ]

    def __str__(self) -> str:
        return f"{self.case} {self.key[:12]}"
