"""Apply organizers' decisions in a forum: pinning topics, and hiding posts or showing them again.

The audit log names a post by its id and has the organizer's reason, but never the post's text.
"""

from django.db import transaction
from django.db.models import Max

from challenge.domain.common import audiences, audit
from challenge.domain.errors import Conflict
from challenge.domain.forum import limits, posting, reading
from challenge.domain.jobs import mail
from challenge.models import Reply, Topic, User


@transaction.atomic
def pin(topic: Topic, *, by: User, pinned: bool = True) -> None:
    """Keep a topic at the top of its forum, or stop doing so."""
    reading.access_of(by, topic.challenge).require_moderator()
    action = "topic.pinned" if pinned else "topic.unpinned"
    audit.save_changes(by, action, posting.locked(topic), {"pinned": pinned})


@transaction.atomic
def hide(post: Topic | Reply, *, reason: str, by: User) -> None:
    """Hide a reply, or a topic with all its replies, from everyone but its author and the organizers."""
    reading.access_of(by, post.challenge).require_moderator()
    reason = limits.clean_text(reason, limit=limits.MAX_REASON_CHARACTERS, name="reason")
    post = posting.locked(post)
    if isinstance(post, Topic) and post.is_announcement:
        raise Conflict("announcement", "An announcement cannot be hidden. Edit or delete it instead.")
    if post.hidden:
        raise Conflict("no-change", "This post is already hidden, so nothing was changed.")
    post.hidden, post.hidden_reason = True, reason
    if isinstance(post, Reply):
        post.is_answer = False
    _save(post)
    audit.record(by, f"{post._meta.model_name}.hidden", post, reason=reason)
    _tell_author(post, "the organizers hid one of your posts", f"Their reason: {reason}", by=by)


@transaction.atomic
def restore(post: Topic | Reply, *, by: User) -> None:
    """Show a hidden post again. Its followers are not mailed again."""
    reading.access_of(by, post.challenge).require_moderator()
    post = posting.locked(post)
    if not post.hidden:
        return
    post.hidden, post.hidden_reason = False, ""
    _save(post)
    audit.record(by, f"{post._meta.model_name}.restored", post)
    _tell_author(post, "the organizers restored one of your posts", "It is no longer hidden.", by=by)


def _save(post: Topic | Reply) -> None:
    """Save a post, and move its topic to the place in the forum that its visible posts give it."""
    post.save()
    if isinstance(post, Reply):
        topic = post.topic
        latest = topic.replies.filter(hidden=False).aggregate(at=Max("created_at"))["at"]
        topic.last_post_at = latest or topic.created_at
        topic.save(update_fields=["last_post_at"])


def _tell_author(post: Topic | Reply, subject: str, text: str, *, by: User) -> None:
    if post.author_id not in (None, by.pk):
        author = audiences.of_writing(post).filter(pk=post.author_id)
        mail.to_users(author, f"{post.challenge}: {subject}", text, path=post.get_absolute_url())
