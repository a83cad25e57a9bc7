"""Files in and out of Django's storage, which need not be a folder."""

import hashlib
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.http import FileResponse

from challenge.domain.errors import TooLarge
from challenge.infrastructure import connection_pool
from challenge.models import CachedValue, StoredFile
from evaluation import wording


class Stored(File):  # type: ignore[type-arg]
    """A file that is in the storage already, for functions that take content. They will not read it."""

    def __init__(self, stored: StoredFile, name: str) -> None:
        super().__init__(None, name)
        self.stored, self.size = stored, stored.size

    def download(self) -> FileResponse:
        return download(self.stored, self.name or "")


def require_size(size: int) -> None:
    if size > settings.UPLOAD_LIMIT_BYTES:
        limit = wording.size(settings.UPLOAD_LIMIT_BYTES)
        raise TooLarge("too-large", f"The upload is larger than {limit}, the most that this site takes.")


@connection_pool.released()
def digest(content: File[Any]) -> str:
    sha256 = hashlib.sha256()
    for chunk in content.chunks(1 << 20):
        sha256.update(chunk)
    return sha256.hexdigest()


def store(content: File[Any], sha256: str | None = None) -> StoredFile:
    """Durably store the bytes, then their row. It is slow, so call it outside any transaction."""
    if isinstance(content, Stored):
        return content.stored
    file = StoredFile(sha256=sha256 or digest(content), size=content.size)
    # The update waits for a cleaning that is removing this very file, and keeps any later one from it.
    known = StoredFile.objects.filter(pk=file.pk).update(unwanted_since=None)
    if not (known and default_storage.exists(file.storage_name)):
        content.seek(0)
        with connection_pool.released():
            saved_as = default_storage.save(file.storage_name, content)
        if saved_as != file.storage_name:
            raise OSError(f"The storage saved {file.storage_name} as {saved_as}. It must overwrite.")
        StoredFile.objects.bulk_create([file], ignore_conflicts=True)
    return StoredFile.objects.get(pk=file.pk)


def store_path(path: Path) -> StoredFile:
    with path.open("rb") as stream:
        return store(File(stream))


def open_stored(file: StoredFile) -> IO[bytes]:
    return default_storage.open(file.storage_name, "rb")


def download(file: StoredFile, filename: str) -> FileResponse:
    """Send the file as an attachment of no particular type, so that a browser never runs it.

    `web.ranges` cuts the answer down to the part that a resumed download asks for.
    """
    response = FileResponse(
        open_stored(file), as_attachment=True, filename=filename, content_type="application/octet-stream"
    )
    response["Content-Length"] = file.size
    response["Accept-Ranges"] = "bytes"
    response["ETag"] = f'"{file.sha256}"'
    response["Cache-Control"] = "private, no-cache"  # The reader's rights are checked at each request.
    return response


def copy_to(file: StoredFile, path: Path) -> None:
    """Raises OSError if the storage gives other bytes than were stored."""
    sha256 = hashlib.sha256()
    try:
        with open_stored(file) as source, path.open("wb") as target:
            while chunk := source.read(1 << 20):
                sha256.update(chunk)
                target.write(chunk)
        if sha256.hexdigest() != file.sha256:
            raise OSError(f"The stored file {file.storage_name} is damaged: it has another digest.")
    except BaseException:
        path.unlink(missing_ok=True)
        raise


class SharedCache:
    """The verifiers' cache, for one kind."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def get(self, key: str) -> bytes | None:
        found = CachedValue.objects.filter(pk=self._digest(key)).first()
        return None if found is None else bytes(found.value)

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        entry, _ = CachedValue.objects.get_or_create(pk=self._digest(key), defaults={"value": value})
        return bytes(entry.value)

    def _digest(self, key: str) -> str:
        return hashlib.sha256(f"{self._kind}\0{key}".encode()).hexdigest()
