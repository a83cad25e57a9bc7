"""Reading files against their digests, in the storage or in a backup."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from django.core.files.storage import default_storage

from challenge.domain.common import files
from challenge.infrastructure import storage_marker
from challenge.infrastructure.storage import StorageAway
from challenge.models import StoredFile

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 4


class _Damaged(Exception):
    """Its words go after the file's name."""


def _checked(opener: Callable[[], IO[bytes]], sha256: str, size: int | None = None) -> Iterator[bytes]:
    """The bytes, and then _Damaged if they were the wrong ones. An outage is no damage."""
    digest, read = hashlib.sha256(), 0
    try:
        with opener() as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
                read += len(chunk)
                yield chunk
    except StorageAway:
        raise
    except FileNotFoundError:
        raise _Damaged("is missing") from None
    except OSError as error:
        raise _Damaged(f"cannot be read ({error.strerror or error})") from None
    if size not in (None, read):
        raise _Damaged(f"has {read:,} bytes instead of {size:,}")
    if digest.hexdigest() != sha256:
        raise _Damaged("has other bytes than were stored")


def read_stored(file: StoredFile, consume: Callable[[Iterator[bytes]], None]) -> str | None:
    """How the file is damaged, if it is. Raises StorageAway if the storage gives no file at all."""
    for _ in range(2):
        try:
            consume(_checked(lambda: files.open_stored(file), file.sha256, file.size))
        except _Damaged as damage:
            return str(damage)
        except StorageAway as error:  # A server may answer so for one object that it has lost.
            default_storage.open(storage_marker.MARK).close()
            refusal = str(error)
        else:
            return None
    return f"cannot be read ({refusal})"


def damage_in_storage(file: StoredFile) -> str | None:
    return read_stored(file, _drain)


def damage_at(path: Path, sha256: str) -> str | None:
    try:
        _drain(_checked(lambda: path.open("rb"), sha256))
    except _Damaged as damage:
        return str(damage)
    return None


def _drain(chunks: Iterator[bytes]) -> None:
    for _ in chunks:
        pass


def in_threads(action: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Each item with its outcome. A bucket's time goes into waiting. `action` must not use the database."""
    remaining = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(remaining, 256)):
            yield from zip(batch, pool.map(action, batch), strict=True)
