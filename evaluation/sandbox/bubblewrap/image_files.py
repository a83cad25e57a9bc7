"""Look into an unpacked image from outside, where its links must never lead to the host's files."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path, PurePosixPath

from evaluation.sandbox.archives.reading import ImageRefused

HOSTNAME = "sandbox"
_SYSTEM_FOLDERS = ("/proc", "/dev", "/tmp", "/sys")
_ADDED_FILES = {
    "hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
    "hostname": f"{HOSTNAME}\n",
}
_MAX_LINKS = 40
_MAX_PATH_BYTES = 255
_MAX_ID = 2**31 - 1


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int
    home: str


def resolve(root: Path, path: str) -> str | None:
    """Follow a path's links as the sandbox would. Return None for a loop, or for too long a path."""
    resolved, remaining, links = PurePosixPath("/"), path.split("/"), 0
    while remaining:
        part = remaining.pop(0)
        candidate = resolved.parent if part == ".." else resolved / part
        if links > _MAX_LINKS or len(os.fsencode(candidate)) > _MAX_PATH_BYTES:
            return None
        if (on_host := root / candidate.relative_to("/")) != root and on_host.is_symlink():
            target = str(on_host.readlink())
            remaining, links = target.split("/") + remaining, links + 1
            resolved = PurePosixPath("/") if target.startswith("/") else resolved
        else:
            resolved = candidate
    return str(resolved)


def find_account(root: Path, user: str) -> Account:
    """Look up a Dockerfile's USER, such as `app` or `1000:1000`. Raise ImageRefused if there is none such."""
    name, _, group = user.partition(":")
    name = "0" if name in ("", "root") else name
    row = next((row for row in _read_table(root, "/etc/passwd", 6) if name in (row[0], row[2])), None)
    uid, gid, home = (row[2], row[3], row[5]) if row else (name, "0", "/root" if name == "0" else "/")
    if group:
        groups = {"root": "0"} | {row[0]: row[2] for row in _read_table(root, "/etc/group", 3)}
        gid = groups.get(group, group)
    if not all(
        text.isascii() and text.isdecimal() and len(text) <= 10 and int(text) <= _MAX_ID
        for text in (uid, gid)
    ):
        raise ImageRefused(
            "no-user",
            f"The image runs as {user[:60]}, who is not in its /etc/passwd or /etc/group. "
            "Create that user in the Dockerfile, or give USER a number.",
        )
    return Account(int(uid), int(gid), home[:_MAX_PATH_BYTES] or "/")


def add_mount_points(root: Path, layer: Path, targets: list[str], working_directory: str) -> dict[str, str]:
    """Write a layer that gives an image its mount points and /etc/hosts, and return where each target is.

    A folder in this layer hides a file or link of that name in the image. So bubblewrap, which mounts while
    it can still see the host, never meets a link of the team's.
    """
    places = {}
    for target in targets:  # An image may keep /workspace or /opt somewhere else.
        path = PurePosixPath(target)
        places[target] = str(PurePosixPath(resolve(root, str(path.parent)) or path.parent, path.name))
    all_places = map(PurePosixPath, [*places.values(), *_SYSTEM_FOLDERS, "/etc"])
    if any(inner.is_relative_to(outer) for inner, outer in permutations(all_places, 2)):
        places = {target: target for target in targets}
    for folder in (*_SYSTEM_FOLDERS, "/etc", *places.values()):
        (layer / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name, text in _ADDED_FILES.items():
        (layer / "etc" / name).write_text(text)
    with suppress(FileExistsError, NotADirectoryError):
        (layer / (resolve(root, working_directory) or "").lstrip("/")).mkdir(parents=True, exist_ok=True)
    for written in (layer, *layer.rglob("*")):
        written.chmod(0o755 if written.is_dir() else 0o644)
    return places


def _read_table(root: Path, path: str, columns: int) -> list[list[str]]:
    resolved = resolve(root, path)
    if resolved is None or not (file := root / resolved.lstrip("/")).is_file():
        return []
    with suppress(PermissionError), file.open("rb") as stream:
        lines = stream.read(1 << 20).decode(errors="replace").replace("\0", "").splitlines()
        return [row for line in lines if len(row := line.split(":")) >= columns]
    return []
