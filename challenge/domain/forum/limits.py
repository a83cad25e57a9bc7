"""Check the length of what people write in the forum, and how often they write."""

from datetime import timedelta

from django.utils import timezone

from challenge.domain.common import names, rate_limits
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import OverQuota, Refused, TooLarge
from challenge.models import PrivateMessage, Reply, Topic, User

MAX_TITLE_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 20_000
MAX_ANNOUNCEMENT_CHARACTERS = 100_000
MAX_REASON_CHARACTERS = 2_000
# Each post may be mailed to hundreds of people, so the limit for a minute alone would let a flood through.
MAX_POSTS_A_DAY = 100


def clean_title(title: str) -> str:
    """Return a title without invisible characters, or refuse one that is empty or too long."""
    _require_at_most(MAX_TITLE_CHARACTERS, title.strip(), "title")
    cleaned = " ".join(names.clean_line(title).split())
    if not cleaned:
        raise Refused("empty", "The title is empty. Say in a few words what the topic is about.")
    return cleaned


def clean_text(text: str, *, limit: int = MAX_TEXT_CHARACTERS, name: str = "text") -> str:
    """Return a text as it is stored, or refuse one that is empty or too long. `name` is for the message."""
    cleaned = names.clean_paragraphs(text)
    if not cleaned:
        raise Refused("empty", f"The {name} is empty. Write something first.")
    _require_at_most(limit, cleaned, name)
    return cleaned


def count_new_post(author: User, *, is_organizer: bool) -> None:
    """Count a new topic, reply or private message against its author's rate limits, or refuse it."""
    # This comes first because it locks the author's count, so that simultaneous posts are counted in turn.
    rate_limits.spend(Rate.POSTS, author)
    if is_organizer:
        return
    since = timezone.now() - timedelta(days=1)
    written = sum(
        rows.filter(author=author, by_organizer=False, created_at__gt=since).count()
        for rows in (Topic.objects.all(), Reply.objects.all(), PrivateMessage.objects.all())
    )
    if written >= MAX_POSTS_A_DAY:
        message = (
            f"You have written {MAX_POSTS_A_DAY} posts and messages in the last 24 hours, which is the "
            "limit. Keep a copy of your text, and send it later."
        )
        raise OverQuota("too-many-posts", message)


def _require_at_most(limit: int, text: str, name: str) -> None:
    if len(text) > limit:
        message = (
            f"The {name} has {len(text):,} characters, but the limit is {limit:,}. Shorten it, and send it "
            "again."
        )
        raise TooLarge("too-long", message)
