"""Tables for a challenge's forum, and for private messages about a submission."""

from typing import ClassVar

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from challenge.models.challenges import Challenge
from challenge.models.submissions import Submission


class Writing(models.Model):
    """A Markdown text with its author: a topic, a reply or a private message."""

    # There is none once the account has been deleted.
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    by_organizer = models.BooleanField(default=False)  # Whether the author was an organizer at the time.
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def author_name(self) -> str:
        if self.author:
            return self.author.username
        return "An organizer" if self.by_organizer else "A former user"


class Post(Writing):
    """A topic or a reply, which its author can edit and organizers can hide."""

    edited_at = models.DateTimeField(null=True)
    hidden = models.BooleanField(default=False)
    hidden_reason = models.TextField(blank=True)

    class Meta:
        abstract = True


class Topic(Post):
    """The post that opens a discussion in a challenge's forum."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="topics")
    title = models.CharField(max_length=200)
    is_announcement = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    last_post_at = models.DateTimeField(default=timezone.now)  # Hidden replies do not count.

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(is_announcement=False) | Q(hidden=False), name="announcements_are_not_hidden"
            )
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("forum-topic", args=[self.challenge.slug, self.pk])


class _Announcements(models.Manager["Announcement"]):
    def get_queryset(self) -> models.QuerySet["Announcement"]:
        return super().get_queryset().filter(is_announcement=True)


class Announcement(Topic):
    """A topic from the organizers that is public, is on the front page, and is mailed to all participants."""

    objects: ClassVar[_Announcements] = _Announcements()

    class Meta:
        proxy = True
        ordering = ["-pk"]


class Reply(Post):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="replies")
    is_answer = models.BooleanField(default=False)  # Whether it is the topic's accepted answer.

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["topic"], condition=Q(is_answer=True), name="one_answer"),
            models.CheckConstraint(
                condition=Q(is_answer=False) | Q(hidden=False), name="answers_are_not_hidden"
            ),
        ]

    def __str__(self) -> str:
        return f"a reply to {self.topic}"

    def get_absolute_url(self) -> str:
        return reverse("forum-reply", args=[self.challenge.slug, self.topic_id, self.pk])

    @property
    def challenge(self) -> Challenge:
        return self.topic.challenge


class Subscription(models.Model):
    """A user's choice whether to get mail about one topic or, without a topic, about a whole forum."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="subscriptions")
    topic = models.ForeignKey(Topic, models.CASCADE, null=True, related_name="subscriptions")
    follows = models.BooleanField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "topic"], name="one_choice_per_topic"),
            models.UniqueConstraint(
                fields=["user", "challenge"], condition=Q(topic=None), name="one_choice_per_forum"
            ),
        ]

    def __str__(self) -> str:
        return f"subscription of {self.user}"


class PrivateMessage(Writing):
    """A message between a team and the organizers about one submission.

    These have a table of their own, so that no list, count, search or id of the forum can betray one.
    """

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="private_messages")
    awaits_answer = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"private message {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("private-messages", args=[self.submission_id])

    @property
    def challenge(self) -> Challenge:
        return self.submission.phase.challenge
