"""Keep unpacked images and weights within a budget of disk, in a folder that several workers share.

`entries/NAME` is complete, and is in use while someone holds a shared lock on it. `scratch/NAME` belongs to
whoever holds its lock. The kernel frees a dead worker's locks, and the next worker removes its scratch.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evaluation import wording
from evaluation.sandbox.archives.reading import ImageRefused
from evaluation.sandbox.description import Supervise
from evaluation.sandbox.host import folders

_SIZE_FILE = "size"
_WAIT_SECONDS = 0.05


class Workspace:
    """Where a new entry of the cache is built."""

    def __init__(self, cache: "Cache", scratch: Path, what: str) -> None:
        self.scratch = scratch  # For what is needed only while building.
        self.entry = scratch / "entry"
        self.entry.mkdir()
        self.size = 0
        self._cache, self._what, self._announced = cache, what, 0

    def reserve(self, size: int) -> None:
        """Make room for an entry of this many bytes. Raise ImageRefused if it could never fit."""
        budget = self._cache.budget_bytes
        if size > budget:
            raise ImageRefused(
                "too-large",
                f"{self._what} unpacks to more than {wording.size(budget)}, which is all the disk that this "
                "host keeps for images and weights. Make it smaller, or ask the admin for more.",
            )
        self.size = size
        if size > self._announced + budget // 1000:
            self._announced = size
            (self.scratch / _SIZE_FILE).write_text(str(size))
            self._cache.trim()


class Cache:
    """The folder of unpacked images and weights. When it is full, what was used longest ago goes first."""

    def __init__(
        self, folder: Path, budget_bytes: int, on_removal: Callable[[Path], object] = lambda entry: None
    ) -> None:
        self.budget_bytes, self._on_removal = budget_bytes, on_removal
        folder = folder.resolve()
        self._entries, self._scratch, self._locks = folder / "entries", folder / "scratch", folder / "locks"
        for part in (self._entries, self._scratch, self._locks):
            part.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Lend an empty folder. Also remove those that dead workers have left."""
        with ExitStack() as stack:
            with ExitStack() as abandoned, _lock(self._scratch, fcntl.LOCK_EX):
                for other in self._scratch.iterdir():
                    if _try_lock(abandoned, other, fcntl.LOCK_EX):
                        abandoned.callback(folders.remove, other)
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                stack.enter_context(_lock(folder, fcntl.LOCK_EX))
                stack.callback(folders.remove, folder)
            yield folder

    @contextmanager
    def use(
        self,
        name: str,
        what: str,
        build: Callable[[Workspace], object],
        supervise: Supervise,
        has_gone_bad: Callable[[Path], bool] = lambda entry: False,
    ) -> Iterator[Path]:
        """Yield an entry's folder, which stays until the end. Of several workers, one builds it if needed.

        `what` names it in messages. An entry for which `has_gone_bad` is true is built again.
        """
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"{name!r} cannot be a key of the cache.")
        entry = self._entries / name
        # Keys share 4,096 lock files, which therefore never need to be deleted.
        build_lock = self._locks / hashlib.sha256(name.encode()).hexdigest()[:3]
        build_lock.touch()
        try:
            with ExitStack() as in_use:
                if entry.exists() and has_gone_bad(entry):
                    self._remove_if_unused(entry)
                while not _try_lock(in_use, entry, fcntl.LOCK_SH):
                    with ExitStack() as building:
                        if _try_lock(building, build_lock, fcntl.LOCK_EX) and not entry.exists():
                            self._build(entry, what, build, supervise, in_use)
                            break
                    supervise()
                    time.sleep(_WAIT_SECONDS)
                now = time.time_ns()  # The file system's own clock is too coarse to order quick uses.
                os.utime(entry, ns=(now, now))
                self.trim()
                yield entry
        finally:
            self.trim()

    def trim(self) -> None:
        """Remove entries until the rest fits the budget. Entries that are in use stay in any case."""
        entries = []
        for entry in self._entries.iterdir():
            with suppress(FileNotFoundError):
                entries.append((entry.stat().st_mtime_ns, entry, _recorded_size(entry)))
        total = sum(size for _, _, size in entries) + sum(map(_recorded_size, self._scratch.iterdir()))
        for _, entry, size in sorted(entries):
            if total > self.budget_bytes and self._remove_if_unused(entry):
                total -= size

    def _build(
        self,
        entry: Path,
        what: str,
        build: Callable[[Workspace], object],
        supervise: Supervise,
        in_use: ExitStack,
    ) -> None:
        with self.scratch() as scratch:
            workspace = Workspace(self, scratch, what)
            build(workspace)
            (workspace.entry / _SIZE_FILE).write_text(str(workspace.size))
            _flush_to_disk(workspace.entry, supervise)
            in_use.enter_context(_lock(workspace.entry, fcntl.LOCK_SH))
            (scratch / _SIZE_FILE).unlink(missing_ok=True)
            workspace.entry.rename(entry)

    def _remove_if_unused(self, entry: Path) -> bool:
        with ExitStack() as stack:
            if not _try_lock(stack, entry, fcntl.LOCK_EX):
                return not entry.exists()
            self._on_removal(entry)
            with self.scratch() as trash:
                entry.rename(trash / "entry")
            return True


@contextmanager
def _lock(path: Path, operation: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(stack: ExitStack, path: Path, operation: int) -> bool:
    """Lock a path until the stack is closed. Return False if it is locked already, or is gone."""
    with ExitStack() as attempt, suppress(BlockingIOError, FileNotFoundError):
        descriptor = attempt.enter_context(_lock(path, operation | fcntl.LOCK_NB))
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            stack.push(attempt.pop_all())
            return True
    return False


def _recorded_size(folder: Path) -> int:
    try:
        return int((folder / _SIZE_FILE).read_text())
    except (FileNotFoundError, ValueError):
        return 0


def _flush_to_disk(folder: Path, supervise: Supervise) -> None:
    """Wait for the disk, since a power cut could otherwise leave a complete entry with empty files."""
    with subprocess.Popen(["sync", "-f", folder], env={"PATH": os.defpath}) as process:
        while process.returncode is None:
            supervise()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise OSError(f"{folder} could not be written to disk.")
