"""An upload's pieces in the storage. Nothing is ever appended to, so an object store will do."""

import errno
import hashlib
import io
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile

from challenge.domain.common import outages
from challenge.infrastructure import connection_pool
from challenge.models import Piece, Upload

# A piece ends at whichever comes first, which bounds what a crash can lose.
PIECE_BYTES, PIECE_SECONDS = 32 << 20, 30
_READ_BYTES = 256 << 10
_ASSEMBLING = threading.Lock()  # Uploads take turns by the piece, which leaves the CPU to pages too.

Read = Callable[[int], bytes]


def disk_needed(length: int) -> int:
    """On this host, which puts the pieces together. In a folder, they lie beside the result."""
    return length if settings.S3_URL else 2 * length


def cut(read: Read, *, most: int) -> Generator[File[Any], None, None]:
    """Spool a request's body, a piece at a time. If the connection breaks, what came is the last piece.

    The piece that reaches `most` bytes ends only with the body, or with the first bytes too many.
    """
    ended = False
    while not ended:
        with closing(TemporaryUploadedFile("piece", None, 0, None)) as piece:
            ends_at, size = time.monotonic() + PIECE_SECONDS, 0
            while not ended and (size == most or (size < PIECE_BYTES and time.monotonic() < ends_at)):
                data = _read_or_end(read)
                size += piece.write(data)
                ended = not data or size > most
            piece.size, most = size, most - size
            piece.flush()
            if size:
                yield piece


def _read_or_end(read: Read) -> bytes:
    try:
        return read(_READ_BYTES)
    except OSError:
        return b""


@connection_pool.released()
def store(upload: Upload, content: File[Any]) -> Piece:
    """The caller saves the row. The name is new, so a rival request overwrites nothing."""
    name = f"{upload.folder}/{upload.offset}-{secrets.token_hex(8)}"
    content.seek(0)
    size = content.size
    return Piece(
        upload=upload, start=upload.offset, size=size, storage_name=default_storage.save(name, content)
    )


def joined(upload: Upload) -> File[Any]:
    """The pieces as one file."""
    content: File[Any] = File(io.BufferedReader(_Joined(list(upload.pieces.all()))), upload.filename)
    content.size = upload.length
    return content


@contextmanager
def assembled(
    upload: Upload, folder: Path, *, on_piece: Callable[[], object]
) -> Iterator[tuple[File[Any], str]]:
    """The same on this host's disk, with its SHA-256, so that the storage is read once."""
    if upload.length > outages.room():
        raise OSError(errno.ENOSPC, f"There is no room to put {upload.filename} together.")
    sha256 = hashlib.sha256()
    with joined(upload) as source, closing(_Copy(folder, upload.length)) as copy:
        for _ in range(0, upload.length, PIECE_BYTES):
            on_piece()
            with connection_pool.released(), _ASSEMBLING:
                left = PIECE_BYTES
                while left and (data := source.read(min(left, _READ_BYTES))):
                    sha256.update(data)
                    left -= copy.write(data)
        copy.flush()
        if copy.tell() != upload.length:  # Another process has finished, and taken the pieces away.
            raise OSError(f"The pieces of {upload.filename} are gone.")
        yield copy, sha256.hexdigest()


def discard(upload: Upload) -> None:
    """By listing, which also finds a piece whose row a crash kept from being written."""
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(upload.folder)[1]:
            default_storage.delete(f"{upload.folder}/{name}")
    with suppress(OSError):  # A late piece may be in it. Expiry comes here again.
        default_storage.delete(upload.folder)
    upload.pieces.all().delete()


class _Copy(TemporaryUploadedFile):
    """In a folder of our choosing. A storage on the same disk takes it by renaming."""

    def __init__(self, folder: Path, size: int) -> None:
        UploadedFile.__init__(self, tempfile.NamedTemporaryFile(dir=folder), "run", size=size)  # noqa: SIM115


class _Joined(io.RawIOBase):
    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._size = sum(piece.size for piece in pieces)
        self._position = self._index = 0
        self._open: IO[bytes] | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position != self._position:
            self._leave_piece()
            self._position, self._index = position, 0
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size or not len(buffer):
            return 0
        while (piece := self._pieces[self._index]).start + piece.size <= self._position:
            self._leave_piece()
            self._index += 1
        if self._open is None:
            self._open = default_storage.open(piece.storage_name, "rb")
            self._open.read(self._position - piece.start)  # An object store's stream may not seek.
        data = self._open.read(min(len(buffer), piece.start + piece.size - self._position))
        if not data:
            raise OSError(f"The stored piece {piece.storage_name} is shorter than it was.")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._leave_piece()
        super().close()

    def _leave_piece(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None
