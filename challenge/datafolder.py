"""The data folder, which holds all of a site's state that is not in a database server."""

import os
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path

DEFAULT = "medalist-data"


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


def clear_leftovers(folder: Path) -> None:
    """Remove uploads that a stop cut off. Workers may still be storing, so only old drafts go."""
    stale = [path for path in folder.glob("files/*/*.part") if time.time() - path.stat().st_mtime > 3600]
    for path in (*folder.glob("incoming/*"), *stale):
        path.unlink(missing_ok=True)


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    if not path.exists():
        write_once(path, secrets.token_urlsafe(50))
    return path.read_text().strip()


def write_once(path: Path, text: str) -> None:
    """Write a file that only its owner can read. It appears whole, and the first writer wins."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
