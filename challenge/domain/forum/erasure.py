"""Erase a deleted account's name from all forums. Its posts stay, because others' replies need them."""

from collections.abc import Collection

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Cast

from challenge.domain.common import audit
from challenge.domain.forum import notifications
from challenge.models import Mail, PrivateMessage, Reply, Subscription, Team, Topic, User


def forget(user: User, *, own_teams: Collection[Team]) -> None:
    """Take a user's name off all that they wrote, and delete the private messages of their one-person teams.

    Call this in the transaction that deletes the account.
    """
    PrivateMessage.objects.filter(submission__team__in=own_teams).delete()
    Subscription.objects.filter(user=user).delete()
    topics, replies = Topic.objects.filter(author=user), Reply.objects.filter(author=user)
    # An organizer's reason for hiding a post may well name its author.
    for subject_type, posts in (("topic", topics), ("reply", replies)):
        ids = posts.values_list(Cast("pk", CharField()))
        audit.erase_texts(Q(subject_type=subject_type, subject_id__in=ids))
        posts.update(hidden_reason="")
    _remove_author(topics, mail_field="topic")
    _remove_author(replies, mail_field="reply")
    _remove_author(PrivateMessage.objects.filter(author=user), mail_field="private_message")


def _remove_author(writings: QuerySet[Topic | Reply | PrivateMessage], *, mail_field: str) -> None:
    """Remove the author from some texts, and from the queued emails that refer to them by `mail_field`."""
    still_queued = list(writings.filter(Exists(Mail.objects.filter(**{mail_field: OuterRef("pk")}))))
    writings.update(author=None)
    for writing in still_queued:
        writing.author = None
        notifications.update_queued(writing)
