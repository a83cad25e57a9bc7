"""Store files in the data folder, so that a saved file survives a power cut.

Saving does not use `atomic_write`, which would copy every byte: Django moves a large upload into place.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

from django.core.files.storage import FileSystemStorage, default_storage

from evaluation.runtime.atomic_files import sync_folder


class StorageUnavailable(OSError):
    """The file storage as a whole does not answer, or refuses every request."""


class StorageObject(NamedTuple):
    """The name, size in bytes and time of writing of one file in the storage."""

    name: str
    size: int
    written_at: datetime


class DurableStorage(FileSystemStorage):
    """A storage in a folder, where a file gets its name only once it is completely on disk.

    Saving under a name that is taken replaces that file.
    """

    def save(self, name: str | None, content: IO[bytes], max_length: int | None = None) -> str:
        assert name is not None
        draft = Path(self.path(f"{name}.{uuid.uuid4().hex}.part"))
        try:
            super().save(str(draft.relative_to(self.path(""))), content)
            with draft.open("rb") as stream:
                os.fsync(stream.fileno())
            final = draft.replace(self.path(name))
        finally:
            draft.unlink(missing_ok=True)  # On a full disk, the draft would keep the last free bytes.
        for folder in final.parents[: len(Path(name).parts) + 1]:  # Each of these folders may be new.
            sync_folder(folder)
        return name

    def objects(self) -> Iterator[StorageObject]:
        """Yield the name, size and time of writing of every file in the storage."""
        root = Path(self.path(""))
        for folder, _, names in os.walk(root):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    written_at = datetime.fromtimestamp(status.st_mtime, UTC)
                    yield StorageObject(path.relative_to(root).as_posix(), status.st_size, written_at)

    def __str__(self) -> str:
        return self.path("")


def list_objects() -> Iterator[StorageObject]:
    """Yield the name, size and time of writing of every file in the site's storage: a folder or a bucket."""
    objects: Iterator[StorageObject] = default_storage.objects()  # type: ignore[attr-defined]
    return objects
