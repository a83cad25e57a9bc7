"""Let a team and the organizers write to each other privately about one submission."""

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet
from django.db.models.lookups import GreaterThan

from challenge.domain.common import audiences, audit
from challenge.domain.errors import NotFound
from challenge.domain.forum import limits, notifications, reading
from challenge.models import Challenge, PrivateMessage, Submission, User

MESSAGES_PER_PAGE = 20


def may_read(user: User, submission: Submission) -> bool:
    return audiences.includes(audiences.of_private_messages(submission), user)


def about(submission: Submission, reader: User) -> QuerySet[PrivateMessage]:
    """Return the messages about a submission, oldest first, or refuse a reader who may not see them."""
    require_reader(reader, submission)
    return submission.private_messages.select_related("author")


@transaction.atomic
def send(submission: Submission, *, text: str, by: User) -> PrivateMessage:
    """Write a message about a submission, and mail it to the team and the organizers.

    An organizer's message answers all the earlier ones.
    """
    require_reader(by, submission)
    text = limits.clean_text(text)
    is_organizer = audiences.includes(audiences.moderators(submission.phase.challenge), by)
    limits.count_new_post(by, is_organizer=is_organizer)
    if is_organizer:
        submission.private_messages.update(awaits_answer=False)
    message = submission.private_messages.create(
        author=by, by_organizer=is_organizer, text=text, awaits_answer=not is_organizer
    )
    notifications.send(message)
    return message


@transaction.atomic
def dismiss(last_read: PrivateMessage, *, by: User) -> None:
    """Record that a message and those before it need no answer, as when a team only says thank you."""
    reading.access_of(by, last_read.challenge).require_moderator()
    submission = last_read.submission
    if submission.private_messages.filter(pk__lte=last_read.pk, awaits_answer=True).update(
        awaits_answer=False
    ):
        audit.record(by, "messages.dismissed", submission)


def conversations(challenge: Challenge) -> QuerySet[Submission]:
    """List the submissions that have messages, for organizers: those that await an answer come first.

    Each has its `message_count`, its `last_message_at`, and whether it `awaits_answer`.
    """
    waiting = Count("private_messages", filter=Q(private_messages__awaits_answer=True))
    discussed = Submission.objects.filter(pk__in=_in_challenge(challenge).values("submission"))
    return (
        discussed.select_related("team", "phase__task")
        .annotate(
            message_count=Count("private_messages"),
            last_message_at=Max("private_messages__created_at"),
            awaits_answer=GreaterThan(waiting, 0),
        )
        .order_by("-awaits_answer", "-last_message_at", "pk")
    )


def count_awaiting_answer(challenge: Challenge) -> int:
    """Count the submissions about which a team waits for the organizers' answer."""
    return _in_challenge(challenge).filter(awaits_answer=True).values("submission").distinct().count()


def _in_challenge(challenge: Challenge) -> QuerySet[PrivateMessage]:
    return PrivateMessage.objects.filter(submission__phase__task__challenge=challenge).order_by()


def require_reader(user: User, submission: Submission) -> None:
    if not may_read(user, submission):
        message = (
            "Private messages are between the organizers and the present members of a submission's team, "
            "while the challenge is published."
        )
        raise NotFound("not-found", message)
