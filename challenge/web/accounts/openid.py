"""The views that start and finish a login at an institution's OpenID Connect provider."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect import views as allauth_views
from django.http import Http404, HttpRequest, HttpResponse
from requests import RequestException

from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotReady
from challenge.http.limits import rate_limit
from challenge.web.accounts.gate import open_without_second_factor

_BASIC = "client_secret_basic"
_POST = "client_secret_post"
# What the provider's discovery document must have.
_REQUIRED_KEYS = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")

log = logging.getLogger(__name__)


@open_without_second_factor
@rate_limit(Rate.ACCOUNTS)
def login(request: HttpRequest, provider_id: str) -> HttpResponse:
    """Start an OpenID login by sending the user to the provider."""
    with _reporting_provider_errors():
        response: HttpResponse = allauth_views.login(request, provider_id)
    return response


@open_without_second_factor
@rate_limit(Rate.ACCOUNTS)
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    """Finish an OpenID login. This replaces allauth's view, which cannot be given another adapter."""
    adapter = _Adapter(request, provider_id)
    try:
        adapter.get_provider()
    except SocialApp.DoesNotExist:
        raise Http404 from None
    with _reporting_provider_errors():
        response: HttpResponse = OAuth2CallbackView.adapter_view(adapter)(request)
    return response


@contextmanager
def _reporting_provider_errors() -> Iterator[None]:
    """Refuse an OpenID login, and log the reason, if the provider's configuration is unreachable or
    incomplete.

    allauth catches neither error.
    """
    try:
        yield
    except (RequestException, KeyError) as error:
        if isinstance(error, RequestException):
            log.warning("MEDALIST_OIDC_URL does not answer: %s", error)
        elif any(key in _REQUIRED_KEYS for key in error.args):
            log.warning("MEDALIST_OIDC_URL names no %s", error)
        else:
            raise
        message = "Your institution's login cannot be reached. Try again later, or tell this site's admin."
        raise NotReady("provider-unreachable", message) from error


class _Adapter(allauth_views.OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_access_token_data(
        self, request: HttpRequest, app: SocialApp, client: OAuth2Client, **options: str | None
    ) -> object:
        """Exchange an OpenID authorization code for tokens, sending the client secret by HTTP Basic or else
        in the body.

        The discovery document says what the provider can do, but not how this client was registered. A
        provider checks the client before the code, so a refused attempt leaves the code usable.
        """
        supported = self.openid_config.get("token_endpoint_auth_methods_supported") or []
        methods = [method for method in (_BASIC, _POST) if method in supported] or [_BASIC, _POST]
        errors = []
        for method in methods:
            client.basic_auth = method == _BASIC
            client.consumer_key, client.consumer_secret = app.client_id, app.secret
            if client.basic_auth:  # RFC 6749, section 2.3.1, has both URL-encoded, which allauth omits.
                client.consumer_key = quote(app.client_id, safe="")
                client.consumer_secret = quote(app.secret, safe="")
            try:
                return super().get_access_token_data(request, app, client, **options)
            except OAuth2Error as error:
                errors.append(f"With {method}: {error}")
        raise OAuth2Error(" ".join(errors))
