"""Manage the data folder, which holds all of a site's state that is not on a database server."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evaluation.runtime.atomic_files import atomic_write

DEFAULT = "medalist-data"
KEY = "secret-key"
TEMPORARY_NAME = r"tmp[a-z0-9_]{8}"  # The names that the module `tempfile` makes.
ATOMIC_WRITE_DRAFT = r"\.[0-9a-f]{32}\.part"  # The temporary file that a killed `atomic_write` leaves.

# These patterns match paths relative to the data folder.
_UNFINISHED_UPLOAD = re.compile(rf"incoming/({TEMPORARY_NAME}|tmp\w*\.upload[^/]*)")
_DRAFT = re.compile(r"files/[0-9a-f]{2}/[0-9a-f]{64}\.[0-9a-f]{32}\.part")
_OWN_FILES = re.compile(
    rf"{_UNFINISHED_UPLOAD.pattern}|{_DRAFT.pattern}|files/([0-9a-f]{{2}}/[0-9a-f]{{64}}|site-mark[^/]*)"
    rf"|medalist\.sqlite3(-\w+)?|{KEY}(\.replaced-\w+)?|\w+\.lock|{TEMPORARY_NAME}|{ATOMIC_WRITE_DRAFT}"
    r"|(.*/)?\.DS_Store"
)
_OWN_FOLDERS = re.compile(rf"broker|models|lost\+found|files/uploads|scratch/{TEMPORARY_NAME}")
_WRITTEN_BY_SITE = ("medalist.sqlite3*", "serve.lock", "incoming", "files", "scratch", "broker")


class AlreadyServed(Exception):
    """Another process is running a site from the same data folder."""


def prepare() -> Path:
    """Create the data folder that MEDALIST_DATA names, if it is missing, and return its absolute path."""
    folder = Path(os.environ.get("MEDALIST_DATA") or DEFAULT).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The folder holds hidden ground truth.
    (folder / "incoming").mkdir(mode=0o700, exist_ok=True)
    return folder


def private_file(path: Path) -> Path:
    """Create an empty file that only its owner can read, unless the file exists, and return its path.

    The file needs this protection because the data folder may have existed before, open to all users.
    """
    if not path.exists():
        path.touch(mode=0o600)
    return path


@contextmanager
def lock_for_serving(folder: Path) -> Iterator[None]:
    """Lock a data folder for the length of the block, or raise AlreadyServed if a site is running from it."""
    import filelock  # Every `medalist` command imports this module, and few of them need the lock.

    lock = filelock.FileLock(folder / "serve.lock", blocking=False, preserve_lock_file=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise AlreadyServed(str(folder)) from None
    try:
        yield
    finally:
        lock.release()


def clear_leftovers(folder: Path) -> None:
    """Delete the half-written files that a stopped site left in its data folder.

    Such a file in the file storage is deleted only when it is an hour old, because a worker may still be
    writing it.
    """
    for path in folder.glob("incoming/*"):
        if _UNFINISHED_UPLOAD.fullmatch(_relative_name(folder, path)) and path.is_file():
            path.unlink(missing_ok=True)
    for path in folder.glob("files/*/*.part"):
        with suppress(FileNotFoundError):
            if _DRAFT.fullmatch(_relative_name(folder, path)) and time.time() - path.stat().st_mtime > 3600:
                path.unlink()


def foreign_files(folder: Path) -> Iterator[str]:
    """Yield the relative path of each file in the folder that no site would have put there."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _OWN_FOLDERS.fullmatch(_relative_name(folder, Path(parent, name)))
        ]
        paths = (_relative_name(folder, Path(parent, name)) for name in sorted(names))
        yield from (path for path in paths if not _OWN_FILES.fullmatch(path))


def read_only_path(folder: Path) -> Path | None:
    """Return the data folder, or a path in it, that the site must write to but this user cannot, or else
    None.
    """
    paths = [folder, *(path for pattern in _WRITTEN_BY_SITE for path in folder.glob(pattern))]
    return next((path for path in paths if not os.access(path, os.W_OK) and path.exists()), None)


def _relative_name(folder: Path, path: Path) -> str:
    return path.relative_to(folder).as_posix()


def secret_key(folder: Path) -> str:
    """Return the secret key that is stored in the data folder, generating it on first use."""
    path = folder / KEY
    if not path.exists():
        write_once(path, secrets.token_urlsafe(50))
    return path.read_text().strip()


def replace_secret_key(folder: Path, key: str) -> None:
    """Store a new value of Django's SECRET_KEY in the site's data folder.

    The file with the old key is renamed and kept, since a site with another database may still need that key.
    """
    with suppress(FileNotFoundError):
        (folder / KEY).rename(folder / f"{KEY}.replaced-{secrets.token_hex(4)}")
    write_once(folder / KEY, key)
    if secret_key(folder) != key:
        raise OSError(f"Another command wrote the secret key {folder / KEY} at the same time")


def write_once(path: Path, text: str) -> None:
    """Write a file that only its owner can read, unless it exists. The first of several writers wins."""
    with atomic_write(path, mode=0o600, durable=True, overwrite=False) as stream:
        stream.write(text.encode())
