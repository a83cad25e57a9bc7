"""A worker's local disk: copies of stored files, and a folder per job."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from challenge.domain import files
from challenge.models import StoredFile

_COPIES = 6  # Two jobs' rubric, truth and submission.


class Scratch:
    """Its folder is locked while the worker lives, so the next worker can clear a dead one's."""

    def __init__(self) -> None:
        root = settings.DATA / "scratch"
        root.mkdir(exist_ok=True)
        starting = _lock(root, wait=True)
        for folder in root.iterdir():
            with suppress(OSError):
                os.close(_lock(folder, wait=False))
                shutil.rmtree(folder)
        self._folder = Path(tempfile.mkdtemp(dir=root))
        self._held = _lock(self._folder, wait=True)
        os.close(starting)
        self._copies: dict[str, Path] = {}  # Least recently used first.

    def copy_of(self, file: StoredFile) -> Path:
        path = self._copies.pop(file.sha256, None)
        if path is None or not path.exists():
            files.copy_to(file, path := self._folder / file.sha256)
        self._copies[file.sha256] = path
        while len(self._copies) > _COPIES:
            self._copies.pop(next(iter(self._copies))).unlink(missing_ok=True)
        return path

    @contextmanager
    def job_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._held)


def _lock(folder: Path, *, wait: bool) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
