"""One view of a folder, a zip, a plain or compressed tar, or a single file.

Nothing is ever written under a name that an upload chose, so no entry can land outside its folder.
"""

import hashlib
import io
import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self

from evaluation import wording
from evaluation.intake.archives.formats import ARCHIVE_SUFFIXES, archive_format
from evaluation.intake.archives.tars import tar_members
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Entry, Member, clean_name, is_litter, not_a_file
from evaluation.intake.errors import IntakeError, cut_off, naming_damage, printable
from evaluation.intake.limits import Budget, Limits


class Bundle:
    """The files of one upload. Any of them can be opened again and again, from several threads."""

    def __init__(self, name: str, members: dict[str, Member], stack: ExitStack) -> None:
        self.name = name
        self.entries = [Entry(key, members[key].size) for key in sorted(members)]
        # The folders that enclose every entry, with a final slash; or nothing.
        self.root = posixpath.join(
            posixpath.commonpath([posixpath.dirname(key) for key in members] or [""]), ""
        )
        # For each entry that was read as text and is not Unicode, a sentence about the guessed encoding.
        self.encoding_notes: dict[str, str] = {}
        self._members, self._stack = members, stack

    def open(self, name: str) -> io.BufferedReader:
        """A stream, from start to end, whose reads raise IntakeError where the entry is damaged."""
        member = self._members[name]
        with naming_damage(name):
            return io.BufferedReader(_EntryStream(member.open(), name, member.size))

    def find(self, basename: str) -> Entry | None:
        """The entry with this file name, in any folder and letter case. Several are an IntakeError."""
        found = [entry for entry in self.entries if entry.basename.casefold() == basename.casefold()]
        if len(found) > 1:
            names = wording.listing(entry.name for entry in found)
            raise IntakeError("duplicate", f"There is more than one {basename}: {names}. Keep one.")
        return found[0] if found else None

    @cached_property
    def digests(self) -> dict[str, str]:
        """Each entry's SHA-256, by its name less `root`."""
        found = {}
        for entry in self.entries:
            with self.open(entry.name) as stream:
                found[entry.name.removeprefix(self.root)] = hashlib.file_digest(stream, "sha256").hexdigest()
        return found

    def digest(self) -> str:
        """SHA-256 over the sorted names and contents, so that a folder and its archive agree."""
        lines = "".join(f"{content}  {name}\n" for name, content in self.digests.items())
        return hashlib.sha256(lines.encode()).hexdigest()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_bundle(
    path: Path, *, name: str | None = None, limits: Limits | None = None, may_be_empty: bool = False
) -> Bundle:
    """List what is at `path`, or raise IntakeError. `name` is what its sender called it."""
    limits = limits or Limits()
    name = printable(name or path.name or str(path))
    size = 0 if path.is_dir() else path.stat().st_size
    if size > limits.file_bytes:
        message = f"{name} is {wording.size(size)}, over the limit of {wording.size(limits.file_bytes)}."
        raise IntakeError("too-large", message, name)
    with ExitStack() as stack:
        lister = _Lister(Budget(limits, name, size), stack)
        members = _folder_members(path, lister.budget) if path.is_dir() else lister.file_members(path, name)
        lister.add(members, prefix="", depth=1)
        if not (lister.members or may_be_empty):
            raise IntakeError("empty", f"{name} holds no files. Pack the folder with its contents.", name)
        return Bundle(name, lister.members, stack.pop_all())


class _Lister:
    def __init__(self, budget: Budget, stack: ExitStack) -> None:
        self.members: dict[str, Member] = {}
        self.budget, self._stack = budget, stack
        self._folder: str | None = None

    def file_members(self, path: Path, name: str) -> Iterator[Member]:
        match archive_format(path, name):
            case "zip":
                return zip_members(path, name, self.budget, self._stack)
            case "tar":
                return tar_members(path, name, self.budget, unpack_to=None)
            case "tar.gz" | "tar.xz" | "tar.bz2":
                return tar_members(path, name, self.budget, unpack_to=self._temporary_file())
        return iter([Member(name, path.stat().st_size, partial(io.FileIO, path))])

    def add(self, members: Iterator[Member], *, prefix: str, depth: int) -> None:
        archives = []
        for member in members:
            name = clean_name(prefix + member.name, self.budget.limits)
            if is_litter(name):
                continue
            if name.casefold().endswith(ARCHIVE_SUFFIXES):
                archives.append((name, member))
            elif self.members.setdefault(name, member) is not member:
                raise IntakeError("duplicate", f"{name} is in the archive twice. Pack it afresh.", name)
        for name, member in archives:  # Only now: a compressed tar is whole once it has been listed.
            self._add_inner_archive(name, member, depth + 1)

    def _add_inner_archive(self, name: str, member: Member, depth: int) -> None:
        if depth > self.budget.limits.nesting:
            message = f"{name} is nested more than {self.budget.limits.nesting} archives deep. Unpack it."
            raise IntakeError("nesting", message, name)
        self.budget.add_archive(member.size)
        copy = self._temporary_file()
        with naming_damage(name), member.open() as source, copy.open("wb") as out:
            shutil.copyfileobj(source, out, 1 << 20)
        try:
            members = self.file_members(copy, name)
        except IntakeError:  # A stray `checkpoint.pth.tar` or empty `logs.zip` is just a file.
            self.members[name] = member
        else:
            self.add(members, prefix=f"{name}/", depth=depth)

    def _temporary_file(self) -> Path:
        if self._folder is None:
            self._folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-intake-"))
        descriptor, path = tempfile.mkstemp(dir=self._folder)
        os.close(descriptor)
        return Path(path)


def _folder_members(folder: Path, budget: Budget, prefix: str = "") -> Iterator[Member]:
    """A folder is its owner's own, so links in it are followed."""
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        status = path.stat() if path.exists() else path.lstat()
        if stat.S_ISDIR(status.st_mode):
            budget.add_entry(0)
            clean_name(name, budget.limits)  # The limit on depth ends a loop of links.
            yield from _folder_members(path, budget, f"{name}/")
        elif stat.S_ISREG(status.st_mode):
            budget.add_entry(status.st_size)
            yield Member(name, status.st_size, partial(io.FileIO, path))
        else:
            raise not_a_file(name)


class _EntryStream(io.RawIOBase):
    def __init__(self, source: Any, name: str, size: int) -> None:
        self._source: IO[bytes] = source
        self._readinto = source.readinto
        self._name, self._left = name, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with naming_damage(self._name):
            count: int = self._readinto(buffer)
        self._left -= count
        if count == 0 and len(buffer) and self._left > 0:
            raise cut_off(self._name)
        return count

    def close(self) -> None:
        self._source.close()
        super().close()
