"""Write in a forum: start a topic, make an announcement, reply, edit a post, and accept an answer."""

import copy
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from challenge.domain.common import audit, rate_limits
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Conflict, Forbidden, NotFound
from challenge.domain.forum import following, limits, notifications, reading
from challenge.models import Announcement, Challenge, Reply, Topic, User

AnyPost = TypeVar("AnyPost", bound=Topic | Reply)


@transaction.atomic
def start_topic(challenge: Challenge, *, title: str, text: str, by: User) -> Topic:
    """Start a topic, which its author then follows, and mail it to those who follow the forum."""
    access = reading.access_of(by, challenge)
    access.require_writer()
    title, text = limits.clean_title(title), limits.clean_text(text)
    limits.count_new_post(by, is_organizer=access.moderates)
    topic = challenge.topics.create(author=by, by_organizer=access.moderates, title=title, text=text)
    following.follow_unless_stopped(by, topic)
    notifications.send(topic)
    return topic


@transaction.atomic
def announce(challenge: Challenge, *, title: str, text: str, by: User) -> Announcement:
    """Make an announcement, and mail it to the participants and to those who follow the forum."""
    reading.access_of(by, challenge).require_moderator()
    values = _announcement_values(title, text)
    announcement = Announcement.objects.create(
        challenge=challenge, author=by, by_organizer=True, is_announcement=True, pinned=True, **values
    )
    audit.record(by, "announcement.made", announcement, after=values)
    following.follow_unless_stopped(by, announcement)
    notifications.send(announcement)
    return announcement


@transaction.atomic
def reply(topic: Topic, *, text: str, by: User) -> Reply:
    """Reply to a topic, which the author then follows, and mail the reply to the topic's followers."""
    access = reading.access_of(by, topic.challenge)
    access.require_writer()
    text = limits.clean_text(text)
    limits.count_new_post(by, is_organizer=access.moderates)
    topic = locked(topic)
    if topic.hidden:
        raise Conflict("hidden", "The organizers have hidden this topic, so it takes no more replies.")
    created = topic.replies.create(author=by, by_organizer=access.moderates, text=text)
    topic.last_post_at = created.created_at
    topic.save(update_fields=["last_post_at"])
    following.follow_unless_stopped(by, topic)
    notifications.send(created)
    return created


@transaction.atomic
def edit(post: Topic | Reply, *, text: str, by: User, title: str = "") -> None:
    """Change the text of a post, and the title of a topic. This sends no mail."""
    rate_limits.spend(Rate.POSTS, by)
    post = locked(post)
    require_may_edit(reading.access_of(by, post.challenge), post)
    if isinstance(post, Topic) and post.is_announcement:
        post = Announcement.objects.get(pk=post.pk)
        has_changed = audit.save_changes(by, "announcement.changed", post, _announcement_values(title, text))
    else:
        values = {"text": limits.clean_text(text)}
        if isinstance(post, Topic):
            values["title"] = limits.clean_title(title)
        has_changed = any(getattr(post, name) != value for name, value in values.items())
        for name, value in values.items():
            setattr(post, name, value)
    if has_changed:
        post.edited_at = timezone.now()
        post.save()
        notifications.update_queued(post)


def require_may_edit(access: reading.Access, post: Topic | Reply) -> None:
    if access.may_edit(post):
        return
    access.require_writer()
    if post.hidden and access.wrote(post):
        raise Conflict("hidden", "The organizers have hidden this post, so it cannot be edited.")
    raise Forbidden("not-author", "You can edit only your own posts.")


@transaction.atomic
def mark_answer(answer: Reply, *, by: User, accepted: bool = True) -> None:
    """Accept a reply as its topic's answer in place of any other, or take that back. This sends no mail."""
    answer = locked(answer)
    access = reading.access_of(by, answer.challenge)
    if not access.may_choose_answer(answer.topic):
        message = (
            "Only the person who asked and the organizers can choose the answer, and not for an "
            "announcement or a hidden topic."
        )
        raise Forbidden("not-asker", message)
    if answer.hidden:
        raise Conflict("hidden", "This reply is hidden, so it cannot be the answer.")
    if answer.is_answer == accepted:
        return
    answer.topic.replies.filter(is_answer=True).update(is_answer=False)
    answer.is_answer = accepted
    answer.save(update_fields=["is_answer"])
    if access.moderates:
        audit.record(by, "reply.accepted" if accepted else "reply.unaccepted", answer)


def locked(post: AnyPost) -> AnyPost:
    """Lock a post's topic until the transaction ends, and return a fresh copy of the post."""
    topic_id = post.topic_id if isinstance(post, Reply) else post.pk
    if not Topic.objects.select_for_update(no_key=True).filter(pk=topic_id).first():
        raise NotFound("not-found", "This topic has been deleted.")
    fresh = copy.copy(post)
    fresh.refresh_from_db()
    return fresh


def _announcement_values(title: str, text: str) -> dict[str, str]:
    return {
        "title": limits.clean_title(title),
        "text": limits.clean_text(text, limit=limits.MAX_ANNOUNCEMENT_CHARACTERS),
    }
