"""Who a person at the OpenID provider is."""

import hashlib
import json
from typing import Any

from allauth.socialaccount.providers.base import ProviderException
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider


class Institution(OpenIDConnectProvider):  # type: ignore[misc]
    package = OpenIDConnectProvider.get_package()  # Where allauth looks for the routes.

    def extract_uid(self, data: dict[str, Any]) -> str:
        """A subject is unique only at its issuer: after a change of provider it may be someone else."""
        token = data.get("id_token", {})
        if not token.get("sub") or token["sub"] != data["userinfo"].get("sub"):
            raise ProviderException("The ID token is missing, or is not about the user info's subject.")
        return hashlib.sha256(json.dumps([token["iss"], token["sub"]]).encode()).hexdigest()
