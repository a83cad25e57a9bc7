"""Send email to users, teams and organizers.

A message is saved in the same transaction as the change that it reports, and a worker sends it later.
"""

import smtplib
from collections.abc import Iterable
from dataclasses import dataclass

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from challenge.domain.common import audiences, site_identity
from challenge.domain.jobs import job_queue
from challenge.infrastructure.database import in_seconds
from challenge.models import Job, Mail, Notice, Phase, PrivateMessage, Reply, Submission, Team, Topic, User
from evaluation.contract import Unavailable

ForumText = Topic | Reply | PrivateMessage


@dataclass(frozen=True)
class Reach:
    """How many of a set of users an email will reach, and why it will not reach the others."""

    mailed: int
    unverified: int
    turned_off: int

    @property
    def everyone(self) -> int:
        return self.mailed + self.unverified + self.turned_off


def reach(users: QuerySet[User]) -> Reach:
    """Count which of these users would get an email.

    Without a mail server, it is only printed to the console.
    """
    mailed, turned_off = _addresses(users).count(), users.filter(wants_mail=False).count()
    return Reach(mailed=mailed, unverified=users.count() - mailed - turned_off, turned_off=turned_off)


def to_users(
    users: QuerySet[User], subject: str, text: str, *, path: str, about: ForumText | None = None
) -> None:
    """Queue an email to each of these users who has a verified address and has not turned email off.

    An email `about` a text from the forum is sent only if its recipient may then still read that text.
    """
    body = _body_for_user(text, path)
    link = _link_to(about) if about else {}
    _queue(
        Mail(user_id=user, address=address, subject=subject, body=body, **link)
        for user, address in _addresses(users).values_list("user", "email")
    )


def rewrite(about: ForumText, subject: str, text: str, *, path: str) -> None:
    """Change the queued emails about a text from the forum."""
    Mail.objects.filter(**_link_to(about)).update(subject=subject, body=_body_for_user(text, path))


def to_address(address: str, subject: str, text: str, *, path: str) -> None:
    _queue([Mail(address=address, subject=subject, body=_body(text, path))])


def to_team(team: Team, subject: str, text: str, *, path: str) -> None:
    to_users(team.people(), f"{team.challenge}: {subject}", text, path=path)


def to_organizers(phase: Phase, subject: str, text: str) -> None:
    """Queue an email to the organizers about a phase's ground truth or scoring, or to the admins if there are
    none.
    """
    recipients = phase.challenge.organizers.all()
    if not recipients.exists():
        recipients = User.objects.filter(is_superuser=True)
    path = reverse("manage-truth", args=[phase.challenge.slug, phase.pk])
    to_users(recipients, f"{phase}: {subject}", text, path=path)


def notify_team(team: Team, title: str, text: str, *, about: Submission | None = None) -> None:
    """Put a notice on a team's page, and email it to the team's members."""
    Notice.objects.create(team=team, submission=about, title=title[:300], text=text)
    path = about.get_absolute_url() if about else reverse("team", args=[team.challenge.slug])
    to_team(team, title, text, path=path)


def subject_prefix() -> str:
    """Return the site's name in brackets, with which the subject of every email starts."""
    return f"[{site_identity.load().name}] "


def deliver(job: Job) -> None:
    """Send the email of a mail job, or raise Unavailable if the mail server asks to try later.

    If the worker crashes just after sending, the email is sent a second time.
    """
    mail = job.mail
    assert mail is not None
    about = mail.topic or mail.reply or mail.private_message
    if about and not audiences.includes(audiences.of_writing(about), mail.user):
        mail.delete()
        return
    subject = subject_prefix() + " ".join(mail.subject.split())
    try:
        EmailMessage(subject, mail.body, to=[mail.address]).send()
    except smtplib.SMTPRecipientsRefused as error:
        if any(code < 500 for code, _ in error.recipients.values()):
            raise Unavailable(
                "The mail server has refused this email for now. Sending will be tried again later."
            ) from error
    # As with a refused recipient, a code of 500 or more is final.
    except smtplib.SMTPDataError as error:
        if error.smtp_code < 500:
            raise Unavailable(
                "The mail server has refused this email for now. Sending will be tried again later."
            ) from error
    except OSError as error:
        _wait_for_server(job, f"The mail server cannot be used: {error}")
        return
    mail.delete()


@transaction.atomic
def _wait_for_server(job: Job, reason: str) -> None:
    """Postpone every waiting email while the mail server is down.

    Each attempt to reach a silent server would keep a worker from scoring for a while.
    """
    job_queue.postpone(job, reason=reason, obstacle=Job.Obstacle.MAIL_SERVER)
    until = in_seconds(4 * settings.LEASE_SECONDS)
    unleased = Job.objects.filter(type=Job.Type.MAIL, finished_at=None, lease=None)
    unleased.exclude(reserved_until__gt=until).update(
        reserved_until=until, obstacle=Job.Obstacle.MAIL_SERVER, waiting_for=reason
    )
    # This email goes last, in case it is the only one that the server cannot handle.
    unleased.filter(pk=job.pk).update(reserved_until=in_seconds(5 * settings.LEASE_SECONDS))


def _addresses(users: QuerySet[User]) -> QuerySet[EmailAddress]:
    return EmailAddress.objects.filter(user__in=users, user__wants_mail=True, primary=True, verified=True)  # type: ignore[no-any-return]


def _body(text: str, path: str) -> str:
    return f"{text}\n\n{settings.PUBLIC_URL}{path}"


def _body_for_user(text: str, path: str) -> str:
    return f"{_body(text, path)}\n\nTurn these messages off at {settings.PUBLIC_URL}{reverse('account')}"


def _link_to(about: ForumText) -> dict[str, ForumText]:
    """Return the field and value with which a queued email refers to a text from the forum."""
    if isinstance(about, PrivateMessage):
        return {"private_message": about}
    return {"reply": about} if isinstance(about, Reply) else {"topic": about}


def _queue(mails: Iterable[Mail]) -> None:
    """Save emails and create their jobs. While the mail server is down, the new jobs wait with the others."""
    saved = Mail.objects.bulk_create(mails)
    if not saved:
        return
    waiting = Job.objects.filter(type=Job.Type.MAIL, finished_at=None, obstacle=Job.Obstacle.MAIL_SERVER)
    wait = dict(waiting.values("reserved_until", "obstacle", "waiting_for").first() or {})
    job_queue.enqueue_all(
        Job(type=Job.Type.MAIL, queue="cpu", priority=Job.Priority.MAIL, mail=mail, **wait) for mail in saved
    )
