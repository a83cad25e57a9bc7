"""A context processor that tells django-allauth's templates whether two-factor authentication is required."""

from collections.abc import Callable

from django.http import HttpRequest

from challenge.domain.participants import second_factor
from challenge.models import User


def totp(request: HttpRequest) -> dict[str, Callable[[], bool]]:
    """Provide `totp_is_required` to templates. It is a function, so only pages that use it make its query."""
    return {
        "totp_is_required": lambda: isinstance(request.user, User) and second_factor.is_required(request.user)
    }
