"""The context for scoring on one's own machine, without a site."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from evaluation.contract import Context, Unavailable

CONFIG_PREFIX = "MEDALIST_VERIFIER_"


class FolderCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as drafts:
            draft = Path(drafts, "value")
            draft.write_bytes(value)
            with suppress(FileExistsError):
                os.link(draft, self._path(key))  # Appears whole, and never replaces.
        return self._path(key).read_bytes()

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("MEDALIST_CACHE") or Path.home() / ".cache" / "medalist")


def available_threads() -> int:
    """One per core, but at most 8: each thread holds a case in memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def verifier_config() -> dict[str, str]:
    """`MEDALIST_VERIFIER_JUDGE_URL` in the environment is `judge_url` here."""
    return {
        name.removeprefix(CONFIG_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(CONFIG_PREFIX)
    }


def whole_number(config: Mapping[str, str], name: str, default: int) -> int:
    text = config.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        raise Unavailable(f"The worker's {CONFIG_PREFIX}{name.upper()} must be a whole number above 0.")
    return int(text)


@contextmanager
def local_context(kind: str, *, threads: int | None = None) -> Iterator[Context]:
    with tempfile.TemporaryDirectory(prefix="medalist-artifacts-") as artifacts:
        yield Context(
            cache=FolderCache(cache_folder() / kind),
            artifacts=Path(artifacts),
            threads=threads or available_threads(),
            config=verifier_config(),
        )
