"""Tables for messages to participants: notices to one team, and outgoing email."""

from django.conf import settings
from django.db import models

from challenge.models.forum import PrivateMessage, Reply, Topic
from challenge.models.submissions import Submission
from challenge.models.teams import Team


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
    # If the email carries a text from the forum, one of these names that text.
    topic = models.ForeignKey(Topic, models.CASCADE, null=True, related_name="+")
    reply = models.ForeignKey(Reply, models.CASCADE, null=True, related_name="+")
    private_message = models.ForeignKey(PrivateMessage, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return self.subject
