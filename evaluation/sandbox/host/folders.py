"""Walk, copy and remove folders, including those that hostile code wrote or is still writing."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evaluation.sandbox.description import Supervise

_MAX_DEPTH = 100
_CHUNK_BYTES = 8 << 20


class TooDeep(Exception):
    """Raised for folders that are nested more deeply than any honest program nests them."""


@dataclass(frozen=True)
class Found:
    """An entry of a folder."""

    folder: int  # A descriptor of the folder that holds it, which is open until the walk leaves that folder.
    name: str
    path: str  # From the top of the walk.
    status: os.stat_result


def walk(folder: int, prefix: str = "") -> Iterator[Found]:
    """Yield everything under an open folder, each folder after its contents. No link is ever followed.

    Entries that vanish or change their type meanwhile are left out.
    """
    if prefix.count("/") > _MAX_DEPTH:
        raise TooDeep
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                found = Found(folder, entry.name, prefix + entry.name, entry.stat(follow_symlinks=False))
                inner = open_found(found) if stat.S_ISDIR(found.status.st_mode) else None
            except (FileNotFoundError, PermissionError):
                continue
            if inner is not None:
                try:
                    yield from walk(inner, f"{found.path}/")
                finally:
                    os.close(inner)
            yield found


def open_found(found: Found) -> int:
    """Open a file or folder for reading, even if its mode forbids that to its owner.

    Raise FileNotFoundError if something else has taken its place. A link or a pipe is never opened.
    """
    handle = os.open(found.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=found.folder)
    try:
        mode = os.fstat(handle).st_mode
        if stat.S_IFMT(mode) != stat.S_IFMT(found.status.st_mode):
            raise FileNotFoundError(found.name)
        same_entry = Path(f"/proc/self/fd/{handle}")
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
        if mode & needed != needed:
            same_entry.chmod(stat.S_IMODE(mode) | needed)
        return os.open(same_entry, os.O_RDONLY)
    finally:
        os.close(handle)


def walk_path(folder: Path) -> Iterator[Found]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield from walk(descriptor)
    finally:
        os.close(descriptor)


def disk_bytes(folder: Path, supervise: Supervise) -> int:
    """Add up the disk that a folder takes. Each name counts as at least 512 bytes."""
    total = 0
    for found in walk_path(folder):
        supervise()
        names = 1 if stat.S_ISDIR(found.status.st_mode) else max(1, found.status.st_nlink)
        total += 512 * max(1, found.status.st_blocks // names)
    return total


def empty(folder: int) -> None:
    """Delete what is in an open folder, as far as a program that is still writing there allows."""
    for found in walk(folder):
        with suppress(OSError):
            delete = os.rmdir if stat.S_ISDIR(found.status.st_mode) else os.unlink
            delete(found.name, dir_fd=found.folder)


def remove(folder: Path) -> None:
    """Remove a folder that nothing writes to any more, whatever the modes and the depth of its contents."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run(
                [*command, "--", folder], env={"PATH": os.defpath}, capture_output=True, check=False
            )


def give_to(user: int | None, folder: Path) -> None:
    """Hand a folder of ours, with all in it, to the user that sandboxes run as. None is our own user."""
    if user is not None:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, user, user, follow_symlinks=False)


def copy_for_everyone(source: Path, target: Path, supervise: Supervise) -> None:
    """Copy a trusted folder's contents, so that every user who reaches the copy can read them."""
    target.mkdir(exist_ok=True)
    target.chmod(0o755)
    for path in source.iterdir():
        copy = target / path.name
        if path.is_symlink():
            copy.symlink_to(path.readlink())
        elif path.is_dir():
            copy_for_everyone(path, copy, supervise)
        elif path.is_file():
            with path.open("rb") as reader, copy.open("wb") as writer:
                while chunk := reader.read(_CHUNK_BYTES):
                    supervise()
                    writer.write(chunk)
            copy.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)


def is_usable_by(user: int | None, path: Path, *, for_writing: bool) -> bool:
    """Return whether a sandbox's user can read all of a trusted folder, or change it under an overlay."""
    status = path.lstat()
    is_folder = stat.S_ISDIR(status.st_mode)
    needed = stat.S_IROTH | (stat.S_IXOTH if is_folder else 0)
    if for_writing:
        owner = (os.geteuid(), os.getegid()) if user is None else (user, user)
        if (status.st_uid, status.st_gid) != owner or not status.st_mode & stat.S_IWUSR:
            return False
    elif user is None:
        return True
    elif status.st_uid != user and status.st_mode & needed != needed:
        return False
    return not is_folder or all(
        is_usable_by(user, inner, for_writing=for_writing) for inner in path.iterdir()
    )
