from django.http import HttpRequest

from challenge.models import User


def signed_in(request: HttpRequest) -> User:
    """The user of a view that requires a login."""
    assert isinstance(request.user, User)
    return request.user
