"""Upload a submission, or an algorithm's weights, with the resumable tus protocol.

The upload's state is kept on disk, so that a later command can resume it or learn how it ended.
"""

import base64
import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import httpx

from challenge.cli.client.connection import Connection
from challenge.cli.client.errors import ClientError
from challenge.cli.client.local_state import StateFile
from challenge.cli.client.retrying import Retrier

_TUS_HEADERS = {"Tus-Resumable": "1.0.0"}
_CHUNK_BYTES = 32 << 20


class ResumableUpload:
    """One upload of a file to a site, which resumes an earlier upload of the same file if there is one.

    `route` is where uploads begin. `source` is the path that the user gave, and `file` is either the same or
    a packed copy of it.
    """

    def __init__(
        self, connection: Connection, route: str, file: Path, *, source: Path, details: Mapping[str, str]
    ) -> None:
        self._connection = connection
        self._route = route
        self._file = file
        with file.open("rb") as stream:
            self.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            self.size = stream.tell()
        fields = {"filename": file.name, "sha256": self.sha256, **details}
        metadata = ",".join(f"{name} {_to_base64(text)}" for name, text in fields.items() if text)
        self._state_file = StateFile("upload", connection.site, self._route, str(source.resolve()))
        self._state = self._state_file.read()
        if self._state.get("metadata") != metadata:
            self._discard_old_upload()
            self._state = {"metadata": metadata, "key": secrets.token_hex(16)}
        self._uploads_begun = 0

    def send(self, retrier: Retrier, progress: Callable[[int], None]) -> tuple[str, bool]:
        """Upload the file, and return the submission's id and whether the same file had been sent before."""
        headers = self._send_until(lambda headers: "Submission-Id" in headers, retrier, progress)
        self._state_file.delete()
        return headers["Submission-Id"], headers["Submission-Repeat"] == "true"

    def send_ahead(self, retrier: Retrier, progress: Callable[[int], None]) -> str:
        """Upload a file that is not a submission, and return the id by which a later request takes it.

        Call `discard` once that request has succeeded.
        """
        self._send_until(lambda headers: int(headers["Upload-Offset"]) == self.size, retrier, progress)
        return str(self._state["url"]).rpartition("/")[2]

    def discard(self) -> None:
        """Have the site and this computer forget the upload."""
        self._discard_old_upload()
        self._state_file.delete()

    def _send_until(
        self, is_done: Callable[[httpx.Headers], bool], retrier: Retrier, progress: Callable[[int], None]
    ) -> httpx.Headers:
        response_headers = None
        furthest = 0
        while response_headers is None or not is_done(response_headers):
            try:
                if response_headers is None:
                    response_headers = self._resume_or_begin()
                else:
                    response_headers = self._send_chunk(int(response_headers["Upload-Offset"]), progress)
            except ClientError as error:
                if not (error.is_temporary or error.code == "wrong-offset"):
                    raise
                response_headers = None
                retrier.wait_after(error)
            else:
                if (offset := int(response_headers["Upload-Offset"])) > furthest:
                    furthest = offset
                    retrier.reset()
        return response_headers

    def _resume_or_begin(self) -> httpx.Headers:
        """Ask the site how many bytes of an interrupted upload it has, and return the response's tus headers.

        If there is no such upload, or the site has dropped or refused it, begin a new upload instead.
        """
        if "url" in self._state:
            try:
                return self._connection.request("HEAD", self._state["url"], headers=_TUS_HEADERS).headers
            except ClientError as error:
                if error.is_site_failure or error.status == 401 or self._uploads_begun > 1:
                    raise
        headers = {
            "Upload-Length": str(self.size),
            "Upload-Metadata": self._state["metadata"],
            "Idempotency-Key": self._state["key"],
        }
        response_headers = self._connection.request(
            "POST", self._route, headers=_TUS_HEADERS | headers
        ).headers
        self._uploads_begun += 1
        self._state["url"] = response_headers["Location"]
        self._state_file.write(self._state)
        return response_headers

    def _send_chunk(self, offset: int, progress: Callable[[int], None]) -> httpx.Headers:
        end = min(self.size, offset + _CHUNK_BYTES)
        headers = {
            "Upload-Offset": str(offset),
            "Content-Length": str(end - offset),
            "Content-Type": "application/offset+octet-stream",
        }
        body = self._read(offset, end, progress)
        return self._connection.request(
            "PATCH", self._state["url"], headers=_TUS_HEADERS | headers, content=body
        ).headers

    def _read(self, offset: int, end: int, progress: Callable[[int], None]) -> Iterator[bytes]:
        with self._file.open("rb") as stream:
            stream.seek(offset)
            while (left := end - stream.tell()) > 0:
                if not (data := stream.read(min(left, 256 << 10))):
                    raise ClientError(
                        "changed", f"{self._file.name} became shorter while it was sent. Submit again."
                    )
                yield data
                progress(stream.tell())

    def _discard_old_upload(self) -> None:
        """Delete from the site the unfinished upload of an older version of the file that is being submitted.

        A team may have only a few unfinished uploads at once.
        """
        if "url" in self._state:
            with suppress(ClientError):
                self._connection.request("DELETE", self._state["url"], headers=_TUS_HEADERS)


def _to_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
