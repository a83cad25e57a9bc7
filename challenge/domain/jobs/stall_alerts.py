"""Email the admins when a job queue stalls.

The email is sent directly, since a mail job would need a worker.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse

from challenge.domain.jobs import mail, queue_status
from challenge.infrastructure import database
from challenge.models import Stall, User
from evaluation import wording

_REMIND_AFTER = timedelta(days=1)

log = logging.getLogger(__name__)


def check_queues(suspected: Collection[str]) -> set[str]:
    """Check the job queues once, email the admins about any change, and return the names of the stalled
    queues.

    Pass the result back as `suspected` next time. A queue must be stalled in two checks in a row, so that
    restarting a worker alarms nobody.
    """
    # If the lock is taken, another host is checking.
    with suppress(database.Locked), database.site_lock("stalls", wait=False):
        queues, known_stalls = queue_status.queue_statuses(), Stall.objects.in_bulk()
        for queue in queues:
            stall = known_stalls.get(queue.name)
            if queue.stall and (stall or queue.name in suspected):
                _report_stall(queue, stall)
            elif stall and not queue_status.has_overdue_postponed_job(queue.name):
                _report_recovery(stall)
        return {queue.name for queue in queues if queue.stall}
    return set(suspected)


def recipients() -> list[str]:
    """List the email addresses of the site's active admins."""
    admins = User.objects.filter(is_superuser=True, is_active=True).exclude(email="")
    return sorted(set(admins.values_list("email", flat=True)))


def _report_stall(queue: queue_status.QueueStatus, stall: Stall | None) -> None:
    if stall is None:
        stall = Stall.objects.create(queue=queue.name)
        log.error("The %s queue has stalled. %s", queue.name, queue.stall)
    now = database.now()
    if stall.mailed_at is None or now - stall.mailed_at >= _REMIND_AFTER:
        subject = f"The {queue.name} queue {'is still stalled' if stall.mailed_at else 'has stalled'}"
        jobs = wording.count(queue.waiting + queue.postponed, "job")
        text = (
            f"{queue.stall}\n\nThe queue holds {jobs}, and its oldest submission has waited "
            f"{queue_status.format_duration(queue.oldest_seconds)}. Nothing is lost: scoring goes on once "
            "the cause is fixed."
        )
        if _send(subject, text):
            Stall.objects.filter(pk=stall.pk).update(mailed_at=now)


def _report_recovery(stall: Stall) -> None:
    subject = f"The {stall.queue} queue is moving again"
    if (
        stall.mailed_at is None
        or not recipients()
        or _send(subject, "No submission is stuck in the queue now.")
    ):
        stall.delete()
        log.info("%s.", subject)


def _send(subject: str, text: str) -> bool:
    body = f"{text}\n\n{settings.PUBLIC_URL}{reverse('admin:status')}"
    try:
        return EmailMessage(mail.subject_prefix() + subject, body, to=recipients()).send() > 0
    except OSError as error:
        log.warning("Could not mail the admins, and will try again: %s", error)
        return False
