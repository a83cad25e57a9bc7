"""Register people for a challenge, which may be open to all, need an organizer's approval, or be by
invitation.
"""

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from challenge.domain.common import audit, locks, names
from challenge.domain.errors import Forbidden, Refused
from challenge.domain.jobs import mail
from challenge.domain.participants import accounts, invitations, teams
from challenge.domain.participants.paperwork import answers
from challenge.models import Challenge, Registration, Submission, User

Status = Registration.Status


def status_on_registering(user: User, challenge: Challenge) -> Status | None:
    """Return whether a user's registration would be approved or pending, or None if they cannot register.

    An invitation from a team does not replace one from the organizers.
    """
    invited = invitations.received_by(user, challenge).filter(team=None)
    if challenge.admission == Challenge.Admission.OPEN or invited.exists():
        return Status.PENDING if _submissions_of_deleted_accounts(user, challenge) else Status.APPROVED
    return Status.PENDING if challenge.admission == Challenge.Admission.APPROVAL else None


@transaction.atomic
def register(
    *,
    challenge: Challenge,
    user: User,
    team_name: str = "",
    message: str = "",
    details: answers.Details | None = None,
) -> Registration:
    """Register a user who has accepted a challenge's rules.

    If they are admitted at once and gave a `team_name`, they also get a team with themselves as its only
    member.
    """
    locks.lock_challenge(challenge)
    if teams.has_organized(user, challenge):
        raise Forbidden(
            "organizer",
            "Past and present organizers have had access to the ground truth, so they cannot compete.",
        )
    teams.require_no_admin_access(user, challenge)
    registration = challenge.registrations.filter(user=user).first()
    if registration is None:
        status = status_on_registering(user, challenge)
        if status is None:
            raise Forbidden("invitation-only", "This challenge is by invitation only.")
        # The invitation is now used.
        invitations.received_by(user, challenge).filter(team=None).update(withdrawn=True)
        message = names.clean_paragraphs(message)
        earlier = _submissions_of_deleted_accounts(user, challenge)
        for submission in earlier:
            submission.borne_by.add(user)
        if earlier:
            message = f"A deleted account with this address took part as {earlier[0].team}.\n{message}"
        registration = Registration.objects.create(
            challenge=challenge, user=user, status=status, message=message
        )
        answers.save(registration, details or answers.Details())
        if status == Status.PENDING:
            path = reverse("manage-people", args=[challenge.slug])
            mail.to_users(
                challenge.organizers.all(), f"{challenge}: {user} asks to take part", message, path=path
            )
    if registration.status == Status.APPROVED and team_name:
        teams.create(challenge=challenge, user=user, name=team_name)
    return registration


@transaction.atomic
def decide(registration: Registration, *, approve: bool, by: User) -> None:
    """Approve or decline a pending registration, and email the applicant."""
    challenge, status = registration.challenge, Status.APPROVED if approve else Status.DECLINED
    locks.lock_challenge(challenge)
    registration.refresh_from_db()
    if registration.status == Status.APPROVED:
        raise Refused(
            "approved", "That registration has already been approved. To remove a team, disqualify it."
        )
    if registration.status != status:
        before = {"status": registration.status}
        registration.status = status
        registration.save(update_fields=["status"])
        after = {"user": registration.user, "status": status}
        audit.record(by, f"registration.{status}", registration, before=before, after=after)
        news = f"your registration was {status}"
        applicant = User.objects.filter(pk=registration.user_id)
        mail.to_users(
            applicant, f"{challenge}: {news}", f"{news.capitalize()}.", path=challenge.get_absolute_url()
        )


def without_team(challenge: Challenge) -> QuerySet[Registration]:
    """Find the people who are admitted, but have not formed or joined a team."""
    approved = challenge.registrations.filter(status=Status.APPROVED)
    return approved.exclude(user__in=challenge.memberships.values("user")).order_by("user__username")


def _submissions_of_deleted_accounts(user: User, challenge: Challenge) -> QuerySet[Submission]:
    """Find a challenge's submissions that were made by a deleted account with this user's email address."""
    former = accounts.deleted_accounts_of(user)
    return Submission.objects.filter(phase__task__challenge=challenge, borne_by__in=former).distinct()
