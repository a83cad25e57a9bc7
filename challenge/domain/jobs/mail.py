"""Mail is written in the transaction that it tells of, and a worker sends it."""

import smtplib
from collections.abc import Iterable
from dataclasses import dataclass

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from challenge.domain.jobs import job_queue
from challenge.infrastructure.database import in_seconds
from challenge.models import Job, Mail, Notice, Phase, Submission, Team, User
from evaluation.contract import Unavailable

_DOWN = "The mail server cannot be used: "


@dataclass(frozen=True)
class Reach:
    """How many of some users a mail gets to, and why it does not get to the others."""

    mailed: int
    unverified: int
    turned_off: int

    @property
    def everyone(self) -> int:
        return self.mailed + self.unverified + self.turned_off


def reach(users: QuerySet[User]) -> Reach:
    """Count whom `to_users` writes to. Without a mail server, that mail only reaches the console."""
    mailed, turned_off = _addresses(users).count(), users.filter(wants_mail=False).count()
    return Reach(mailed=mailed, unverified=users.count() - mailed - turned_off, turned_off=turned_off)


def to_users(users: QuerySet[User], subject: str, text: str, *, path: str) -> None:
    """Only to verified addresses, and only to those who want mail."""
    footer = f"\n\nTurn these messages off at {settings.PUBLIC_URL}{reverse('account')}"
    _queue(
        Mail(user_id=user, address=address, subject=subject, body=_body(text, path) + footer)
        for user, address in _addresses(users).values_list("user", "email")
    )


def to_address(address: str, subject: str, text: str, *, path: str) -> None:
    _queue([Mail(address=address, subject=subject, body=_body(text, path))])


def to_team(team: Team, subject: str, text: str, *, path: str) -> None:
    to_users(team.people(), f"{team.challenge}: {subject}", text, path=path)


def to_organizers(phase: Phase, subject: str, text: str) -> None:
    """Write about a phase's ground truth or scoring. A challenge without organizers is the admins' care."""
    readers = phase.challenge.organizers.all()
    if not readers.exists():
        readers = User.objects.filter(is_superuser=True)
    path = reverse("manage-truth", args=[phase.challenge.slug, phase.pk])
    to_users(readers, f"{phase}: {subject}", text, path=path)


def tell(team: Team, title: str, text: str, *, about: Submission | None = None) -> None:
    """A notice on the team's page, and by mail."""
    Notice.objects.create(team=team, submission=about, title=title[:300], text=text)
    path = about.get_absolute_url() if about else reverse("team", args=[team.challenge.slug])
    to_team(team, title, text, path=path)


def deliver(job: Job) -> None:
    """Raises Unavailable to try later. A crash just after sending would send it twice."""
    mail = job.mail
    assert mail is not None
    subject = settings.ACCOUNT_EMAIL_SUBJECT_PREFIX + " ".join(mail.subject.split())
    try:
        EmailMessage(subject, mail.body, to=[mail.address]).send()
    except smtplib.SMTPRecipientsRefused as error:
        if any(code < 500 for code, _ in error.recipients.values()):
            raise Unavailable("The mail server asks to try later.") from error
    except smtplib.SMTPDataError as error:  # As with a recipient, a code from 500 up is final.
        if error.smtp_code < 500:
            raise Unavailable("The mail server asks to try later.") from error
    except OSError as error:
        return _wait_for_server(job, f"{_DOWN}{error}")
    mail.delete()
    return None


@transaction.atomic
def _wait_for_server(job: Job, reason: str) -> None:
    """All mail waits, since each try at a silent server would take a worker from the runs for a while."""
    job_queue.postpone(job, reason=reason)
    until = in_seconds(4 * settings.LEASE_SECONDS)
    unleased = Job.objects.filter(type=Job.Type.MAIL, finished_at=None, lease=None)
    unleased.exclude(reserved_until__gt=until).update(reserved_until=until, waiting_for=reason)
    # This one goes last, in case the server stumbles over it alone.
    unleased.filter(pk=job.pk).update(reserved_until=in_seconds(5 * settings.LEASE_SECONDS))


def _addresses(users: QuerySet[User]) -> QuerySet[EmailAddress]:
    return EmailAddress.objects.filter(user__in=users, user__wants_mail=True, primary=True, verified=True)  # type: ignore[no-any-return]


def _body(text: str, path: str) -> str:
    return f"{text}\n\n{settings.PUBLIC_URL}{path}"


def _queue(mails: Iterable[Mail]) -> None:
    saved = Mail.objects.bulk_create(mails)
    waiting = Job.objects.filter(type=Job.Type.MAIL, finished_at=None, waiting_for__startswith=_DOWN)
    wait = dict(waiting.values("reserved_until", "waiting_for").first() or {}) if saved else {}
    job_queue.enqueue_all(
        Job(type=Job.Type.MAIL, queue="cpu", priority=Job.Priority.MAIL, mail=mail, **wait) for mail in saved
    )
