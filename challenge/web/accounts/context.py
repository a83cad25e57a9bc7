"""What allauth's templates need to know of the site's rules."""

from typing import Any

from django.http import HttpRequest

from challenge.domain.participants import second_factor
from challenge.models import User


def totp(request: HttpRequest) -> dict[str, Any]:
    """A function, so that only a page that asks pays for the query."""
    return {
        "totp_is_required": lambda: isinstance(request.user, User) and second_factor.is_required(request.user)
    }
