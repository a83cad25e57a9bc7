"""Manage accounts: API tokens, the setup link that creates the first admin, email addresses, and deletion."""

import hashlib
import secrets
from datetime import timedelta

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.admin.models import LogEntry
from django.core import signing
from django.core.cache import cache
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.utils.crypto import salted_hmac

from challenge.domain.common import audit, locks
from challenge.domain.errors import Conflict, NotFound
from challenge.domain.forum import erasure as forum_erasure
from challenge.domain.leaderboards import snapshots
from challenge.domain.papers import team_changes
from challenge.domain.participants import admins, credentials, second_factor
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import (
    ApiToken,
    Challenge,
    FormerAddress,
    Invitation,
    Mail,
    Notice,
    Submission,
    Team,
    User,
)

_SETUP_SALT = "first-admin"
_SETUP_SECRET = "first-admin-secret"  # A key in the cache, which is a table that all hosts share.


def new_token() -> str:
    return f"medalist_{secrets.token_urlsafe(32)}"


def add_token(user: User, *, name: str, token: str) -> None:
    ApiToken.objects.get_or_create(sha256=_digest(token), defaults={"user": user, "name": name})


def user_with_token(token: str) -> User | None:
    """Return the active user who owns an API token, or None if the token is unknown."""
    for user in _users_with_token(_digest(token)):
        second_factor.require_set_up(user)
        return user
    return None


@PreparedQuery
def _users_with_token(sha256: Parameter) -> QuerySet[User]:
    return User.objects.filter(tokens__sha256=sha256, is_active=True)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def needs_admin() -> bool:
    return not User.objects.filter(is_superuser=True, is_active=True).exists()


def setup_code() -> str:
    """Make the code of the one-time setup link that creates the site's first admin.

    All codes that are still valid depend on one stored secret. Making an admin deletes that secret, so a used
    link stays dead whatever becomes of that admin.
    """
    secret = cache.get_or_set(_SETUP_SECRET, secrets.token_urlsafe, timeout=None)
    return signing.dumps(_digest(str(secret)), salt=_SETUP_SALT)


def require_open_setup(code: str) -> None:
    """Refuse a setup link that has been used or is over a day old, and any link while the
    site has an admin.
    """
    try:
        digest = signing.loads(code, salt=_SETUP_SALT, max_age=timedelta(days=1))
    except signing.BadSignature:
        raise _used_link() from None
    secret = cache.get(_SETUP_SECRET)
    if secret is None or digest != _digest(secret) or not needs_admin():
        raise _used_link()


@transaction.atomic
def make_first_admin(user: User, *, code: str) -> None:
    """Make a user the site's first admin, and use up the setup link.

    Of two simultaneous attempts, one is refused.
    """
    require_open_setup(code)
    if not cache.delete(_SETUP_SECRET):
        raise _used_link()
    make_admin(user)


def _used_link() -> NotFound:
    return NotFound(
        "used-link", "This link for creating an admin account has been used, or is more than a day old."
    )


@transaction.atomic
def make_admin(user: User) -> None:
    """Make a user an admin, and mark their email address as verified so that a mail problem cannot lock them
    out.
    """
    cache.delete(_SETUP_SECRET)
    audit.save_changes(None, "admin.made", user, {"is_staff": True, "is_superuser": True})
    if user.email:
        mark_address_verified(user, by=None)


def require_free_address(user: User, address: str) -> None:
    """Refuse an email address that another account has already verified."""
    if EmailAddress.objects.filter(email__iexact=address, verified=True).exclude(user=user).exists():
        raise Conflict("taken", f"{address} is another account's verified email address.")


@transaction.atomic
def replace_addresses(user: User, *, by: User, keep_session: str | None = None) -> None:
    """Make the email address that an admin has just set the account's only address.

    Whoever could read the old addresses may have been in the account, so its sessions and API tokens end too.
    Password-reset links that were already sent stop working, because they depend on the addresses.
    """
    EmailAddress.objects.filter(user=user).exclude(email=user.email).delete()
    Mail.objects.filter(user=user).exclude(address=user.email).delete()
    if user.email:
        EmailAddress.objects.update_or_create(user=user, email=user.email, defaults={"primary": True})
        # Otherwise a problem with the mail server could lock the only admin out.
        if user == by:
            mark_address_verified(user, by=by)
    credentials.revoke_tokens(user)
    credentials.end_sessions(user, keep=keep_session)


@transaction.atomic
def mark_address_verified(user: User, *, by: User | None) -> None:
    """Mark a user's email address as verified, without the confirmation email."""
    require_free_address(user, user.email)
    address, _ = EmailAddress.objects.update_or_create(
        user=user, email=user.email.lower(), defaults={"verified": True}
    )
    address.set_as_primary()
    audit.record(by, "user.address-verified", user)


@transaction.atomic
def delete(user: User, *, by: User) -> None:
    """Erase a user's personal data, but keep their submissions, so that every leaderboard stays complete.

    Their acceptances of data-use agreements and their recorded downloads are kept too, as they were told.
    """
    admins.require_another_admin(user)
    for organized in user.organized.all():
        if organized.organizers.count() == 1:
            raise Conflict(
                "last-organizer",
                f"Deleting this account would leave {organized} with no organizer. Add another first.",
            )
    challenges = Challenge.objects.filter(registrations__user=user).order_by("pk")
    for challenge in challenges:
        locks.lock_challenge(challenge)
    own_teams = _solo_teams(user)
    # A team's name is its founder's username unless they changed it.
    for team in {*own_teams, *Team.objects.filter(challenge__in=challenges, name__iexact=user.username)}:
        team.name = snapshots.former_name(team.pk)
        team.save(update_fields=["name"])
    snapshots.erase_names(challenges, list(own_teams), user.username)
    Submission.objects.filter(team__in=own_teams).update(description="", paper_url="", code_url="")
    forum_erasure.forget(user, own_teams=own_teams)
    team_changes.erase(own_teams)
    addresses = EmailAddress.objects.filter(user=user)
    FormerAddress.objects.bulk_create(
        FormerAddress(user=user, digest=digest) for digest in _address_digests(user)
    )
    verified = addresses.filter(verified=True).values_list(Lower("email"))
    invitations = Invitation.objects.filter(Q(user=user) | Q(email__in=verified) | Q(team__in=own_teams))
    audit.erase_texts(
        Q(team__in=own_teams)
        | Q(subject_type="user", subject_id=str(user.pk))
        | Q(subject_type="invitation", subject_id__in=[str(invitation.pk) for invitation in invitations])
    )
    admin_log = LogEntry.objects.filter(content_type__model="user", object_id=str(user.pk))
    for rows in (
        invitations,
        addresses,
        admin_log,
        Notice.objects.filter(team__in=own_teams),
        Mail.objects.filter(user=user),
        user.tokens.all(),
        Authenticator.objects.filter(user=user),
        SocialAccount.objects.filter(user=user),
        user.memberships.all(),
        user.registrations.all(),
    ):
        rows.delete()
    user.organized.clear()
    blank = User(pk=user.pk, username=f"deleted-{secrets.token_hex(6)}", is_active=False, wants_mail=False)
    blank.set_unusable_password()
    blank.save()
    audit.record(by, "user.deleted", user)


def deleted_accounts_of(user: User) -> QuerySet[User]:
    """Find the deleted accounts that had one of this user's email addresses."""
    return User.objects.filter(
        pk__in=FormerAddress.objects.filter(digest__in=_address_digests(user)).values("user")
    )


def _address_digests(user: User) -> list[str]:
    own = EmailAddress.objects.filter(Q(verified=True) | Q(primary=True), user=user)
    return [salted_hmac("former-address", each.email.lower(), algorithm="sha256").hexdigest() for each in own]


def _solo_teams(user: User) -> list[Team]:
    """List the teams that are this user's alone: nobody else is a member, or has their submissions counted
    against them.
    """
    shared = Submission.borne_by.through.objects.exclude(user=user).values("submission__team")
    theirs = Q(memberships__user=user) | Q(submissions__borne_by=user) | Q(last_member=user)
    teams = Team.objects.filter(theirs).exclude(pk__in=shared)
    return [team for team in teams.distinct() if not team.memberships.exclude(user=user).exists()]
