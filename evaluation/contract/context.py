"""The resources that scoring code gets from the machine it runs on: a cache, threads and an output folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


class Cache(Protocol):
    """A key-value cache in which scoring code keeps bytes between submissions.

    A value is never overwritten.
    """

    def get(self, key: str) -> bytes | None:
        """Return the value that is cached under `key`, or None if there is none."""

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        """Cache `value` unless `key` already has a value, and return the value that `key` has afterwards."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """The cache, output folder, threads and configuration that scoring code gets from the machine it runs on.

    None of them may change a score.
    """

    cache: Cache
    artifacts: Path  # A folder. The files in it that `Scores.artifacts` names are stored with the result.
    threads: int = 1
    config: Mapping[str, str] = field(default_factory=dict)  # The worker's MEDALIST_VERIFIER_* variables.
    progress: Callable[[int, int], None] = lambda done, total: None
    image_cache: Path | None = None  # Where the sandbox unpacks images. By default, in the user's cache.
    image_cache_mb: int = 100_000
