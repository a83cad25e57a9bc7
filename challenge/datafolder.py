"""The data folder, which holds all of a site's state that is not in a database server."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

DEFAULT = "medalist-data"


def prepare() -> Path:
    folder = Path(os.environ.get("MEDALIST_DATA") or DEFAULT).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds hidden truth.
    (folder / "incoming").mkdir(exist_ok=True)
    return folder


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
