"""Find the topics and replies that one reader may see, and say what that reader may do with them."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from challenge.domain.common import audiences
from challenge.domain.errors import Forbidden, NotFound
from challenge.models import Challenge, Reply, Topic, User

TOPICS_PER_PAGE = 30
REPLIES_PER_PAGE = 20
_MAX_SEARCH_WORDS = 10
_MAX_SEARCH_CHARACTERS = 200


@dataclass(frozen=True)
class Access:
    """What one reader may do in one challenge's forum. Someone who may not read it sees its announcements."""

    challenge: Challenge
    user: User | None
    may_read: bool
    may_write: bool
    moderates: bool

    def wrote(self, post: Topic | Reply) -> bool:
        return self.user is not None and post.author_id == self.user.pk

    def sees_text_of(self, post: Topic | Reply) -> bool:
        return not post.hidden or self.moderates or self.wrote(post)

    def may_edit(self, post: Topic | Reply) -> bool:
        """Return whether the reader may edit a post. An announcement belongs to all the organizers."""
        if isinstance(post, Topic) and post.is_announcement:
            return self.moderates
        return self.may_write and self.wrote(post) and not post.hidden

    def may_choose_answer(self, topic: Topic) -> bool:
        is_asker = self.may_write and self.wrote(topic)
        return (self.moderates or is_asker) and not topic.is_announcement and not topic.hidden

    def require_writer(self) -> User:
        """Return the reader, or refuse one who may not write in the forum."""
        if self.user is None or not self.may_write:
            message = f"The forum of {self.challenge.title} is for its participants. Join it first."
            raise Forbidden("not-joined", message)
        return self.user

    def require_moderator(self) -> None:
        if not self.moderates:
            raise Forbidden("not-organizer", "Only the challenge's organizers can do this.")


def access_of(reader: User | AnonymousUser, challenge: Challenge) -> Access:
    may_write = audiences.includes(audiences.of_forum(challenge), reader)
    return Access(
        challenge=challenge,
        user=reader if isinstance(reader, User) else None,
        may_read=may_write or audiences.has_public_forum(challenge),
        may_write=may_write,
        moderates=audiences.includes(audiences.moderators(challenge), reader),
    )


def topic(access: Access, id_: int) -> Topic:
    """Find a topic. One that the reader may not see is reported in the same way as one that never was."""
    found = _visible_topics(access).filter(pk=id_).first()
    if found is None and access.may_read:
        raise NotFound("not-found", "This forum has no such topic.")
    if found is None:
        message = "There is no such announcement, and the rest of this forum is for participants only."
        raise NotFound("not-found", message)
    return found


def replies(access: Access, topic: Topic) -> QuerySet[Reply]:
    """Return the replies to a topic, oldest first. Show a reply's text only if `sees_text_of` allows it."""
    return topic.replies.select_related("author") if access.may_read else topic.replies.none()


def reply(access: Access, topic: Topic, id_: int) -> Reply:
    found = replies(access, topic).filter(pk=id_).first()
    if found is None:
        raise NotFound("not-found", "This topic has no such reply.")
    return found


def page_number_of(reply: Reply) -> int:
    return reply.topic.replies.filter(pk__lt=reply.pk).count() // REPLIES_PER_PAGE + 1


def topic_list(access: Access, *, search: str = "", only_unanswered: bool = False) -> QuerySet[Topic]:
    """List a forum's topics: the pinned ones first, and then by their latest post.

    If the reader may read replies, each topic has a `reply_count` and says whether it `has_answer`. After a
    search, its `matching_reply` is the id of the first reply with all the words, if the topic lacks some.
    """
    topics = _visible_topics(access)
    words = search[:_MAX_SEARCH_CHARACTERS].replace("\0", " ").split()[:_MAX_SEARCH_WORDS]
    in_topic = Q(*(Q(title__icontains=word) | Q(text__icontains=word) for word in words))
    if not access.may_read:  # Even the order must not tell of replies.
        return topics.filter(in_topic).order_by("-pinned", "-pk")
    shown = Reply.objects.filter(topic=OuterRef("pk"), hidden=False)
    if only_unanswered:
        topics = topics.filter(pk__in=unanswered(access.challenge))
    if words:
        in_reply = Q(*(Q(text__icontains=word) | Q(topic__title__icontains=word) for word in words))
        first_match = Subquery(shown.filter(in_reply).values("pk")[:1])
        topics = topics.annotate(matching_reply=Case(When(in_topic, then=None), default=first_match))
        topics = topics.filter(in_topic | Exists(shown.filter(in_reply)))
    counts = shown.order_by().values("topic").annotate(count=Count("pk")).values("count")
    return topics.annotate(
        reply_count=Coalesce(Subquery(counts), 0), has_answer=Exists(shown.filter(is_answer=True))
    ).order_by("-pinned", "-last_post_at", "-pk")


def unanswered(challenge: Challenge) -> QuerySet[Topic]:
    """Return the participants' topics that have neither an accepted answer nor a reply by an organizer."""
    answers = Reply.objects.filter(Q(is_answer=True) | Q(by_organizer=True), hidden=False)
    asked = challenge.topics.filter(by_organizer=False, hidden=False)
    return asked.exclude(Exists(answers.filter(topic=OuterRef("pk"))))


def _visible_topics(access: Access) -> QuerySet[Topic]:
    topics = access.challenge.topics.select_related("author")
    if access.moderates:
        return topics
    if not access.challenge.published:
        return topics.none()
    if not access.may_read:
        return topics.filter(is_announcement=True)
    if access.user is None:
        return topics.filter(hidden=False)
    return topics.filter(Q(hidden=False) | Q(author=access.user))
