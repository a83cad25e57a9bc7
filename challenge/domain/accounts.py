"""API tokens, and the link that makes the first admin."""

import hashlib
import secrets
from datetime import timedelta

from django.core import signing

from challenge.models import ApiToken, User

_SETUP_SALT = "first-admin"


def new_token() -> str:
    return f"medalist_{secrets.token_urlsafe(32)}"


def add_token(user: User, *, name: str, token: str) -> None:
    ApiToken.objects.get_or_create(sha256=_digest(token), defaults={"user": user, "name": name})


def user_with_token(token: str) -> User | None:
    return User.objects.filter(tokens__sha256=_digest(token), is_active=True).first()


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def needs_admin() -> bool:
    return not User.objects.filter(is_superuser=True).exists()


def setup_code() -> str:
    return signing.dumps("", salt=_SETUP_SALT)


def opens_setup(code: str) -> bool:
    """A code works for a day, and only until there is an admin."""
    try:
        signing.loads(code, salt=_SETUP_SALT, max_age=timedelta(days=1))
    except signing.BadSignature:
        return False
    return needs_admin()


def make_admin(user: User) -> None:
    user.is_staff = user.is_superuser = True
    user.save(update_fields=["is_staff", "is_superuser"])
