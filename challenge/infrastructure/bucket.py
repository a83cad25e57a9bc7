"""File storage in an S3 bucket, which raises what a folder would."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from s3transfer.manager import TransferConfig, TransferManager
from storages.backends.s3 import S3Storage
from urllib3.exceptions import HTTPError

from challenge.infrastructure import connection_pool
from challenge.infrastructure.storage import Object, StorageAway

_CLIENT = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 2},  # Callers try again, and say why they wait.
    max_pool_connections=64,
    # Many compatible servers lack the newer checksums. Files are checked by their SHA-256 instead.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# A process sends 16 files at a time, in parts of 8 MiB that take turns. So many that arrive at once neither
# fill its memory nor starve its pages, and a large one holds up no small one.
_TRANSFER = TransferConfig(
    max_request_concurrency=2, max_in_memory_upload_chunks=4, max_submission_concurrency=16
)
_MAX_BREAKS_WITHOUT_PROGRESS = 3


class UnknownAccess(Exception):
    """A request without a key was neither answered with the object nor refused for lack of a key."""


class Bucket(S3Storage):  # type: ignore[misc]
    """S3Storage downloads a whole object before its first byte can be read. This one streams."""

    def __init__(self, **options: Any) -> None:
        super().__init__(client_config=_CLIENT, **options)

    def _open(self, name: str, mode: str = "rb") -> File[Any]:
        stream = _Stream(self, name)
        opened: File[Any] = File(io.BufferedReader(stream, 256 << 10), name)
        opened.size = stream.size
        return opened

    def _save(self, name: str, content: Any) -> str:
        content.seek(0)
        # s3transfer would close the caller's file.
        kept_open = SimpleNamespace(
            read=content.read, seek=content.seek, tell=content.tell, close=lambda: None
        )
        with _asking(name):
            self._sender.upload(kept_open, self.bucket_name, self._normalize_name(name)).result()
        return name

    @cached_property
    def _sender(self) -> TransferManager:
        return TransferManager(self.bucket.meta.client, _TRANSFER)

    def delete(self, name: str) -> None:
        self.call("delete_object", name)

    def exists(self, name: str) -> bool:
        try:
            self.call("head_object", name)
        except FileNotFoundError:
            return False
        return True

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        """Only its files."""
        names = (each.name.removeprefix(f"{name}/") for each in self.objects(f"{name}/"))
        return [], [each for each in names if "/" not in each]

    def objects(self, prefix: str = "") -> Iterator[Object]:
        root = f"{self.location}/" if self.location else ""
        with _asking(prefix):
            pages = self.bucket.meta.client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket_name, Prefix=root + prefix):
                for each in page.get("Contents", ()):
                    yield Object(each["Key"].removeprefix(root), each["Size"], each["LastModified"])

    def is_open_to_all(self, name: str) -> bool:
        """Tell whether an existing object can be read without any key, or raise UnknownAccess."""
        # Set up like the site's own client, so that it follows a redirect to the bucket's region too.
        stranger = self._create_session().client(
            "s3",
            region_name=self.region_name,
            endpoint_url=self.endpoint_url,
            config=_CLIENT.merge(Config(signature_version=UNSIGNED)),
        )
        try:
            stranger.head_object(Bucket=self.bucket_name, Key=self._normalize_name(name))
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status in (401, 403):
                return False
            raise UnknownAccess(f"a request without a key got the status {status}") from error
        except (BotoCoreError, HTTPError) as error:
            raise UnknownAccess("a request without a key got no answer") from error
        return True

    def call(self, operation: str, name: str, **arguments: Any) -> Any:
        """Threads share one client. `connection` would build one for each, in a fifth of a second."""
        with _asking(name):
            send = getattr(self.bucket.meta.client, operation)
            return send(Bucket=self.bucket_name, Key=self._normalize_name(name), **arguments)

    def __str__(self) -> str:
        return f"s3://{self.bucket_name}/{self.location}"


class _Stream(io.RawIOBase):
    """After a seek or a broken connection, the next read asks for the rest of the object from there."""

    _body: Any = None

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket, self._name = bucket, name
        first = bucket.call("get_object", name)
        self._body, self.size = first["Body"], int(first["ContentLength"])
        self._position = 0
        self._body_at: int | None = 0  # Where the open answer goes on, or None once it has broken.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError(f"{self._name} has no byte {position}.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.size or not len(buffer):
            return 0
        data = self._read_resuming(len(buffer))
        buffer[: len(data)] = data
        self._position = self._body_at = self._position + len(data)
        return len(data)

    def _read_resuming(self, count: int) -> bytes:
        breaks = 0
        while True:
            if self._body_at != self._position:
                self._request_rest()
            try:
                with _asking(self._name):
                    return bytes(self._body.read(count))
            except StorageAway:
                self._body_at, breaks = None, breaks + 1
                if breaks >= _MAX_BREAKS_WITHOUT_PROGRESS:
                    raise

    def _request_rest(self) -> None:
        self._body.close()
        self._body_at = None
        rest = self._bucket.call("get_object", self._name, Range=f"bytes={self._position}-")
        self._body = rest["Body"]
        if int(rest["ContentLength"]) != self.size - self._position:
            raise StorageAway(f"The storage did not send {self._name} from byte {self._position}, as asked")
        self._body_at = self._position

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
        super().close()


@contextmanager
def _asking(name: str) -> Iterator[None]:
    """Around every request. A storage that is silent must not keep pages from the database."""
    try:
        with connection_pool.released():
            yield
    except ClientError as error:
        if error.response.get("Error", {}).get("Code") in ("404", "NoSuchKey"):
            raise FileNotFoundError(f"The storage has no {name}.") from error
        raise StorageAway(str(error)) from error
    except (BotoCoreError, HTTPError) as error:
        raise StorageAway(str(error)) from error
