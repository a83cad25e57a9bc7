"""A context processor that tells django-allauth's templates whether two-factor authentication is required."""

from collections.abc import Callable

from django.http import HttpRequest

from challenge.domain.participants import second_factor
from challenge.models import User


def totp(request: HttpRequest) -> dict[str, Callable[[], bool]]:
    """Tell templates whether the user must have two-factor authentication, as `totp_is_required`.

    The value is a function, so that only the pages that use it query the database.
    """
    return {
        "totp_is_required": lambda: isinstance(request.user, User) and second_factor.is_required(request.user)
    }
