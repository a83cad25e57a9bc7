"""Decide who may read and write in a challenge's forum, and who may read private messages.

The rules are sets of users. Pages look their reader up in them, and so does a worker just before it sends a
post by mail, which is why they lie below the mail queue.
"""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from challenge.models import Challenge, PrivateMessage, Registration, Reply, Submission, Team, Topic, User


def includes(users: QuerySet[User], reader: User | AnonymousUser | None) -> bool:
    return isinstance(reader, User) and users.filter(pk=reader.pk).exists()


def moderators(challenge: Challenge) -> QuerySet[User]:
    """Return a challenge's organizers and the site's admins."""
    return _active().filter(Q(pk__in=challenge.organizers.values("pk")) | Q(is_superuser=True))


def participants(challenge: Challenge) -> QuerySet[User]:
    approved = challenge.registrations.filter(status=Registration.Status.APPROVED)
    return User.objects.filter(pk__in=approved.values("user"))


def has_public_forum(challenge: Challenge) -> bool:
    """Return whether even visitors who are not logged in may read a challenge's forum."""
    return challenge.published and challenge.forum == Challenge.Forum.PUBLIC


def of_forum(challenge: Challenge) -> QuerySet[User]:
    """Return the users who may read and write in a challenge's forum."""
    if has_public_forum(challenge):
        return _active()
    return _moderators_and(participants(challenge), challenge)


def of_private_messages(submission: Submission) -> QuerySet[User]:
    """Return the users who may read and write the private messages about a submission.

    Someone who has left the team is not among them, although they can still open what they uploaded.
    """
    if submission.team_id is None:  # The organizers' own test or baseline.
        return User.objects.none()
    return _moderators_and(Team.people_of(submission.team_id), submission.phase.challenge)


def of_writing(writing: Topic | Reply | PrivateMessage) -> QuerySet[User]:
    """Return the users who may read the text of a topic, a reply or a private message."""
    challenge = writing.challenge
    if isinstance(writing, PrivateMessage):
        return of_private_messages(writing.submission)
    if isinstance(writing, Topic) and writing.is_announcement:
        return _moderators_and(User.objects.all(), challenge)
    readers = of_forum(challenge)
    for post in (writing, writing.topic) if isinstance(writing, Reply) else (writing,):
        if post.hidden:
            readers = readers.filter(Q(pk=post.author_id) | Q(pk__in=moderators(challenge)))
    return readers


def _moderators_and(others: QuerySet[User], challenge: Challenge) -> QuerySet[User]:
    """Return a challenge's moderators and, unless it is a draft, some other users."""
    if not challenge.published:
        return moderators(challenge)
    return _active().filter(Q(pk__in=moderators(challenge)) | Q(pk__in=others))


def _active() -> QuerySet[User]:
    return User.objects.filter(is_active=True)
