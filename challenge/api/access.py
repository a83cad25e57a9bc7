"""Find out who is calling the API, by a token or by a browser's session."""

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from challenge.domain.access import lookups
from challenge.domain.access.visibility import Reader
from challenge.domain.participants import accounts
from challenge.models import Phase, User


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return accounts.user_with_token(token)


def anyone(request: HttpRequest) -> AnonymousUser | None:
    """Accept a request without a token as anonymous. A request with a wrong token is still refused."""
    return None if "Authorization" in request.headers else AnonymousUser()


def in_browser(request: HttpRequest) -> User | None:
    """Accept a logged-in browser with a valid CSRF token, so that the site's own pages can upload."""
    if "Authorization" in request.headers or not isinstance(request.user, User):
        return None
    # Check this last, because it may read the body.
    return request.user if check_csrf(request) is None else None


def reader(request: HttpRequest) -> Reader:
    """Return the user who called a public API route, or an anonymous user if no token was sent."""
    found: Reader = request.auth  # type: ignore[attr-defined]
    return found


def caller(request: HttpRequest) -> User:
    """Return the user who called an API route that requires a token."""
    user = reader(request)
    assert isinstance(user, User)
    return user


def phase_of(request: HttpRequest, challenge: str, task: str, phase: str | None) -> Phase:
    return lookups.phase(lookups.task(reader(request), challenge, task), phase)
