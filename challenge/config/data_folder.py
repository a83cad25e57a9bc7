"""The data folder, which holds all of a site's state that is not in a database server."""

import os
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

DEFAULT = "medalist-data"
KEY = "secret-key"
TEMPORARY_NAME = r"tmp[a-z0-9_]{8}"  # As the module `tempfile` makes them.

# Paths inside the data folder.
_UNFINISHED_UPLOAD = re.compile(rf"incoming/({TEMPORARY_NAME}|tmp\w*\.upload[^/]*)")
_DRAFT = re.compile(r"files/[0-9a-f]{2}/[0-9a-f]{64}\.[0-9a-f]{32}\.part")
_OWN_FILES = re.compile(
    rf"{_UNFINISHED_UPLOAD.pattern}|{_DRAFT.pattern}|files/([0-9a-f]{{2}}/[0-9a-f]{{64}}|site-mark[^/]*)"
    rf"|medalist\.sqlite3(-\w+)?|{KEY}(\.replaced-\w+)?|\w+\.lock|{TEMPORARY_NAME}|(.*/)?\.DS_Store"
)
_OWN_FOLDERS = re.compile(rf"broker|models|lost\+found|files/uploads|scratch/{TEMPORARY_NAME}")
_WRITTEN = ("medalist.sqlite3*", "serve.lock", "incoming", "files", "scratch", "broker")


def prepare() -> Path:
    folder = Path(os.environ.get("MEDALIST_DATA") or DEFAULT).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds hidden truth.
    (folder / "incoming").mkdir(mode=0o700, exist_ok=True)
    return folder


def private_file(path: Path) -> Path:
    """Create it for its owner alone: the data folder may have been there before, open to all."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def lock_for_serving(folder: Path) -> IO[str]:
    """Held until it is closed. Raises BlockingIOError while a site is served from the folder."""
    import fcntl  # Windows lacks it, and the participant's client imports this module.

    lock = (folder / "serve.lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        raise
    return lock


def clear_leftovers(folder: Path) -> None:
    """Remove uploads that a stop cut off. Workers may still be storing, so only old drafts go."""
    for path in folder.glob("incoming/*"):
        if _UNFINISHED_UPLOAD.fullmatch(_inside(folder, path)) and path.is_file():
            path.unlink(missing_ok=True)
    for path in folder.glob("files/*/*.part"):
        with suppress(FileNotFoundError):
            if _DRAFT.fullmatch(_inside(folder, path)) and time.time() - path.stat().st_mtime > 3600:
                path.unlink()


def foreign_files(folder: Path) -> Iterator[str]:
    """Yield the relative path of each file in the folder that no site would have put there."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _OWN_FOLDERS.fullmatch(_inside(folder, Path(parent, name)))
        ]
        paths = (_inside(folder, Path(parent, name)) for name in sorted(names))
        yield from (path for path in paths if not _OWN_FILES.fullmatch(path))


def read_only_path(folder: Path) -> Path | None:
    """Return the folder, or a part that a site writes to, if this user cannot write to it."""
    paths = [folder, *(path for pattern in _WRITTEN for path in folder.glob(pattern))]
    return next((path for path in paths if not os.access(path, os.W_OK) and path.exists()), None)


def _inside(folder: Path, path: Path) -> str:
    return path.relative_to(folder).as_posix()


def secret_key(folder: Path) -> str:
    path = folder / KEY
    if not path.exists():
        write_once(path, secrets.token_urlsafe(50))
    return path.read_text().strip()


def replace_secret_key(folder: Path, key: str) -> None:
    """The former one is kept beside it, in case another database's site has used this folder."""
    with suppress(FileNotFoundError):
        (folder / KEY).rename(folder / f"{KEY}.replaced-{secrets.token_hex(4)}")
    write_once(folder / KEY, key)
    if secret_key(folder) != key:
        raise OSError(f"Another command has just written {folder / KEY}")


def write_once(path: Path, text: str) -> None:
    """Write a file that only its owner can read. It appears whole, and the first writer wins."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
