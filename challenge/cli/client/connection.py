"""Send HTTP requests to one site, without ever following a redirect or a link that would leak the token."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any
from urllib.parse import urlencode

import httpx

from challenge.cli.client import local_state, printing
from challenge.cli.client.errors import ClientError

_MAX_RATE_LIMIT_WAITS = 10


class Connection:
    """An HTTP client for one Medalist site, which sends the token that is stored for that site."""

    def __init__(self, site: str, token: str | None = None) -> None:
        self.site = site
        self._token = token or local_state.token_for(site)
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(120, connect=15))
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise ClientError(
                "proxy",
                "The proxy settings cannot be used. Check ALL_PROXY, HTTPS_PROXY, HTTP_PROXY and NO_PROXY. "
                f"{error}",
            ) from None

    def get(self, route: str, **query: object) -> Any:
        """Request a route of the API, and return the parsed JSON.

        Query parameters that are None are left out.
        """
        parameters = {name: str(value) for name, value in query.items() if value is not None}
        response = self.request("GET", str(httpx.URL(route).copy_merge_params(parameters)))
        try:
            return response.json()
        except ValueError:
            raise ClientError(
                "not-medalist", f"{self.site} does not answer as a Medalist site does. Check the URL."
            ) from None

    def post(self, route: str, fields: Mapping[str, str], *, key: str = "") -> Any:
        """Send a form to a route of the API, with any idempotency `key`, and return the parsed JSON."""
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if key:
            headers["Idempotency-Key"] = key
        content = urlencode(fields, errors="replace").encode()
        return self.request("POST", route, headers=headers, content=content).json()

    def get_all(self, route: str, *keys: str, **query: object) -> Any:
        """Request every page of a paginated API route, and merge them into one JSON response.

        `keys` name the lists that go on from page to page. All other fields come from the first page.
        """
        combined = page = self.get(route, **query)
        while page["next"]:
            page = self.get(httpx.URL(page["next"]).raw_path.decode())
            combined = (
                combined | {key: combined[key] + page[key] for key in keys if key in page} | {"next": None}
            )
        return combined

    def request(
        self,
        method: str,
        route: str,
        *,
        headers: Mapping[str, str] | None = None,
        content: bytes | Iterable[bytes] | None = None,
    ) -> httpx.Response:
        with self.stream(method, route, headers=headers, content=content) as response:
            response.read()
        return response

    @contextmanager
    def stream(
        self,
        method: str,
        route: str,
        *,
        headers: Mapping[str, str] | None = None,
        content: bytes | Iterable[bytes] | None = None,
    ) -> Iterator[httpx.Response]:
        """Send a request, and yield the response before its body is read.

        Wait and retry if the site's rate limit is reached, and raise ClientError on any failure.
        """
        try:
            site_url = httpx.URL(self.site)
            url = site_url.join(route)
            if (url.scheme, url.netloc) != (site_url.scheme, site_url.netloc):
                message = (
                    f"The request was stopped, because {self.site} pointed to another host, "
                    f"{url.host}. Your token was not sent there. Check the site's URL."
                )
                raise ClientError("other-site", message)
            for waits in count():
                with self._http.stream(method, url, headers=headers, content=content) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                refusal = self._refusal(response)
                if refusal.code != "rate-limited" or waits == _MAX_RATE_LIMIT_WAITS:
                    raise refusal
                printing.notify(f"{refusal.message} Waiting.")
                retry_after = response.headers.get("Retry-After", "")
                time.sleep(min(60, int(retry_after)) if retry_after.isdecimal() else 60)
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise ClientError("unreachable", f"{self.site} cannot be reached: {error}", 0) from None
        except httpx.InvalidURL as error:
            raise ClientError("bad-address", f"{self.site} is not a valid URL for a site: {error}") from None

    def _refusal(self, response: httpx.Response) -> ClientError:
        status = response.status_code
        if status == 401:
            problem = "does not know your token" if self._token else "needs your token"
            return ClientError(
                "unauthorized", f"{self.site} {problem}. Run: medalist login {self.site}", status
            )
        if response.has_redirect_location:
            location = response.headers["Location"]
            message = f"{self.site} redirects to {location}. If you trust that site, log in there."
            return ClientError("moved", message, status)
        try:
            return ClientError(response.json()["code"], response.json()["message"], status)
        except (ValueError, KeyError, TypeError):
            # The response to a HEAD request has no body.
            if status == 507:
                return ClientError(
                    "disk-full", f"The disk of {self.site} is full. Tell the organizers.", status
                )
            return ClientError(
                "http-error",
                f"The request failed: {self.site} answered {status} {response.reason_phrase}.",
                status,
            )
