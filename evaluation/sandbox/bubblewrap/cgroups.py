"""Have the kernel enforce the limits on memory and processes, in a cgroup that the admin has delegated."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evaluation.contract import Unavailable
from evaluation.sandbox.description import MB, Cause, Limits

_CONTROLLERS = {"memory", "pids"}
_BUBBLEWRAP_PROCESSES = 2
_HIERARCHY = Path("/sys/fs/cgroup")


@contextmanager
def limited_cgroup(parent: Path, limits: Limits) -> Iterator[Path]:
    """Create a cgroup (version 2) for one sandbox. Raise Unavailable if `parent` does not allow that."""
    cgroup = parent / f"sandbox-{secrets.token_hex(8)}"
    try:
        try:
            if not set((parent / "cgroup.subtree_control").read_text().split()) >= _CONTROLLERS:
                (parent / "cgroup.subtree_control").write_text("+memory +pids")
            cgroup.mkdir()
            (cgroup / "memory.max").write_text(str(limits.memory_mb * MB))
            (cgroup / "memory.oom.group").write_text("1")
            (cgroup / "pids.max").write_text(str(limits.processes + _BUBBLEWRAP_PROCESSES))
        except OSError as error:
            raise Unavailable(
                f"The cgroup in MEDALIST_SANDBOX_CGROUP cannot be used ({error.strerror}). It must belong to "
                "the worker's user, hold no process itself, and have the controllers memory and pids."
            ) from error
        with suppress(OSError):  # A kernel that does not account for swap has no such file.
            (cgroup / "memory.swap.max").write_text("0")
        yield cgroup
    finally:
        with suppress(OSError):
            cgroup.rmdir()


def enforced_limit(cgroup: Path) -> Cause | None:
    """Return the limit that the kernel has enforced in a cgroup, if any."""
    # `oom` counts only this cgroup's own limit. `oom_kill` would also count a host that ran out of memory.
    for file, event, cause in (
        ("memory.events", "oom", Cause.MEMORY),
        ("pids.events", "max", Cause.PROCESSES),
    ):
        if _count(cgroup / file, event):
            return cause
    return None


def own_cgroup() -> Path:
    """Return the worker's cgroup (version 2), which holds every sandbox that has none of its own."""
    with suppress(FileNotFoundError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                return _HIERARCHY / line.removeprefix("0::/")
    return _HIERARCHY


def killed_for_memory(cgroup: Path) -> int:
    """Count the processes of a cgroup that were killed for lack of memory. It is 0 if that is unknown."""
    return _count(cgroup / "memory.events", "oom_kill")


def _count(events: Path, event: str) -> int:
    try:
        counts = dict(line.split() for line in events.read_text().splitlines())
    except (FileNotFoundError, PermissionError):
        return 0
    return int(counts.get(event, 0))
