"""The OpenID provider that the environment names, in the form that allauth takes."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PROVIDER_ID = "institution"  # It is part of the redirect address that the provider has on record.
_NEEDED = ("MEDALIST_OIDC_URL", "MEDALIST_OIDC_CLIENT_ID", "MEDALIST_OIDC_CLIENT_SECRET")
_NAME = "MEDALIST_OIDC_NAME"


def providers(environment: Mapping[str, str]) -> dict[str, Any]:
    return {
        "openid_connect": {
            "provider_class": "challenge.web.accounts.openid_provider.Institution",
            "OAUTH_PKCE_ENABLED": True,
            "APPS": [_app(environment)] if any(map(environment.get, (*_NEEDED, _NAME))) else [],
        }
    }


def _app(environment: Mapping[str, str]) -> dict[str, Any]:
    if missing := [name for name in _NEEDED if not environment.get(name)]:
        raise ImproperlyConfigured(
            f"OpenID Connect is half set up. Set {' and '.join(missing)} too, or unset every MEDALIST_OIDC_*."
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
    """allauth trusts an ID token for the TLS connection that it came over, and checks no signature."""
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    schemes = ("https", "http") if parts.hostname in ("localhost", "127.0.0.1", "::1") else ("https",)
    if not parts.hostname or parts.scheme not in schemes:
        raise ImproperlyConfigured(f"MEDALIST_OIDC_URL must be the issuer's https:// address, not {url!r}.")
    return parts.hostname
