"""Store a resumable upload as separate chunks, and join them again.

No stored object is ever appended to, so this also works in an object store such as S3.
"""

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
from typing import IO, TYPE_CHECKING

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile

from challenge.domain.common import files, outages
from challenge.infrastructure import connection_pool
from challenge.models import Piece, StoredFile, Upload

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# A chunk ends at whichever of these limits comes first, which bounds what a crash can lose.
CHUNK_BYTES = 32 << 20
CHUNK_SECONDS = 30
_READ_BYTES = 256 << 10
_ASSEMBLING = threading.Lock()  # Uploads are joined one chunk at a time, which leaves CPU time for pages.

Read = Callable[[int], bytes]


def disk_needed(length: int) -> int:
    """Return the bytes of local disk space that an upload of this length needs until it has been accepted.

    If the storage is a local folder, the chunks and the joined file are on the disk at the same time.
    """
    return length if settings.S3_URL else 2 * length


def split_stream(read: Read, *, max_bytes: int) -> Generator[File[bytes], None, None]:
    """Split a stream of bytes into temporary files of one chunk each.

    If the connection breaks, the bytes that did arrive form the last chunk. The chunk that reaches
    `max_bytes` ends only with the stream or with the first excess bytes, so the caller can detect those.
    """
    ended = False
    while not ended:
        with closing(TemporaryUploadedFile("chunk", None, 0, None)) as chunk:
            ends_at = time.monotonic() + CHUNK_SECONDS
            size = 0
            while not ended and (size == max_bytes or (size < CHUNK_BYTES and time.monotonic() < ends_at)):
                data = _read_or_end(read)
                size += chunk.write(data)
                ended = not data or size > max_bytes
            chunk.size = size
            max_bytes -= size
            chunk.flush()
            if size:
                yield chunk


def _read_or_end(read: Read) -> bytes:
    try:
        return read(_READ_BYTES)
    except OSError:
        return b""


@connection_pool.released()
def store(upload: Upload, content: File[bytes]) -> str:
    """Write an upload's next chunk to the storage, and return its name there.

    Each chunk gets a random name, so a competing request for the same offset overwrites nothing.
    """
    content.seek(0)
    return default_storage.save(f"{upload.folder}/{upload.offset}-{secrets.token_hex(8)}", content)


def store_as_file(upload: Upload, content: File[bytes]) -> StoredFile | None:
    """If a chunk is a whole submission, as most are, write it under the name that its file will have.

    Return None, and write nothing, for any other chunk, or if its digest is not the announced one.
    """
    if upload.phase is None or content.size != upload.length:
        return None
    sha256 = files.digest(content)
    return files.write(content, sha256) if upload.sha256 in ("", sha256) else None


def joined(upload: Upload) -> File[bytes]:
    """Return a read-only file that reads through all the stored chunks of an upload in order."""
    content: File[bytes] = File(io.BufferedReader(_JoinedChunks(list(upload.pieces.all()))), upload.filename)
    content.size = upload.length
    return content


@contextmanager
def assembled(
    upload: Upload, folder: Path, *, on_chunk: Callable[[], object]
) -> Iterator[tuple[File[bytes], str]]:
    """Join an upload's chunks into a temporary local file, and yield it with its SHA-256 digest."""
    if upload.length > outages.free_bytes():
        raise OSError(errno.ENOSPC, f"There is not enough disk space to assemble {upload.filename}.")
    sha256 = hashlib.sha256()
    with joined(upload) as source, closing(_LocalCopy(folder, upload.length)) as copy:
        for _ in range(0, upload.length, CHUNK_BYTES):
            on_chunk()
            with connection_pool.released(), _ASSEMBLING:
                left = CHUNK_BYTES
                while left and (data := source.read(min(left, _READ_BYTES))):
                    sha256.update(data)
                    left -= copy.write(data)
        copy.flush()
        # Another process has finished the upload, and deleted its chunks.
        if copy.tell() != upload.length:
            raise OSError(f"The stored chunks of {upload.filename} have been deleted.")
        yield copy, sha256.hexdigest()


def discard(upload: Upload) -> None:
    """Delete all the stored chunks of an upload.

    The storage is listed, which also finds a chunk whose database row was lost in a crash.
    """
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(upload.folder)[1]:
            default_storage.delete(f"{upload.folder}/{name}")
    # A late chunk may be in the folder. It is deleted when the upload expires.
    with suppress(OSError):
        default_storage.delete(upload.folder)
    upload.pieces.all().delete()


class _LocalCopy(TemporaryUploadedFile):
    """A temporary file in a folder that we choose, which a storage on the same disk can take over by renaming
    it.
    """

    def __init__(self, folder: Path, size: int) -> None:
        UploadedFile.__init__(self, tempfile.NamedTemporaryFile(dir=folder), "run", size=size)  # noqa: SIM115


class _JoinedChunks(io.RawIOBase):
    """A seekable stream over the stored chunks of an upload."""

    def __init__(self, chunks: list[Piece]) -> None:
        self._chunks = chunks
        self._size = sum(chunk.size for chunk in chunks)
        self._position = self._index = 0
        self._open: IO[bytes] | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position != self._position:
            self._close_chunk()
            self._position, self._index = position, 0
        return position

    def readinto(self, writable: "WriteableBuffer") -> int:
        buffer = memoryview(writable)
        if self._position >= self._size or not len(buffer):
            return 0
        while (chunk := self._chunks[self._index]).start + chunk.size <= self._position:
            self._close_chunk()
            self._index += 1
        if self._open is None:
            self._open = default_storage.open(chunk.storage_name, "rb")
            self._open.read(self._position - chunk.start)  # An object store's stream may not seek.
        data = self._open.read(min(len(buffer), chunk.start + chunk.size - self._position))
        if not data:
            raise OSError(f"The stored chunk {chunk.storage_name} is shorter than when it was written.")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._close_chunk()
        super().close()

    def _close_chunk(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None
