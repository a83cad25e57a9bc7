"""Tables for messages to participants: announcements, notices to one team, and outgoing email."""

from django.conf import settings
from django.db import models

from challenge.models.challenges import Challenge
from challenge.models.submissions import Submission
from challenge.models.teams import Team


class Announcement(models.Model):
    """A message from the organizers to all participants of a challenge."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="announcements")
    title = models.CharField(max_length=200)
    text = models.TextField(help_text="Markdown.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title


class Notice(models.Model):
    """A message to one team that is shown on its page, possibly about one of its submissions."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="notices")
    submission = models.ForeignKey(Submission, models.CASCADE, null=True, related_name="notices")
    title = models.CharField(max_length=300)
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title


class Mail(models.Model):
    """An email that is waiting to be sent. A worker deletes the row once it has been sent."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    address = models.EmailField()
    subject = models.TextField()
    body = models.TextField()

    def __str__(self) -> str:
        return self.subject
