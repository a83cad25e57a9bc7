"""Manage a worker's local disk: a cache of stored files with a size limit, and a folder for each job."""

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
from filelock import lock_descriptor

from challenge.config import data_folder
from challenge.domain.common import files, outages
from challenge.models import StoredFile


class Scratch:
    """One worker's temporary folder, which holds its file cache and the folders of its jobs.

    The folder is locked while the worker lives. So a worker that starts can tell which folders were left by
    dead workers, and deletes them.
    """

    def __init__(self) -> None:
        root = settings.DATA / "scratch"
        root.mkdir(exist_ok=True)
        root_lock = _lock_folder(root, wait=True)
        for folder in root.iterdir():
            if not re.fullmatch(data_folder.TEMPORARY_NAME, folder.name):
                continue  # No worker made this folder.
            with suppress(OSError):
                os.close(_lock_folder(folder, wait=False))
                shutil.rmtree(folder)
        self._folder = Path(tempfile.mkdtemp(dir=root))
        self._folder_lock = _lock_folder(self._folder, wait=True)
        os.close(root_lock)
        self._sizes: dict[str, int] = {}  # Each copy's size by digest, least recently used first.
        self._in_use: set[str] = set()
        self._last_submission = ""

    def copy_of(self, file: StoredFile, *, is_submission: bool = False) -> Path:
        """Return the path of a local copy of a stored file, fetching the file if it is not cached.

        A cached copy is checked against its digest each time. Only the latest submission is kept in the
        cache.
        """
        path = self._folder / file.sha256
        self._in_use.add(file.sha256)
        if is_submission:
            self._drop([self._last_submission])
            self._last_submission = file.sha256
        if not (self._sizes.pop(file.sha256, None) and _is_intact(path, file)):
            self._trim(incoming_bytes=file.size)
            files.copy_to(file, path)
        self._sizes[file.sha256] = file.size
        return path

    @contextmanager
    def job_folder(self) -> Iterator[Path]:
        """Provide a temporary folder for one job.

        Until the job ends, its files may exceed the cache's size limit.
        """
        try:
            with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        finally:
            self._in_use.clear()
            self._trim(incoming_bytes=0)

    def empty(self) -> None:
        """Delete every cached file that the running job is not using."""
        self._drop(self._sizes)

    def _trim(self, *, incoming_bytes: int) -> None:
        for sha256 in list(self._sizes):
            fits = sum(self._sizes.values()) + incoming_bytes <= settings.WORKER_CACHE_MB * 10**6
            if fits and incoming_bytes <= outages.free_bytes():
                return
            self._drop([sha256])

    def _drop(self, digests: Iterable[str]) -> None:
        for sha256 in (self._sizes.keys() & digests) - self._in_use:
            del self._sizes[sha256]
            (self._folder / sha256).unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._folder_lock)


def _is_intact(path: Path, file: StoredFile) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256:
            return True
    logging.getLogger(__name__).warning("The cached copy of %s is damaged. Fetching it again.", file)
    return False


def _lock_folder(folder: Path, *, wait: bool) -> int:
    """Lock a folder, and return the file descriptor that holds the lock until it is closed.

    Without `wait`, raise BlockingIOError if another process has the lock.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not lock_descriptor(descriptor, blocking=wait):
            raise BlockingIOError(f"Another process has locked the folder {folder}.")
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
