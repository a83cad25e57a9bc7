"""Two-factor authentication with TOTP codes: who must use it, how its secrets are encrypted, and how to reset
it.
"""

import base64

from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from challenge.domain.common import audit
from challenge.domain.errors import Conflict, Forbidden
from challenge.domain.participants import credentials
from challenge.models import User


def totps() -> QuerySet[Authenticator]:
    authenticators: QuerySet[Authenticator] = Authenticator.objects.filter(type=Authenticator.Type.TOTP)
    return authenticators


def totp_id(user: User) -> int | None:
    """Return the id of a user's TOTP authenticator, or None if they have none.

    Each new set-up gets a new id.
    """
    return totps().filter(user=user).values_list("pk", flat=True).first()


def is_required(user: User) -> bool:
    return settings.REQUIRE_TOTP and (user.is_superuser or user.organized.exists())


def require_set_up(user: User) -> None:
    if is_required(user) and totp_id(user) is None:
        raise Forbidden(
            "totp-required",
            "This site requires two-factor authentication of organizers and admins. "
            f"Log in at {settings.PUBLIC_URL}/account/ and set it up, then try again.",
        )


@transaction.atomic
def reset(user: User, *, by: User | None) -> bool:
    """Remove a user's TOTP authenticator and recovery codes, and return False if there were none.

    Their API tokens are revoked too, because a token needs no code and whoever has the lost phone could have
    made one.
    """
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if removed:
        credentials.revoke_tokens(user)
        audit.record(by, "user.second-factor-reset", user)
    return bool(removed)


def encrypt_secret(secret: str) -> str:
    """Encrypt a TOTP secret with the site's secret key, so that a copy of the database alone cannot generate
    codes.
    """
    return _cipher().encrypt(secret.encode()).decode()


def decrypt_secret(sealed: str) -> str:
    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        raise Conflict(
            "secret-key-changed",
            "Your codes cannot be checked, because the site's secret key has changed. "
            "Ask an admin to restore the key, or to reset your second factor.",
        ) from None


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("second-factor", "", algorithm="sha256").digest()))
