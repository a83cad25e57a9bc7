"""Imitate a participant's script, which retries until it gets an answer and picks a web process at random."""

import base64
import random
import secrets
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

T = TypeVar("T")
_TUS = {"Tus-Resumable": "1.0.0"}
_MAX_RETRY_SECONDS = 240


class TryAgain(Exception):
    """A request failed in a way that a retry may fix. The message is the HTTP status, or "no answer"."""


class Sender:
    """Uploads submissions to one task, and counts the requests that had to be repeated."""

    def __init__(self, urls: list[str], task: str) -> None:
        self._urls, self._task = urls, task
        fresh = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._client = httpx.Client(timeout=60, trust_env=False, limits=fresh)
        self.retries: Counter[str] = Counter()

    def send_whole(self, token: str, name: str, data: bytes) -> str | None:
        """Upload a file in one request. Return the submission's id, or None if the team is over its quota."""
        key, route = {"Idempotency-Key": secrets.token_hex(8)}, f"{self._task}/submissions"

        def attempt() -> str | None:
            response = self.request("POST", route, token, key, files={"file": (name, data)})
            return None if response.status_code == 429 else response.raise_for_status().json()["id"]

        return self._retry(attempt)

    def send_in_chunks(self, token: str, name: str, data: bytes) -> str | None:
        """Upload a file in three tus chunks.

        Return the submission's id, or None if the team is over its quota.
        """
        declared = {
            "Upload-Length": str(len(data)),
            "Upload-Metadata": f"filename {base64.b64encode(name.encode()).decode()}",
            "Idempotency-Key": secrets.token_hex(8),
        }
        begun = self._retry(lambda: self.request("POST", f"{self._task}/uploads", token, _TUS | declared))
        if begun.status_code == 429:
            return None
        location = begun.raise_for_status().headers["Location"]

        def attempt() -> str | None:
            response = self.request("HEAD", location, token, _TUS)
            while response.status_code != 429 and "Submission-Id" not in response.raise_for_status().headers:
                offset = int(response.headers["Upload-Offset"])
                headers = {"Upload-Offset": str(offset), "Content-Type": "application/offset+octet-stream"}
                chunk = data[offset : offset + len(data) // 3 + 1]
                response = self.request("PATCH", location, token, _TUS | headers, content=chunk)
            return response.headers.get("Submission-Id")

        return self._retry(attempt)

    def request(
        self, method: str, path: str, token: str, headers: dict[str, str], **body: Any
    ) -> httpx.Response:
        url, headers = random.choice(self._urls) + path, headers | {"Authorization": f"Bearer {token}"}
        try:
            response = self._client.request(method, url, headers=headers, **body)
        except httpx.TransportError as error:
            raise TryAgain("no answer") from error
        if response.status_code in (409, 500, 503):
            raise TryAgain(str(response.status_code))
        return response

    def _retry(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + _MAX_RETRY_SECONDS
        while True:
            try:
                return attempt()
            except TryAgain as error:
                self.retries[str(error)] += 1
                if time.monotonic() > deadline:
                    raise
                time.sleep(random.uniform(0.5, 2.5))
