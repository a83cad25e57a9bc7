"""Check files against their SHA-256 digests, in the site's storage or in a backup."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from django.core.files.storage import default_storage

from challenge.domain.common import files
from challenge.infrastructure import storage_marker
from challenge.infrastructure.storage import StorageUnavailable
from challenge.models import StoredFile

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 4


class _Damaged(Exception):
    """A file is missing or corrupt. The message continues a sentence that starts with the file's name."""


def _read_checked(opener: Callable[[], IO[bytes]], sha256: str, size: int | None = None) -> Iterator[bytes]:
    """Yield a file's bytes, and then raise _Damaged if their size or digest is wrong."""
    digest, size_read = hashlib.sha256(), 0
    try:
        with opener() as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
                size_read += len(chunk)
                yield chunk
    except StorageUnavailable:
        raise
    except FileNotFoundError:
        raise _Damaged("is missing") from None
    except OSError as error:
        raise _Damaged(f"cannot be read ({error.strerror or error})") from None
    if size not in (None, size_read):
        raise _Damaged(f"has {size_read:,} bytes instead of {size:,}")
    if digest.hexdigest() != sha256:
        raise _Damaged("has other bytes than were stored")


def read_stored(file: StoredFile, consume: Callable[[Iterator[bytes]], None]) -> str | None:
    """Pass a stored file's bytes to `consume`. Return how the file is damaged, or None if it is intact.

    An outage of the whole storage is not damage, and is raised as an error.
    """
    for _ in range(2):
        try:
            consume(_read_checked(lambda: files.open_stored(file), file.sha256, file.size))
        except _Damaged as damage:
            return str(damage)
        except StorageUnavailable as error:
            # A server may answer in this way for one lost object. If another file opens, it is no outage.
            default_storage.open(storage_marker.MARK).close()
            refusal = str(error)
        else:
            return None
    return f"cannot be read ({refusal})"


def damage_in_storage(file: StoredFile) -> str | None:
    """Return how a file in the storage is damaged, such as "is missing", or None if it is intact."""
    return read_stored(file, _drain)


def damage_at(path: Path, sha256: str) -> str | None:
    """Return how a file on disk is damaged, such as "is missing", or None if it has the expected digest."""
    try:
        _drain(_read_checked(lambda: path.open("rb"), sha256))
    except _Damaged as damage:
        return str(damage)
    return None


def _drain(chunks: Iterator[bytes]) -> None:
    for _ in chunks:
        pass


def in_threads(action: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Apply `action` to the items in a few threads, and yield each item with its result, in order.

    Threads help because a bucket's time is mostly spent waiting. `action` must not use the database.
    """
    remaining = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(remaining, 256)):
            yield from zip(batch, pool.map(action, batch), strict=True)
