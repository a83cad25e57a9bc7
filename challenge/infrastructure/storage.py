"""File storage in the data folder that survives a power cut, and what it shares with `bucket`."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from django.core.files.storage import FileSystemStorage


class StorageAway(OSError):
    """The storage does not answer, or refuses every request. No file is to blame."""


class Object(NamedTuple):
    name: str
    size: int
    written_at: datetime


class DurableStorage(FileSystemStorage):
    """A saved file is whole and on disk before its name exists. Saving to a taken name replaces it."""

    def save(self, name: str | None, content: Any, max_length: int | None = None) -> str:
        assert name is not None
        draft = Path(self.path(f"{name}.{uuid.uuid4().hex}.part"))
        try:
            super().save(str(draft.relative_to(self.path(""))), content)
            _sync(draft)
            final = draft.replace(self.path(name))
        finally:
            draft.unlink(missing_ok=True)  # On a full disk, it would keep the last bytes taken.
        for folder in final.parents[: len(Path(name).parts) + 1]:  # Each may be new.
            _sync(folder)
        return name

    def objects(self) -> Iterator[Object]:
        root = Path(self.path(""))
        for folder, _, names in os.walk(root):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    found = path.stat()
                    written_at = datetime.fromtimestamp(found.st_mtime, UTC)
                    yield Object(path.relative_to(root).as_posix(), found.st_size, written_at)

    def __str__(self) -> str:
        return self.path("")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
