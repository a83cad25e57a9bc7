"""Read the name, logo and introduction that admins have given the site."""

from dataclasses import dataclass

from django.templatetags.static import static
from django.urls import reverse

from challenge.models import SiteSettings

DEFAULT_NAME = "Medalist"


@dataclass(frozen=True)
class SiteIdentity:
    name: str = DEFAULT_NAME
    introduction: str = ""
    logo_sha256: str | None = None

    @property
    def is_renamed(self) -> bool:
        return self.name != DEFAULT_NAME

    @property
    def logo_url(self) -> str:
        if self.logo_sha256 is None:
            return static("icon.svg")
        return f"{reverse('logo')}?v={self.logo_sha256[:12]}&size=thumbnail"


_last_loaded = SiteIdentity()


def load() -> SiteIdentity:
    """Read the site's identity from the database."""
    global _last_loaded
    stored = SiteSettings.objects.values_list("name", "introduction", "logo").first()
    name, introduction, logo_sha256 = stored or ("", "", None)
    _last_loaded = SiteIdentity(name or DEFAULT_NAME, introduction, logo_sha256)
    return _last_loaded


def last_loaded() -> SiteIdentity:
    """Return the site's name as this process last read it, for a page that cannot use the database.

    The logo is left out, since sending it needs the database too.
    """
    return SiteIdentity(_last_loaded.name)
