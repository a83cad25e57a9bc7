"""API tokens, the link that makes the first admin, and deleting an account."""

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

from challenge.domain.common import audit, phases
from challenge.domain.errors import Conflict, NotFound
from challenge.domain.leaderboards import snapshots
from challenge.domain.participants import admins, credentials, second_factor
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
    user = User.objects.filter(tokens__sha256=_digest(token), is_active=True).first()
    if user:
        second_factor.require_set_up(user)
    return user


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def needs_admin() -> bool:
    return not User.objects.filter(is_superuser=True, is_active=True).exists()


def setup_code() -> str:
    """Make the code of the link that creates the first admin.

    All codes that are still open hold one stored secret. Making an admin deletes it, so a used link
    stays dead whatever becomes of that admin.
    """
    secret = cache.get_or_set(_SETUP_SECRET, secrets.token_urlsafe, timeout=None)
    return signing.dumps(_digest(str(secret)), salt=_SETUP_SALT)


def require_open_setup(code: str) -> None:
    """Refuse a code that is used, or over a day old, and any code while the site has an admin."""
    try:
        digest = signing.loads(code, salt=_SETUP_SALT, max_age=timedelta(days=1))
    except signing.BadSignature:
        raise _used_link() from None
    secret = cache.get(_SETUP_SECRET)
    if secret is None or digest != _digest(secret) or not needs_admin():
        raise _used_link()


@transaction.atomic
def make_first_admin(user: User, *, code: str) -> None:
    """Use up the setup link. Of two people who send it at the same moment, one is refused."""
    require_open_setup(code)
    if not cache.delete(_SETUP_SECRET):
        raise _used_link()
    make_admin(user)


def _used_link() -> NotFound:
    return NotFound("used-link", "This link has been used, or is more than a day old.")


@transaction.atomic
def make_admin(user: User) -> None:
    """Whoever runs the server vouches for the address, so that a mail fault cannot lock the admin out."""
    cache.delete(_SETUP_SECRET)
    audit.change(None, "admin.made", user, {"is_staff": True, "is_superuser": True})
    if user.email:
        vouch_for_address(user, by=None)


def require_free_address(user: User, address: str) -> None:
    if EmailAddress.objects.filter(email__iexact=address, verified=True).exclude(user=user).exists():
        raise Conflict("taken", f"{address} is another account's verified address.")


@transaction.atomic
def replace_addresses(user: User, *, by: User, keep_session: str | None = None) -> None:
    """Make `user.email`, which an admin has changed, the account's only address.

    Whoever read the old addresses may have been in the account, so its sessions and API tokens end too.
    Password-reset links that were already sent stop working, because they depend on the addresses.
    """
    EmailAddress.objects.filter(user=user).exclude(email=user.email).delete()
    Mail.objects.filter(user=user).exclude(address=user.email).delete()
    if user.email:
        EmailAddress.objects.update_or_create(user=user, email=user.email, defaults={"primary": True})
        if user == by:  # Or a fault in the mail could lock the only admin out.
            vouch_for_address(user, by=by)
    credentials.revoke_tokens(user)
    credentials.end_sessions(user, keep=keep_session)


@transaction.atomic
def vouch_for_address(user: User, *, by: User | None) -> None:
    require_free_address(user, user.email)
    address, _ = EmailAddress.objects.update_or_create(
        user=user, email=user.email.lower(), defaults={"verified": True}
    )
    address.set_as_primary()
    audit.record(by, "user.address-verified", user)


@transaction.atomic
def delete(user: User, *, by: User) -> None:
    """Erase the person, and keep their runs, so that every board stays whole."""
    admins.require_another_admin(user)
    for organized in user.organized.all():
        if organized.organizers.count() == 1:
            raise Conflict("last-organizer", f"{organized} would have no organizer. Add another first.")
    challenges = Challenge.objects.filter(registrations__user=user).order_by("pk")
    for challenge in challenges:
        phases.lock_all(challenge)
    own = _teams_of_one(user)
    # A team's name is its founder's username unless they changed it.
    for team in {*own, *Team.objects.filter(challenge__in=challenges, name__iexact=user.username)}:
        team.name = snapshots.former_name(team.pk)
        team.save(update_fields=["name"])
    snapshots.erase_names(challenges, list(own), user.username)
    Submission.objects.filter(team__in=own).update(description="", paper_url="", code_url="")
    addresses = EmailAddress.objects.filter(user=user)
    FormerAddress.objects.bulk_create(
        FormerAddress(user=user, digest=digest) for digest in _address_digests(user)
    )
    verified = addresses.filter(verified=True).values_list(Lower("email"))
    invitations = Invitation.objects.filter(Q(user=user) | Q(email__in=verified) | Q(team__in=own))
    audit.erase_texts(
        Q(team__in=own)
        | Q(subject_type="user", subject_id=str(user.pk))
        | Q(subject_type="invitation", subject_id__in=[str(invitation.pk) for invitation in invitations])
    )
    admin_log = LogEntry.objects.filter(content_type__model="user", object_id=str(user.pk))
    told = Notice.objects.filter(team__in=own), Mail.objects.filter(user=user)
    ways_in = user.tokens, Authenticator.objects.filter(user=user), SocialAccount.objects.filter(user=user)
    for rows in (invitations, addresses, admin_log, *told, *ways_in, user.memberships, user.registrations):
        rows.all().delete()
    user.organized.clear()
    blank = User(pk=user.pk, username=f"deleted-{secrets.token_hex(6)}", is_active=False, wants_mail=False)
    blank.set_unusable_password()
    blank.save()
    audit.record(by, "user.deleted", user)


def former_selves(user: User) -> QuerySet[User]:
    """Deleted accounts that had one of this user's addresses."""
    return User.objects.filter(
        pk__in=FormerAddress.objects.filter(digest__in=_address_digests(user)).values("user")
    )


def _address_digests(user: User) -> list[str]:
    own = EmailAddress.objects.filter(Q(verified=True) | Q(primary=True), user=user)
    return [salted_hmac("former-address", each.email.lower(), algorithm="sha256").hexdigest() for each in own]


def _teams_of_one(user: User) -> list[Team]:
    """Those that have no other member, and no run that another had a part in."""
    shared = Submission.borne_by.through.objects.exclude(user=user).values("submission__team")
    theirs = Q(memberships__user=user) | Q(submissions__borne_by=user) | Q(last_member=user)
    teams = Team.objects.filter(theirs).exclude(pk__in=shared)
    return [team for team in teams.distinct() if not team.memberships.exclude(user=user).exists()]
