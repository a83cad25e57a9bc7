"""Make sure that a site always keeps an admin who can log in."""

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from challenge.domain.errors import Conflict
from challenge.models import User


def is_usable_admin(user: User) -> bool:
    """Return whether a user, including any unsaved changes, is an admin who has a way to log in."""
    if not (user.is_superuser and user.is_active):
        return False
    if settings.ACCOUNT_EMAIL_VERIFICATION == "mandatory" and not user.email:
        return False
    return user.has_usable_password() or SocialAccount.objects.filter(user=user).exists()


def require_another_admin(user: User) -> None:
    """Refuse to remove or demote a user if the site would then have no admin who can log in.

    This locks the admins' rows until the transaction ends, so that two admins cannot remove each other at the
    same moment.
    """
    admins = list(User.objects.select_for_update(no_key=True).filter(is_superuser=True).order_by("pk"))
    others = [admin for admin in admins if admin.pk != user.pk]
    if len(others) < len(admins) and not any(map(is_usable_admin, others)):
        raise Conflict(
            "last-admin",
            f"{user.username} is the site's last admin who can log in. Make another user an admin first.",
        )
