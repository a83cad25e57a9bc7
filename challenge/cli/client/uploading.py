"""Uploads a run by tus. A note on disk lets a later command go on with it, or learn how it ended."""

import base64
import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import httpx

from challenge.cli.client.connection import Connection, Patience
from challenge.cli.client.errors import Stop
from challenge.cli.client.local_state import Note
from challenge.cli.client.targets import Target

_TUS = {"Tus-Resumable": "1.0.0"}
_PIECE_BYTES = 32 << 20


class Transfer:
    def __init__(
        self, connection: Connection, target: Target, file: Path, *, source: Path, details: Mapping[str, str]
    ) -> None:
        """`source` is what the user named, of which `file` may be a packed copy."""
        self._connection, self._route, self._file = connection, target.route("/uploads"), file
        with file.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            self.size = stream.tell()
        fields = {"filename": file.name, "sha256": sha256, **details}
        metadata = ",".join(f"{name} {_encoded(text)}" for name, text in fields.items() if text)
        self._note = Note("upload", target.site, self._route, str(source.resolve()))
        self._state = self._note.read()
        if self._state.get("metadata") != metadata:
            self._discard()
            self._state = {"metadata": metadata, "key": secrets.token_hex(16)}
        self._begun = 0

    def send(self, patience: Patience, progress: Callable[[int], None]) -> tuple[str, bool]:
        """The submission's id, and whether the same bytes had been sent before."""
        answer, furthest = None, 0
        while answer is None or "Submission-Id" not in answer:
            try:
                answer = self._ask() if answer is None else self._add(int(answer["Upload-Offset"]), progress)
            except Stop as stop:
                if not (stop.may_pass or stop.code == "wrong-offset"):
                    raise
                answer = None
                patience.bear(stop)
            else:
                if (offset := int(answer["Upload-Offset"])) > furthest:
                    furthest = offset
                    patience.progressed()
        self._note.forget()
        return answer["Submission-Id"], answer["Submission-Repeat"] == "true"

    def _ask(self) -> httpx.Headers:
        """Where the upload stands. If it is gone or refused, a new one either works or gets the reason."""
        if "url" in self._state:
            try:
                return self._connection.request("HEAD", self._state["url"], headers=_TUS).headers
            except Stop as stop:
                if stop.is_the_sites or stop.status == 401 or self._begun > 1:
                    raise
        headers = {
            "Upload-Length": str(self.size),
            "Upload-Metadata": self._state["metadata"],
            "Idempotency-Key": self._state["key"],
        }
        answer = self._connection.request("POST", self._route, headers=_TUS | headers).headers
        self._begun += 1
        self._state["url"] = answer["Location"]
        self._note.write(self._state)
        return answer

    def _add(self, offset: int, progress: Callable[[int], None]) -> httpx.Headers:
        end = min(self.size, offset + _PIECE_BYTES)
        headers = {
            "Upload-Offset": str(offset),
            "Content-Length": str(end - offset),
            "Content-Type": "application/offset+octet-stream",
        }
        body = self._read(offset, end, progress)
        return self._connection.request(
            "PATCH", self._state["url"], headers=_TUS | headers, content=body
        ).headers

    def _read(self, offset: int, end: int, progress: Callable[[int], None]) -> Iterator[bytes]:
        with self._file.open("rb") as stream:
            stream.seek(offset)
            while (left := end - stream.tell()) > 0:
                if not (data := stream.read(min(left, 256 << 10))):
                    raise Stop(
                        "changed", f"{self._file.name} became shorter while it was sent. Submit again."
                    )
                yield data
                progress(stream.tell())

    def _discard(self) -> None:
        """What was sent of an older version would hold one of the team's places."""
        if "url" in self._state:
            with suppress(Stop):
                self._connection.request("DELETE", self._state["url"], headers=_TUS)


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
