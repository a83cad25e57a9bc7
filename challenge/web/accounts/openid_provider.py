"""Identify a person who logs in through an institution's OpenID Connect provider."""

import hashlib
import json
from collections.abc import Mapping

from allauth.socialaccount.providers.base import ProviderException
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider


class Institution(OpenIDConnectProvider):  # type: ignore[misc]
    package = OpenIDConnectProvider.get_package()  # Where allauth looks for the routes.

    def extract_uid(self, data: Mapping[str, Mapping[str, str]]) -> str:
        """Return the id of an OpenID account, as a digest of the provider's name and its id for the person.

        The provider's id alone is not enough: after a change of provider, it could belong to someone else.
        """
        token = data.get("id_token", {})
        if not token.get("sub") or token["sub"] != data["userinfo"].get("sub"):
            raise ProviderException(
                "The login failed: the OpenID provider's ID token is missing, or names another person than "
                "its user info does."
            )
        return hashlib.sha256(json.dumps([token["iss"], token["sub"]]).encode()).hexdigest()
