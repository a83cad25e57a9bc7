"""A worker's local disk: a bounded cache of stored files, and a folder per job."""

import fcntl
import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from challenge.config import data_folder
from challenge.domain.common import files, outages
from challenge.models import StoredFile


class Scratch:
    """Its folder is locked while the worker lives, so the next worker can clear a dead one's."""

    def __init__(self) -> None:
        root = settings.DATA / "scratch"
        root.mkdir(exist_ok=True)
        starting = _lock(root, wait=True)
        for folder in root.iterdir():
            if not re.fullmatch(data_folder.TEMPORARY_NAME, folder.name):
                continue  # No worker made it.
            with suppress(OSError):
                os.close(_lock(folder, wait=False))
                shutil.rmtree(folder)
        self._folder = Path(tempfile.mkdtemp(dir=root))
        self._held = _lock(self._folder, wait=True)
        os.close(starting)
        self._copies: dict[str, int] = {}  # Sizes by digest, least recently used first.
        self._in_use: set[str] = set()
        self._last_run = ""

    def copy_of(self, file: StoredFile, *, is_run: bool = False) -> Path:
        """A kept copy is checked by its digest each time. Of runs, only the last is kept."""
        path = self._folder / file.sha256
        self._in_use.add(file.sha256)
        if is_run:
            self._drop([self._last_run])
            self._last_run = file.sha256
        if not (self._copies.pop(file.sha256, None) and _is_whole(path, file)):
            self._trim(coming=file.size)
            files.copy_to(file, path)
        self._copies[file.sha256] = file.size
        return path

    @contextmanager
    def job_folder(self) -> Iterator[Path]:
        """What one job needs may exceed the cache's size, until it ends."""
        try:
            with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        finally:
            self._in_use.clear()
            self._trim(coming=0)

    def empty(self) -> None:
        self._drop(self._copies)

    def _trim(self, *, coming: int) -> None:
        for sha256 in list(self._copies):
            fits = sum(self._copies.values()) + coming <= settings.WORKER_CACHE_MB * 10**6
            if fits and coming <= outages.free_bytes():
                return
            self._drop([sha256])

    def _drop(self, digests: Iterable[str]) -> None:
        for sha256 in (self._copies.keys() & digests) - self._in_use:
            del self._copies[sha256]
            (self._folder / sha256).unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._held)


def _is_whole(path: Path, file: StoredFile) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256:
            return True
    logging.getLogger(__name__).warning("The cached copy of %s was damaged. Fetching it again.", file)
    return False


def _lock(folder: Path, *, wait: bool) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
