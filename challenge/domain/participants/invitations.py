"""Invite people to a challenge or to a team, by username or by email address."""

from datetime import timedelta

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core import signing
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.http import urlencode

from challenge.domain.common import audit, locks, names
from challenge.domain.errors import Conflict, NotFound, OverQuota, Refused
from challenge.domain.jobs import mail
from challenge.domain.participants import membership, teams
from challenge.models import Challenge, Invitation, Registration, Team, User

MAX_PER_TEAM_AND_DAY = 20
_LINK_SALT = "invitation-link"


def addressed_to(user: User) -> QuerySet[Invitation]:
    """Return a user's open invitations, whether sent to their username or to a verified address."""
    addresses = EmailAddress.objects.filter(user=user, verified=True).values_list(Lower("email"))
    return Invitation.objects.filter(Q(user=user) | Q(email__in=addresses), withdrawn=False)


def received_by(user: User, challenge: Challenge) -> QuerySet[Invitation]:
    """Return a user's open invitations in one challenge."""
    return addressed_to(user).filter(challenge=challenge).select_related("team")


@transaction.atomic
def invite(*, challenge: Challenge, who: str, by: User, team: Team | None = None) -> Invitation | None:
    """Invite someone, by username or email address, to a team or else to the challenge itself.

    Return None, and send nothing, if they already have that invitation.
    """
    locks.lock_challenge(challenge)
    if team is not None:
        _require_may_invite(team)
    user = User.objects.filter(username__iexact=who, is_active=True).first() if "@" not in who else None
    if user is None:
        _require_address(who)
        if who.lower() == by.email.lower():
            raise _cannot_invite_oneself()
        owner = User.objects.filter(emailaddress__email__iexact=who, emailaddress__verified=True).first()
        # The organizers' list of people to invite may include the address of a participant, which does no
        # harm.
        if owner is not None and (team or not _is_admitted(owner, challenge)):
            _require_invitable(owner, who, challenge, team, by=by)
    else:
        _require_invitable(user, user.username, challenge, team, by=by)
        teams.require_no_admin_access(user, challenge)
    invitation, is_new = Invitation.objects.get_or_create(
        challenge=challenge, team=team, user=user, email="" if user else who.lower(), withdrawn=False
    )
    if not is_new:
        return None
    _send(invitation, by)
    # A team's invitations are private, so they are not audited.
    if team is None:
        audit.record(by, "invitation.sent", invitation, after=_addressee(invitation))
    return invitation


def how_it_arrives(invitation: Invitation) -> str:
    """Tell the inviter how an invitation will reach the invitee, without revealing whether an address has an
    account.
    """
    if not invitation.challenge.published:
        return f"{invitation} is invited, but cannot open the challenge until it is published."
    if invitation.user_id is None and settings.MAIL_TO_CONSOLE:
        return (
            f"This site sends no mail. Copy the invitation link shown under {invitation}, and send it "
            "to them yourself."
        )
    if invitation.user_id is None:
        return (
            f"The invitation is being mailed to {invitation}, unless they have turned off this site's emails."
        )
    if not settings.MAIL_TO_CONSOLE and mail.reach(User.objects.filter(pk=invitation.user_id)).mailed:
        return f"{invitation} is invited, by mail and on the challenge's page."
    return (
        f"{invitation} is invited, but gets no email from this site. Tell them to open the challenge's page."
    )


def link(invitation: Invitation) -> str | None:
    """Return the link with which an invitation to an email address can be claimed, on a site that sends no
    mail.
    """
    if invitation.user_id is not None or not settings.MAIL_TO_CONSOLE:
        return None
    code = signing.Signer(salt=_LINK_SALT).sign(str(invitation.pk))
    return f"{invitation.challenge.get_absolute_url()}?{urlencode({'invitation': code})}"


def with_code(challenge: Challenge, code: str) -> Invitation | None:
    """Find the invitation that a link's code stands for, or return None if it has been
    claimed or withdrawn.
    """
    try:
        id_ = signing.Signer(salt=_LINK_SALT).unsign(code)
    except signing.BadSignature:
        return None
    return challenge.invitations.filter(pk=id_, user=None, withdrawn=False).first()


@transaction.atomic
def claim(challenge: Challenge, code: str, *, user: User) -> None:
    """Assign the invitation behind a link to the user who opened it. The link then works for nobody else."""
    locks.lock_challenge(challenge)
    invitation = with_code(challenge, code)
    if invitation is None:
        raise NotFound("withdrawn", "That invitation has been used or withdrawn. Ask for another.")
    _require_invitable(user, user.username, challenge, invitation.team, by=None)
    teams.require_no_admin_access(user, challenge)
    has_one = challenge.invitations.filter(team=invitation.team, user=user, withdrawn=False).exists()
    Invitation.objects.filter(pk=invitation.pk).update(user=user, email="", withdrawn=has_one)
    if invitation.team is None:
        audit.record(user, "invitation.claimed", invitation, after={"user": user})


@transaction.atomic
def withdraw(invitation: Invitation, *, by: User) -> None:
    was_open = Invitation.objects.filter(pk=invitation.pk, withdrawn=False).update(withdrawn=True)
    if was_open and invitation.team is None:
        audit.record(by, "invitation.withdrawn", invitation, before=_addressee(invitation))


@transaction.atomic
def accept(invitation: Invitation, *, user: User) -> None:
    assert invitation.team is not None
    membership.join(user, invitation.team)
    if not Invitation.objects.filter(pk=invitation.pk, withdrawn=False).update(withdrawn=True):
        raise NotFound("withdrawn", "That invitation has been withdrawn.")
    # The team may have invited both the username and an address.
    received_by(user, invitation.challenge).filter(team=invitation.team).update(withdrawn=True)


def _require_may_invite(team: Team) -> None:
    teams.require_not_disqualified(team)
    membership.require_free_place(team)
    recent = team.invitations.filter(created_at__gt=timezone.now() - timedelta(days=1))
    if recent.count() >= MAX_PER_TEAM_AND_DAY:
        raise OverQuota("invitations", f"A team can send {MAX_PER_TEAM_AND_DAY} invitations a day.")


def _require_address(who: str) -> None:
    shown = names.clean_line(who)
    try:
        validate_email(who)
    except ValidationError:
        raise NotFound(
            "no-user", f"{shown} is neither a username on this site nor an email address."
        ) from None
    if shown != who:
        raise Refused("address", f"{shown} has invisible characters in it. Type the address again.")


def _require_invitable(
    user: User, name: str, challenge: Challenge, team: Team | None, *, by: User | None
) -> None:
    """Refuse to invite a user who cannot compete or already takes part.

    `name` is how the inviter named them.
    """
    if user == by:
        raise _cannot_invite_oneself()
    if teams.has_organized(user, challenge):
        raise Conflict("organizer", f"{name} is or was an organizer of this challenge, and cannot compete.")
    if team is not None:
        if team.memberships.filter(user=user).exists():
            raise Conflict("member", f"{name} is already a member of {team.name}.")
    elif _is_admitted(user, challenge):
        raise Conflict("registered", f"{name} already takes part in this challenge, and needs no invitation.")
    elif challenge.registrations.filter(user=user).exists():
        message = f"{name} has already asked to take part. An organizer can approve that under People."
        raise Conflict("registered", message)


def _is_admitted(user: User, challenge: Challenge) -> bool:
    return challenge.registrations.filter(user=user, status=Registration.Status.APPROVED).exists()


def _cannot_invite_oneself() -> Refused:
    return Refused("yourself", "You cannot invite yourself. Give someone else's username or address.")


def _addressee(invitation: Invitation) -> dict[str, int | str]:
    return {"user": invitation.user_id} if invitation.user_id else {"email": invitation.email}


def _send(invitation: Invitation, by: User) -> None:
    challenge, path = invitation.challenge, invitation.challenge.get_absolute_url()
    subject = f"{challenge}: you are invited"
    text = f"{by} invites you to " + (f"the team {invitation.team}." if invitation.team else "take part.")
    known = User.objects.filter(emailaddress__email__iexact=invitation.email, emailaddress__verified=True)
    if invitation.user_id is not None:
        mail.to_users(User.objects.filter(pk=invitation.user_id), subject, text, path=path)
    elif known.exists():
        mail.to_users(known, subject, text, path=path)
    else:
        text += " To accept the invitation, sign up with this email address, and verify it."
        mail.to_address(invitation.email, subject, text, path=path)
