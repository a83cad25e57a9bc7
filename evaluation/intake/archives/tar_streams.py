"""Read a plain or compressed tar once from start to end, without a temporary copy.

This is for archives of many gigabytes, such as container images and weights, which may also hold links.
"""

import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal, cast

from evaluation.intake.archives.compression import open_compressed
from evaluation.intake.entries import not_a_file
from evaluation.intake.errors import cut_off, damaged, report_damage
from evaluation.intake.limits import Budget

_CHUNK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 4 << 20
_MALFORMED = (RecursionError, ValueError, OverflowError, IndexError)


@dataclass(frozen=True, kw_only=True)
class StreamedMember:
    """A file or link in an archive, under its raw path. It can be read only until the next one is taken."""

    name: str
    kind: Literal["file", "symbolic link", "hard link"]
    size: int
    link_target: str = ""
    is_executable: bool = False
    chunks: Callable[[], Iterator[bytes]]


class _ForwardReader:
    """A stream that only moves forward, and calls `on_progress` as it does."""

    def __init__(
        self, source: IO[bytes], name: str, budget: Budget, on_progress: Callable[[], object], can_seek: bool
    ) -> None:
        self._source, self._name, self._budget = source, name, budget
        self._on_progress, self._can_seek = on_progress, can_seek
        self._position = 0
        self.is_in_contents = False
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        if position < self._position:
            raise damaged(self._name, "its entries overlap")
        if self._can_seek:
            self._position = self._source.seek(position)
        while self._position < position:
            if not self.take(min(_CHUNK_BYTES, position - self._position)):
                raise cut_off(self._name)
        return position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_HEADER_BYTES:
            raise damaged(self._name, "a header is too large")
        if not self.is_in_contents:
            self._budget.add_to_index(size)
        self.last_read = self.take(size)
        return self.last_read

    def take(self, size: int) -> bytes:
        self._on_progress()
        data = bytearray()
        while len(data) < size and (chunk := self._source.read(size - len(data))):
            data += chunk
        self._position += len(data)
        return bytes(data)


def stream_tar(
    path: Path, name: str, budget: Budget, *, is_compressed: bool, on_progress: Callable[[], object]
) -> Iterator[StreamedMember]:
    """Yield the files and links in a tar. Raise IntakeError if it is damaged or passes a limit."""
    with ExitStack() as stack, report_damage(name, *_MALFORMED):
        file = stack.enter_context(open_compressed(path, name, budget) if is_compressed else path.open("rb"))
        source = _ForwardReader(file, name, budget, on_progress, can_seek=not is_compressed)
        archive = stack.enter_context(closing(tarfile.TarFile(fileobj=cast(IO[bytes], source))))
        for info in archive:
            if info.size < 0:
                raise damaged(name, "an entry has a negative size")
            budget.add_entry(info.size)
            info.pax_headers = {}
            if info.isdir():
                continue
            if not (info.isfile() or info.issym() or info.islnk()):
                raise not_a_file(info.name)
            yield StreamedMember(
                name=info.name,
                kind="file" if info.isfile() else "symbolic link" if info.issym() else "hard link",
                size=info.size,
                link_target=info.linkname,
                is_executable=bool(info.mode & 0o100),
                chunks=partial(_chunks, archive, info, source, name),
            )
        # tarfile takes a missing or garbled header for the end of the archive.
        if len(source.last_read) < tarfile.BLOCKSIZE:
            raise cut_off(name)
        if any(source.last_read):
            raise damaged(name, "a header is garbled")
        # Reading to the end verifies the checksum of the compression.
        while is_compressed and (padding := source.take(_CHUNK_BYTES)):
            budget.add_to_index(len(padding))


def _chunks(
    archive: tarfile.TarFile, info: tarfile.TarInfo, source: _ForwardReader, name: str
) -> Iterator[bytes]:
    source.is_in_contents = True
    try:
        with report_damage(name, *_MALFORMED):
            stream = archive.extractfile(info)
            assert stream is not None
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    finally:
        source.is_in_contents = False
