"""Revoke the sessions, API tokens and connected logins that someone other than an
account's owner may hold.
"""

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from challenge.models import User


def revoke_tokens(user: User) -> int:
    """Revoke all of the user's API tokens, and return how many there were."""
    count, _ = user.tokens.all().delete()
    return count


@transaction.atomic
def revoke_after_password_reset(user: User) -> list[str]:
    """After a password reset, revoke the tokens and connected logins that an intruder could have added.

    Return what was revoked, in words. Django itself ends the sessions that began with the old password.
    """
    revoked = []
    if revoke_tokens(user):
        revoked.append("API tokens")
    connections, _ = SocialAccount.objects.filter(user=user).delete()
    if connections:
        revoked.append("the connection to the institution's login")
    return revoked


def end_sessions(user: User, *, keep: str | None = None) -> None:
    """Log the user out everywhere, except in the session whose key is `keep`."""
    sessions = Session.objects.filter(expire_date__gt=timezone.now())
    keys = [
        session.session_key
        for session in sessions.iterator()
        if session.session_key != keep and session.get_decoded().get(SESSION_KEY) == str(user.pk)
    ]
    Session.objects.filter(session_key__in=keys).delete()
