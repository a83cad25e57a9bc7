"""Keep track of who follows a forum or a topic by mail.

A choice about one topic overrides the choice about its forum. Organizers follow their forum until they
choose otherwise, so that no question goes unnoticed.
"""

from django.db.models import Q, QuerySet

from challenge.domain.forum import reading
from challenge.models import Challenge, Subscription, Topic, User


def choose(user: User, challenge: Challenge, topic: Topic | None = None, *, follows: bool) -> None:
    """Start or stop following a topic, or the whole forum if no topic is given."""
    if follows:
        reading.access_of(user, challenge).require_writer()
    Subscription.objects.update_or_create(
        user=user, challenge=challenge, topic=topic, defaults={"follows": follows}
    )


def follow_unless_stopped(user: User, topic: Topic) -> None:
    """Let someone who has written in a topic follow it, unless they have stopped following it before."""
    Subscription.objects.get_or_create(
        user=user, challenge=topic.challenge, topic=topic, defaults={"follows": True}
    )


def followers(challenge: Challenge, topic: Topic | None = None) -> QuerySet[User]:
    """Return who follows a topic or the whole forum, whether or not they may still read it."""
    by_default = Q(pk__in=organizers_or_admins(challenge))
    condition = _overridden(by_default, challenge.subscriptions.filter(topic=None))
    if topic is not None:
        condition = _overridden(condition, topic.subscriptions.all())
    return User.objects.filter(condition)


def organizers_or_admins(challenge: Challenge) -> QuerySet[User]:
    """Return a challenge's organizers, or the admins if it has none."""
    organizers = challenge.organizers.all()
    return organizers if organizers.exists() else User.objects.filter(is_superuser=True)


def _overridden(otherwise: Q, choices: QuerySet[Subscription]) -> Q:
    started = Q(pk__in=choices.filter(follows=True).values("user"))
    stopped = Q(pk__in=choices.filter(follows=False).values("user"))
    return started | (otherwise & ~stopped)
