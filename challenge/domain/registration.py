"""Getting into a challenge: openly, by approval or by invitation. And invitations to teams."""

from datetime import timedelta

from allauth.account.models import EmailAddress
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from challenge.domain import accounts, audit, mail, phases, teams
from challenge.domain.refusals import Forbidden, NotFound, OverQuota, Refused
from challenge.models import AuditEvent, Challenge, Invitation, Registration, Submission, Team, User

MOST_TEAM_INVITATIONS_A_DAY = 20
Status = Registration.Status


def invitations_for(user: User, challenge: Challenge) -> QuerySet[Invitation]:
    addresses = EmailAddress.objects.filter(user=user, verified=True).values_list(Lower("email"))
    mine = Q(user=user) | Q(email__in=addresses)
    return challenge.invitations.filter(mine, withdrawn=False).select_related("team")


def status_on_registering(user: User, challenge: Challenge) -> Status | None:
    """None if the user cannot register. A team's invitation does not stand in for the organizers'."""
    if challenge.admission == Challenge.Admission.OPEN or invitations_for(user, challenge).filter(team=None):
        return Status.PENDING if _runs_in_a_former_life(user, challenge) else Status.APPROVED
    return Status.PENDING if challenge.admission == Challenge.Admission.APPROVAL else None


@transaction.atomic
def register(*, challenge: Challenge, user: User, team_name: str = "", message: str = "") -> Registration:
    """The user has accepted the rules. If that admits them, `team_name` makes them a team of one."""
    phases.lock_all(challenge)
    once = AuditEvent.objects.filter(challenge=challenge, action="organizer.removed", before__user=user.pk)
    if challenge.organizers.filter(pk=user.pk).exists() or once.exists():
        raise Forbidden(
            "organizer", "Organizers, past or present, have had the truth, so they cannot compete."
        )
    teams.require_outsider(user, challenge)
    registration = challenge.registrations.filter(user=user).first()
    if registration is None:
        status = status_on_registering(user, challenge)
        if status is None:
            raise Forbidden("invitation-only", "This challenge is by invitation only.")
        for run in (earlier := _runs_in_a_former_life(user, challenge)):
            run.borne_by.add(user)
        if earlier:
            message = f"A deleted account with this address took part as {earlier[0].team}.\n{message}"
        registration = Registration.objects.create(
            challenge=challenge, user=user, status=status, message=message
        )
        if status == Status.PENDING:
            path = reverse("manage-people", args=[challenge.slug])
            mail.to_users(
                challenge.organizers.all(), f"{challenge}: {user} asks to take part", message, path=path
            )
    if registration.status == Status.APPROVED and team_name:
        teams.form(challenge=challenge, user=user, name=team_name)
    return registration


@transaction.atomic
def decide(registration: Registration, *, approve: bool, by: User) -> None:
    challenge, status = registration.challenge, Status.APPROVED if approve else Status.DECLINED
    phases.lock_all(challenge)
    registration.refresh_from_db()
    if registration.status == Status.APPROVED:
        raise Refused("approved", "That registration is approved. To remove a team, disqualify it.")
    if audit.change(by, f"registration.{status}", registration, {"status": status}):
        news = f"your registration was {status}"
        applicant = User.objects.filter(pk=registration.user_id)
        mail.to_users(
            applicant, f"{challenge}: {news}", f"{news.capitalize()}.", path=challenge.get_absolute_url()
        )


@transaction.atomic
def invite(*, challenge: Challenge, who: str, by: User, team: Team | None = None) -> Invitation:
    """`who` is a username or a mail address. Whether an address has an account is not given away."""
    phases.lock_all(challenge)
    if team is not None:
        teams.require_not_disqualified(team)
        recent = team.invitations.filter(created_at__gt=timezone.now() - timedelta(days=1))
        if recent.count() >= MOST_TEAM_INVITATIONS_A_DAY:
            raise OverQuota(
                "invitations", f"A team can send {MOST_TEAM_INVITATIONS_A_DAY} invitations a day."
            )
    user = User.objects.filter(username__iexact=who, is_active=True).first() if "@" not in who else None
    if user is None:
        try:
            validate_email(who)
        except ValidationError:
            raise NotFound("no-user", f"{who} is neither a username here nor a mail address.") from None
    invitation, new = Invitation.objects.get_or_create(
        challenge=challenge, team=team, user=user, email="" if user else who.lower(), withdrawn=False
    )
    if new:
        _mail_invitation(invitation, by)
        if team is None:
            audit.record(by, "invitation.sent", invitation, after={"user": user, "email": invitation.email})
    return invitation


@transaction.atomic
def withdraw(invitation: Invitation, *, by: User) -> None:
    Invitation.objects.filter(pk=invitation.pk).update(withdrawn=True)
    if invitation.team is None:
        audit.record(by, "invitation.withdrawn", invitation)


@transaction.atomic
def accept(invitation: Invitation, *, user: User) -> None:
    assert invitation.team is not None
    teams.move(user, to=invitation.team)
    if not Invitation.objects.filter(pk=invitation.pk, withdrawn=False).update(withdrawn=True):
        raise NotFound("withdrawn", "That invitation has been withdrawn.")


def _runs_in_a_former_life(user: User, challenge: Challenge) -> QuerySet[Submission]:
    former = accounts.former_selves(user)
    return Submission.objects.filter(phase__task__challenge=challenge, borne_by__in=former).distinct()


def _mail_invitation(invitation: Invitation, by: User) -> None:
    challenge, path = invitation.challenge, invitation.challenge.get_absolute_url()
    subject = f"{challenge}: you are invited"
    text = f"{by} invites you to " + (f"the team {invitation.team}." if invitation.team else "take part.")
    known = User.objects.filter(emailaddress__email__iexact=invitation.email, emailaddress__verified=True)
    if invitation.user_id is not None:
        mail.to_users(User.objects.filter(pk=invitation.user_id), subject, text, path=path)
    elif known.exists():
        mail.to_users(known, subject, text, path=path)
    else:
        mail.to_address(
            invitation.email, subject, f"{text} Sign up with this address, and verify it.", path=path
        )
