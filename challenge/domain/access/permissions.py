"""Decide who may create challenges on this site."""

from challenge.domain.access.visibility import Reader
from challenge.domain.errors import Forbidden
from challenge.models import SiteSettings, User


def may_create_challenges(reader: Reader) -> bool:
    """Return whether a user may create challenges: admins may, and so may users whom the site permits."""
    if not isinstance(reader, User):
        return False
    open_to_all = SiteSettings.objects.filter(challenge_creators=SiteSettings.Creators.ANYONE)
    return reader.is_superuser or reader.may_create_challenges or open_to_all.exists()


def require_creator(reader: Reader) -> None:
    if not may_create_challenges(reader):
        raise Forbidden("not-permitted", "On this site, an admin must permit you to create challenges.")
