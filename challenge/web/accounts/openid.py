"""Exchange an OpenID provider's code for tokens, with the client authentication that the standard sets."""

from typing import Any
from urllib.parse import quote

from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.http import Http404, HttpRequest, HttpResponse

_BASIC, _POST = "client_secret_basic", "client_secret_post"


class _Adapter(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_access_token_data(
        self, request: HttpRequest, app: SocialApp, client: OAuth2Client, **options: str | None
    ) -> Any:
        """Try HTTP Basic, which is OpenID's default, and then the secret in the request's body.

        The discovery document says what the provider can do, but not how this client was registered.
        A provider checks the client before the code, so a refused try leaves the code usable.
        """
        supported = self.openid_config.get("token_endpoint_auth_methods_supported") or []
        methods = [method for method in (_BASIC, _POST) if method in supported] or [_BASIC, _POST]
        faults = []
        for method in methods:
            client.basic_auth = method == _BASIC
            client.consumer_key, client.consumer_secret = app.client_id, app.secret
            if client.basic_auth:  # RFC 6749, section 2.3.1, has both URL-encoded, which allauth omits.
                client.consumer_key = quote(app.client_id, safe="")
                client.consumer_secret = quote(app.secret, safe="")
            try:
                return super().get_access_token_data(request, app, client, **options)
            except OAuth2Error as error:
                faults.append(f"With {method}: {error}")
        raise OAuth2Error(" ".join(faults))


def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    """Finish a login. This replaces allauth's view, which takes no other adapter."""
    adapter = _Adapter(request, provider_id)
    try:
        adapter.get_provider()
    except SocialApp.DoesNotExist:
        raise Http404 from None
    response: HttpResponse = OAuth2CallbackView.adapter_view(adapter)(request)
    return response
