"""Requests to one site. Its token goes nowhere else: no redirect or foreign address is followed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

import httpx

from challenge.cli.client import local_state, printing
from challenge.cli.client.errors import Stop

T = TypeVar("T")
PATIENCE_SECONDS = 600
_RATE_LIMIT_WAITS = 10


class Connection:
    def __init__(self, site: str, token: str | None = None) -> None:
        self.site, self._token = site, token or local_state.token_for(site)
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(120, connect=15))
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise Stop("proxy", f"Check ALL_PROXY, HTTPS_PROXY, HTTP_PROXY and NO_PROXY. {error}") from None

    def get(self, route: str, **query: object) -> Any:
        given = {name: str(value) for name, value in query.items() if value is not None}
        response = self.request("GET", str(httpx.URL(route).copy_merge_params(given)))
        try:
            return response.json()
        except ValueError:
            raise Stop("not-medalist", f"{self.site} does not answer as a Medalist site does.") from None

    def get_all(self, route: str, key: str, **query: object) -> Any:
        """The first page, with the `key` of all pages."""
        whole = page = self.get(route, **query)
        while page["next"]:
            page = self.get(httpx.URL(page["next"]).raw_path.decode())
            whole = whole | {key: whole[key] + page[key], "next": None}
        return whole

    def request(self, method: str, route: str, **options: Any) -> httpx.Response:
        with self.stream(method, route, **options) as response:
            response.read()
        return response

    @contextmanager
    def stream(self, method: str, route: str, **options: Any) -> Iterator[httpx.Response]:
        """Raises Stop unless the answer is a success. A rate limit is waited out."""
        try:
            url = httpx.URL(self.site).join(route)
            if (url.scheme, url.netloc) != ((own := httpx.URL(self.site)).scheme, own.netloc):
                raise Stop("other-site", f"{self.site} pointed to {url.host}, which does not get your token.")
            for waits in count():
                with self._http.stream(method, url, **options) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                stop = self._refusal(response)
                if stop.code != "rate-limited" or waits == _RATE_LIMIT_WAITS:
                    raise stop
                printing.tell(f"{stop.message} Waiting.")
                asked = response.headers.get("Retry-After", "")
                time.sleep(min(60, int(asked)) if asked.isdecimal() else 60)
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise Stop("unreachable", f"{self.site} cannot be reached: {error}", 0) from None
        except httpx.InvalidURL as error:
            raise Stop("bad-address", f"{self.site} is no site's address: {error}") from None

    def _refusal(self, response: httpx.Response) -> Stop:
        status = response.status_code
        if status == 401:
            fault = "does not know your token" if self._token else "needs your token"
            return Stop("unauthorized", f"{self.site} {fault}. Run: medalist login {self.site}", status)
        if moved := response.has_redirect_location and response.headers["Location"]:
            return Stop("moved", f"{self.site} points to {moved}. If you trust that, log in there.", status)
        try:
            return Stop(response.json()["code"], response.json()["message"], status)
        except (ValueError, KeyError, TypeError):
            if status == 507:  # The answer to HEAD has no words.
                return Stop("disk-full", f"The disk of {self.site} is full. Tell the organizers.", status)
            return Stop("http-error", f"{self.site} answered {status} {response.reason_phrase}.", status)


class Patience:
    """Waits out faults that may pass, for longer and longer, until there has been no progress for a while."""

    def __init__(self, tell: Callable[[str], None], seconds: float = PATIENCE_SECONDS) -> None:
        self._tell, self._seconds = tell, seconds
        self.progressed()

    def progressed(self) -> None:
        self._failing_since: float | None = None
        self._pause = 0.25

    def bear(self, stop: Stop) -> None:
        first = self._failing_since is None
        self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - self._failing_since >= self._seconds:
            raise stop
        if first:
            self._tell(f"{stop.message} Trying again.")
        time.sleep(self._pause)
        self._pause = min(10, 2 * self._pause)

    def insist(self, ask: Callable[[], T]) -> T:
        while True:
            try:
                answer = ask()
            except Stop as stop:
                if not stop.may_pass:
                    raise
                self.bear(stop)
            else:
                self.progressed()
                return answer
