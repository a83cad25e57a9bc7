"""File storage in the data folder that survives a power cut."""

import os
import uuid
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage


class DurableStorage(FileSystemStorage):
    """A saved file is whole and on disk before its name exists. Saving to a taken name replaces it."""

    def save(self, name: str | None, content: Any, max_length: int | None = None) -> str:
        assert name is not None
        draft = Path(self.path(super().save(f"{name}.{uuid.uuid4().hex}.part", content)))
        _sync(draft)
        final = draft.replace(self.path(name))
        for folder in final.parents[: len(Path(name).parts) + 1]:  # Each may be new.
            _sync(folder)
        return name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
