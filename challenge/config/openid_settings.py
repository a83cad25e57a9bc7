"""Turn the MEDALIST_OIDC_* environment variables into allauth's settings for an OpenID provider."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PROVIDER_ID = "institution"  # This is part of the redirect URL that the provider has on record.
_NEEDED = ("MEDALIST_OIDC_URL", "MEDALIST_OIDC_CLIENT_ID", "MEDALIST_OIDC_CLIENT_SECRET")
_NAME = "MEDALIST_OIDC_NAME"


def providers(environment: Mapping[str, str]) -> dict[str, dict[str, object]]:
    """Return the value of allauth's SOCIALACCOUNT_PROVIDERS, with no provider if none is configured."""
    return {
        "openid_connect": {
            "provider_class": "challenge.web.accounts.openid_provider.Institution",
            "OAUTH_PKCE_ENABLED": True,
            "APPS": [_app(environment)] if any(map(environment.get, (*_NEEDED, _NAME))) else [],
        }
    }


def _app(environment: Mapping[str, str]) -> dict[str, object]:
    if missing := [name for name in _NEEDED if not environment.get(name)]:
        raise ImproperlyConfigured(
            f"OpenID Connect is only partly set up. Set {' and '.join(missing)} too, or unset every "
            "MEDALIST_OIDC_*."
        )
    url, client_id, secret = (environment[name] for name in _NEEDED)
    host = _trusted_host(url)
    return {
        "provider_id": PROVIDER_ID,
        "name": environment.get(_NAME) or host,
        "client_id": client_id,
        "secret": secret,
        "settings": {"server_url": url.rstrip("/")},
    }


def _trusted_host(url: str) -> str:
    """Return the host name in an OpenID provider's URL.

    Refuse a URL that is neither https nor on this machine.

    allauth checks no signature on an ID token, and relies on the TLS connection that delivered it.
    """
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    schemes = ("https", "http") if parts.hostname in ("localhost", "127.0.0.1", "::1") else ("https",)
    if not parts.hostname or parts.scheme not in schemes:
        raise ImproperlyConfigured(f"MEDALIST_OIDC_URL must be the issuer's https:// address, not {url!r}.")
    return parts.hostname
