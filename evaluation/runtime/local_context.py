"""Set up the cache, threads and output folder for scoring on your own machine, without a site."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evaluation.contract import Context, Unavailable
from evaluation.runtime.atomic_files import atomic_write

CONFIG_PREFIX = "MEDALIST_VERIFIER_"


class FolderCache:
    """A cache for scoring code that keeps each value as a file in one folder.

    Several processes may share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._path(key), overwrite=False) as stream:
            stream.write(value)
        return self._path(key).read_bytes()

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()


def cache_folder() -> Path:
    """Return the folder for cached data and models: `MEDALIST_CACHE`, or else `~/.cache/medalist`."""
    return Path(os.environ.get("MEDALIST_CACHE") or Path.home() / ".cache" / "medalist")


def available_threads() -> int:
    """Return how many threads to score with: one per core, but at most 8, as each holds a case in memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def verifier_config() -> dict[str, str]:
    """Collect the `MEDALIST_VERIFIER_*` environment variables, under lower-case names without that prefix."""
    return {
        name.removeprefix(CONFIG_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(CONFIG_PREFIX)
    }


def read_positive_integer(config: Mapping[str, str], name: str, default: int) -> int:
    """Read a positive integer from the worker's configuration. Raise Unavailable if it is something else."""
    text = config.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        raise Unavailable(f"The worker's {CONFIG_PREFIX}{name.upper()} must be a whole number above 0.")
    return int(text)


@contextmanager
def local_context(kind: str, *, threads: int | None = None) -> Iterator[Context]:
    """Yield what scoring code needs to run on this machine: a cache, threads and a
    temporary output folder.
    """
    with tempfile.TemporaryDirectory(prefix="medalist-artifacts-") as artifacts:
        yield Context(
            cache=FolderCache(cache_folder() / kind),
            artifacts=Path(artifacts),
            threads=threads or available_threads(),
            config=verifier_config(),
        )
