"""Store and read files by their SHA-256 digest, in Django's storage: a folder or an S3 bucket."""

import hashlib
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from challenge.domain.errors import Conflict, TooLarge
from challenge.infrastructure import connection_pool, storage_marker
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import CachedValue, Phase, StoredFile
from evaluation import wording


class StoredContent(File[bytes]):
    """A file that is already in the storage.

    Pass it in place of new content, and it will not be read again.
    """

    def __init__(self, stored: StoredFile, name: str) -> None:
        super().__init__(None, name)
        self.stored, self.size = stored, stored.size


def require_own_storage() -> None:
    """Refuse to go on if the file storage belongs to another site's database."""
    try:
        storage_marker.require()
    except storage_marker.WrongStorage as error:
        raise Conflict("wrong-storage", str(error)) from None


def submission_limit(phase: Phase) -> int:
    """Return the size in bytes of the largest submission that a phase takes."""
    return int(settings.IMAGE_LIMIT_BYTES if phase.takes_algorithms else settings.UPLOAD_LIMIT_BYTES)


def largest_limit() -> int:
    """Return the size in bytes of the largest file that any part of the site takes."""
    return int(max(settings.IMAGE_LIMIT_BYTES, settings.UPLOAD_LIMIT_BYTES))


def require_allowed_size(size: int, limit: int | None = None) -> None:
    """Refuse a file of this many bytes if it is larger than `limit`, by default the site's upload limit."""
    limit = limit or settings.UPLOAD_LIMIT_BYTES
    if size > limit:
        raise TooLarge(
            "too-large", f"The upload is larger than {wording.size(limit)}, which is this site's limit."
        )


@connection_pool.released()
def digest(content: File[bytes]) -> str:
    if isinstance(content, StoredContent):
        return content.stored.sha256
    sha256 = hashlib.sha256()
    for chunk in content.chunks(1 << 20):
        sha256.update(chunk)
    return sha256.hexdigest()


def store(content: File[bytes]) -> StoredFile:
    """Write a file durably to the storage, and then record it in the database.

    This can be slow, so call it outside any transaction.
    """
    if isinstance(content, StoredContent):
        return content.stored
    file = write(content, digest(content))
    record(file)
    return StoredFile.objects.get(pk=file.pk)


def write(content: File[bytes], sha256: str) -> StoredFile:
    """Write a file durably to the storage, and return its row, which `record` has yet to save."""
    if isinstance(content, StoredContent):
        return content.stored
    file = StoredFile(sha256=sha256, size=content.size)
    # The update waits for a clean-up that is removing the same file, and keeps later ones from doing so. It
    # would take SQLite's write lock even for a new file.
    is_recorded = _stored_files(sha256) and StoredFile.objects.filter(pk=sha256).update(unwanted_since=None)
    if not (is_recorded and default_storage.exists(file.storage_name)):
        content.seek(0)
        with connection_pool.released():
            saved_as = default_storage.save(file.storage_name, content)
        if saved_as != file.storage_name:
            raise OSError(
                f"The storage saved {file.storage_name} as {saved_as}. Configure it to overwrite existing "
                "files instead of renaming new ones."
            )
    return file


@PreparedQuery
def _stored_files(sha256: Parameter) -> QuerySet[StoredFile]:
    return StoredFile.objects.filter(pk=sha256).only("pk")


def record(file: StoredFile) -> None:
    """Save the row of a file that `write` has written, unless the same bytes already have one."""
    StoredFile.objects.bulk_create([file], ignore_conflicts=True)


def store_path(path: Path) -> StoredFile:
    with path.open("rb") as stream:
        return store(File(stream))


def open_stored(file: StoredFile) -> IO[bytes]:
    return default_storage.open(file.storage_name, "rb")


def copy_to(file: StoredFile, path: Path) -> None:
    """Copy a stored file to a local path. Raise OSError if its bytes no longer match its digest."""
    sha256 = hashlib.sha256()
    try:
        with open_stored(file) as source, path.open("wb") as target:
            while chunk := source.read(1 << 20):
                sha256.update(chunk)
                target.write(chunk)
        if sha256.hexdigest() != file.sha256:
            raise OSError(f"The stored file {file.storage_name} is damaged: its SHA-256 digest has changed.")
    except BaseException:
        path.unlink(missing_ok=True)
        raise


class SharedCache:
    """A key-value cache in the database, which all workers share when they score one type of task."""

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
