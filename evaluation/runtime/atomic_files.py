"""Write a file so that a reader sees either all of it or none of it, even if the writer is killed."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

DRAFT_SUFFIX = ".part"


@contextmanager
def atomic_write(
    path: Path, *, mode: int = 0o666, durable: bool = False, overwrite: bool = True
) -> Iterator[IO[bytes]]:
    """Open a temporary file for writing, and give it the name `path` when the block ends without an error.

    The temporary file is `.<random>.part` in the same folder, which must exist. It is deleted after an error.
    A symbolic link at `path` is replaced, and never written through.

    `mode` gives the file's permissions, less the umask. With `durable`, the content is flushed to disk before
    the file gets its name; call `sync_folder` afterwards if the name must survive a power cut too. Without
    `overwrite`, an existing file is left as it is, so the first of several writers wins.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        if overwrite:
            draft.replace(path)
        else:
            # Unlike a rename, a hard link fails if the name is taken.
            with suppress(FileExistsError):
                os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Flush a folder's list of file names to disk, so that a new file in it survives a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
