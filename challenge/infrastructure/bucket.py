"""Store files in an S3 bucket, raising the same errors as a folder on disk would."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.response import StreamingBody
from django.core.files import File
from s3transfer.manager import TransferConfig, TransferManager
from storages.backends.s3 import S3Storage
from urllib3.exceptions import HTTPError

from challenge.infrastructure import connection_pool
from challenge.infrastructure.storage import StorageObject, StorageUnavailable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 2},  # Callers retry, and tell the user why.
    max_pool_connections=64,
    # Many compatible servers lack the newer checksums. Files are checked by their SHA-256 instead.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# A process uploads up to 16 files at a time, in parts of 8 MiB that take turns. This limits its memory use
# and keeps pages responsive when many files arrive at once, and a large file does not delay a small one.
_TRANSFER_CONFIG = TransferConfig(
    max_request_concurrency=2, max_in_memory_upload_chunks=4, max_submission_concurrency=16
)
_MAX_BREAKS_WITHOUT_PROGRESS = 3


class UnknownAccess(Exception):
    """An anonymous test request to an S3 bucket got no answer that shows whether the bucket is public."""


class Bucket(S3Storage):  # type: ignore[misc]
    """A storage in an S3 bucket that streams its files, where S3Storage would download each one before
    reading.
    """

    def __init__(self, **options: str) -> None:
        super().__init__(client_config=_CLIENT_CONFIG, **options)

    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        stream = _Stream(self, name)
        opened: File[bytes] = File(io.BufferedReader(stream, 256 << 10), name)
        opened.size = stream.size
        return opened

    def _save(self, name: str, content: File[bytes]) -> str:
        content.seek(0)
        # s3transfer would close the caller's file.
        kept_open = SimpleNamespace(
            read=content.read, seek=content.seek, tell=content.tell, close=lambda: None
        )
        with _s3_request(name):
            self._transfer_manager.upload(kept_open, self.bucket_name, self._normalize_name(name)).result()
        return name

    @cached_property
    def _transfer_manager(self) -> TransferManager:
        return TransferManager(self.bucket.meta.client, _TRANSFER_CONFIG)

    def delete(self, name: str) -> None:
        self.call("delete_object", name)

    def exists(self, name: str) -> bool:
        try:
            self.call("head_object", name)
        except FileNotFoundError:
            return False
        return True

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        """List the files directly inside a folder. The list of subfolders is always empty."""
        names = (each.name.removeprefix(f"{name}/") for each in self.objects(f"{name}/"))
        return [], [each for each in names if "/" not in each]

    def objects(self, prefix: str = "") -> Iterator[StorageObject]:
        """Yield the name, size and time of writing of every object whose name starts with `prefix`."""
        root = f"{self.location}/" if self.location else ""
        with _s3_request(prefix):
            pages = self.bucket.meta.client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket_name, Prefix=root + prefix):
                for each in page.get("Contents", ()):
                    yield StorageObject(each["Key"].removeprefix(root), each["Size"], each["LastModified"])

    def is_open_to_all(self, name: str) -> bool:
        """Return whether an object in the S3 bucket can be read without credentials.

        Raise UnknownAccess if that is unclear.
        """
        # Set up like the site's own client, so that it follows a redirect to the bucket's region too.
        anonymous_client = self._create_session().client(
            "s3",
            region_name=self.region_name,
            endpoint_url=self.endpoint_url,
            config=_CLIENT_CONFIG.merge(Config(signature_version=UNSIGNED)),
        )
        try:
            anonymous_client.head_object(Bucket=self.bucket_name, Key=self._normalize_name(name))
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status in (401, 403):
                return False
            raise UnknownAccess(f"a request without a key got the status {status}") from error
        except (BotoCoreError, HTTPError) as error:
            raise UnknownAccess("a request without a key got no answer") from error
        return True

    def call(self, operation: str, name: str, **arguments: str) -> dict[str, Any]:
        """Call one of boto3's operations, such as "get_object", on an object, and return its response.

        All threads share one client. S3Storage's `connection` would spend 0.2 s building one for each thread.
        """
        with _s3_request(name):
            send = getattr(self.bucket.meta.client, operation)
            response: dict[str, Any] = send(
                Bucket=self.bucket_name, Key=self._normalize_name(name), **arguments
            )
        return response

    def __str__(self) -> str:
        return f"s3://{self.bucket_name}/{self.location}"


class _Stream(io.RawIOBase):
    """A seekable stream over an S3 object, which resumes the download after a seek or a broken connection."""

    _is_open = False  # `close` is called even if the first request fails.

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket = bucket
        self._name = name
        response = bucket.call("get_object", name)
        self._body: StreamingBody = response["Body"]
        self._is_open = True
        self.size = int(response["ContentLength"])
        self._position = 0
        self._body_position: int | None = 0  # The response's next byte, or None once the response has broken.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
        position = origins[whence] + offset
        if position < 0:
            raise OSError(f"Cannot seek to {position}, before the start of {self._name}.")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        if self._position >= self.size or not len(target):
            return 0
        data = self._read_resuming(len(target))
        target[: len(data)] = data
        self._position = self._body_position = self._position + len(data)
        return len(data)

    def _read_resuming(self, count: int) -> bytes:
        breaks = 0
        while True:
            if self._body_position != self._position:
                self._request_rest()
            try:
                with _s3_request(self._name):
                    return bytes(self._body.read(count))
            except StorageUnavailable:
                self._body_position = None
                breaks += 1
                if breaks >= _MAX_BREAKS_WITHOUT_PROGRESS:
                    raise

    def _request_rest(self) -> None:
        self._body.close()
        self._body_position = None
        rest = self._bucket.call("get_object", self._name, Range=f"bytes={self._position}-")
        self._body = rest["Body"]
        if int(rest["ContentLength"]) != self.size - self._position:
            raise StorageUnavailable(
                f"The storage did not send {self._name} from byte {self._position}, as asked"
            )
        self._body_position = self._position

    def close(self) -> None:
        if self._is_open:
            self._body.close()
        super().close()


@contextmanager
def _s3_request(name: str) -> Iterator[None]:
    """Wrap a request to S3, and translate boto3's errors into FileNotFoundError or an outage of the storage.

    The database connection is released meanwhile, so that a slow storage cannot keep pages from the database.
    """
    try:
        with connection_pool.released():
            yield
    except ClientError as error:
        if error.response.get("Error", {}).get("Code") in ("404", "NoSuchKey"):
            raise FileNotFoundError(f"The storage has no file {name}.") from error
        raise StorageUnavailable(str(error)) from error
    except (BotoCoreError, HTTPError) as error:
        raise StorageUnavailable(str(error)) from error
