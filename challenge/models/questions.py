"""Tables for the questions that organizers ask on registration, and for people's answers."""

from django.db import models
from django.db.models import Q

from challenge.models.challenges import Challenge
from challenge.models.teams import Registration


class Question(models.Model):
    """One wording of a registration question.

    Rewording a question makes a new row with the same slug, so that each answer stays with what was asked.
    """

    class Type(models.TextChoices):
        SHORT_TEXT = "short-text", "Short text"
        LONG_TEXT = "long-text", "Long text"
        CHOICE = "choice", "One choice"
        TICK_BOX = "tick-box", "Tick box"

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="questions")
    slug = models.SlugField()
    label = models.CharField(max_length=300)
    help = models.CharField(max_length=500, blank=True)
    type = models.CharField(max_length=10, choices=Type)
    choices = models.JSONField(default=list, blank=True)
    required = models.BooleanField(default=False)
    not_for_prize = models.BooleanField(default=False)  # Ticking the box makes one's team not for a prize.
    position = models.PositiveIntegerField(default=0)
    retired_at = models.DateTimeField(null=True)  # When it was reworded or removed.

    class Meta:
        ordering = ["position", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["challenge", "slug"], condition=Q(retired_at=None), name="question_slug_unique"
            )
        ]

    def __str__(self) -> str:
        return self.label


class Answer(models.Model):
    """A person's answer to a question. An optional question that they left empty has none."""

    TICKED = "yes"
    NOT_TICKED = "no"

    registration = models.ForeignKey(Registration, models.CASCADE, related_name="answers")
    question = models.ForeignKey(Question, models.CASCADE, related_name="answers")
    text = models.TextField()

    class Meta:
        ordering = ["question__position", "question_id"]
        constraints = [models.UniqueConstraint(fields=["registration", "question"], name="answered_once")]

    def __str__(self) -> str:
        return f"answer to {self.question}"
