"""Mail new posts and private messages to those whom they concern: once each, and never to the author."""

import textwrap

from django.db.models import Q, QuerySet

from challenge.domain.common import audiences
from challenge.domain.forum import following
from challenge.domain.jobs import mail
from challenge.models import PrivateMessage, Reply, Team, Topic, User

_MAX_QUOTED_CHARACTERS = 3_000


def send(writing: Topic | Reply | PrivateMessage) -> None:
    """Queue the emails about a new topic, reply or private message."""
    concerned = audiences.of_writing(writing).filter(pk__in=_interested_in(writing))
    recipients = concerned.exclude(pk=writing.author_id) if writing.author_id else concerned
    mail.to_users(recipients, _subject(writing), _text(writing), path=_path(writing), about=writing)


def update_queued(writing: Topic | Reply | PrivateMessage) -> None:
    """Rewrite the emails that still wait to be sent, after a post's text or its author's name has changed."""
    mail.rewrite(writing, _subject(writing), _text(writing), path=_path(writing))


def _interested_in(writing: Topic | Reply | PrivateMessage) -> QuerySet[User]:
    challenge = writing.challenge
    if isinstance(writing, Reply):
        return following.followers(challenge, writing.topic)
    if isinstance(writing, PrivateMessage):
        assert writing.submission.team_id is not None
        team = Team.people_of(writing.submission.team_id)
        return User.objects.filter(Q(pk__in=team) | Q(pk__in=following.organizers_or_admins(challenge)))
    followers = following.followers(challenge)
    if writing.is_announcement:
        return User.objects.filter(Q(pk__in=followers) | Q(pk__in=audiences.participants(challenge)))
    return followers


def _subject(writing: Topic | Reply | PrivateMessage) -> str:
    if isinstance(writing, PrivateMessage):
        return f"{writing.challenge}: a private message about {writing.submission.filename}"
    if isinstance(writing, Reply):
        return f"{writing.challenge}: a reply to “{writing.topic.title}”"
    if writing.is_announcement:
        return f"{writing.challenge}: {writing.title}"
    return f"{writing.challenge}: a new topic, “{writing.title}”"


def _text(writing: Topic | Reply | PrivateMessage) -> str:
    if _is_announcement(writing):
        return writing.text
    role = " (organizer)" if writing.by_organizer and writing.author else ""
    excerpt = writing.text[:_MAX_QUOTED_CHARACTERS]
    if excerpt != writing.text:
        excerpt += " […]"
    # Every line is quoted, so that no part of a stranger's text can pass for the site's own words.
    quoted = textwrap.indent(excerpt, "> ", lambda line: True)
    closing = "Reply on the site, not by email."
    if not isinstance(writing, PrivateMessage):
        closing += " You can also stop following the topic or the forum there."
    return f"{writing.author_name}{role} wrote:\n\n{quoted}\n\n{closing}"


def _path(writing: Topic | Reply | PrivateMessage) -> str:
    return (writing.challenge if _is_announcement(writing) else writing).get_absolute_url()


def _is_announcement(writing: Topic | Reply | PrivateMessage) -> bool:
    return isinstance(writing, Topic) and writing.is_announcement
