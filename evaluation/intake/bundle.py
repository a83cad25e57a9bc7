"""Read a folder, a zip, a plain or compressed tar, or a single file through one interface.

Nothing is ever written under a name that an upload chose, so no entry can land outside its folder.
"""

import hashlib
import io
import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from evaluation import wording
from evaluation.intake.archives.formats import ARCHIVE_SUFFIXES, archive_format
from evaluation.intake.archives.tars import tar_members
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Entry, Member, clean_name, is_system_file, not_a_file
from evaluation.intake.errors import IntakeError, cut_off, printable, report_damage
from evaluation.intake.limits import Budget, Limits

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Bundle:
    """The files of one upload. Each can be opened repeatedly, and from several threads at once."""

    def __init__(self, name: str, members: dict[str, Member], stack: ExitStack) -> None:
        self.name = name
        self.entries = [Entry(key, members[key].size) for key in sorted(members)]
        # The path of the folders that enclose every entry, with a final slash. It may be empty.
        self.root = posixpath.join(
            posixpath.commonpath([posixpath.dirname(key) for key in members] or [""]), ""
        )
        # For each entry that was read as text and is not Unicode, a sentence about the guessed encoding.
        self.encoding_notes: dict[str, str] = {}
        self._members, self._stack = members, stack

    def open(self, name: str) -> io.BufferedReader:
        """Open a file of the upload as a stream that cannot seek.

        Reading raises IntakeError if it is damaged.
        """
        member = self._members[name]
        with report_damage(name):
            return io.BufferedReader(_EntryStream(member.open(), name, member.size))

    @contextmanager
    def open_seekable(self, name: str, *, max_copy_bytes: int) -> Iterator[IO[bytes]]:
        """Open a file of the upload for a reader that jumps around in it.

        A file in a zip is first copied to a temporary file, because each jump back would unpack it again.
        Raise IntakeError if it is damaged, or if such a copy would be larger than `max_copy_bytes`.
        """
        member = self._members[name]
        with report_damage(name):
            source = member.open()
        with source:
            if isinstance(source, io.FileIO | tarfile.ExFileObject):
                yield source
                return
        if member.size > max_copy_bytes:
            message = (
                f"{name} unpacks to {wording.size(member.size)}, over the limit of "
                f"{wording.size(max_copy_bytes)}. Leave out of it the data that is not scored."
            )
            raise IntakeError("too-large", message, name)
        with tempfile.TemporaryFile(prefix="medalist-intake-") as copy:
            with self.open(name) as stream:
                shutil.copyfileobj(stream, copy, 1 << 20)
            copy.seek(0)
            yield copy

    def size_of(self, name: str) -> int | None:
        """Return the size in bytes of the upload's file with this path, or None if there is none."""
        return self._members[name].size if name in self._members else None

    def only(self, names: Iterable[str]) -> "Bundle":
        """Return a view of some of the files, which can be read while this upload is open."""
        return Bundle(self.name, {name: self._members[name] for name in names}, ExitStack())

    def find(self, basename: str) -> Entry | None:
        """Find the upload's file of this name, in any folder and letter case.

        Raise IntakeError if there are several.
        """
        matches = [entry for entry in self.entries if entry.basename.casefold() == basename.casefold()]
        if len(matches) > 1:
            names = wording.listing(entry.name for entry in matches)
            raise IntakeError(
                "duplicate", f"The upload has more than one file named {basename}: {names}. Keep one."
            )
        return matches[0] if matches else None

    @cached_property
    def digests(self) -> dict[str, str]:
        """Compute the SHA-256 of each file of an upload, keyed by its path without the folders that all files
        share.
        """
        digests = {}
        for entry in self.entries:
            with self.open(entry.name) as stream:
                digests[entry.name.removeprefix(self.root)] = hashlib.file_digest(
                    stream, "sha256"
                ).hexdigest()
        return digests

    def digest(self) -> str:
        """Compute one SHA-256 over the upload's file names and contents.

        A folder and its archive get the same.
        """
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
    """Open a folder, an archive or a single file for reading.

    Raise IntakeError if it is damaged or too large.

    `name` is the file name under which it was uploaded, for messages.
    """
    limits = limits or Limits()
    name = printable(name or path.name or str(path))
    size = 0 if path.is_dir() else path.stat().st_size
    if size > limits.file_bytes:
        message = (
            f"{name} is {wording.size(size)}, over the limit of {wording.size(limits.file_bytes)}. "
            "Compress it, or leave out files that are not scored."
        )
        raise IntakeError("too-large", message, name)
    with ExitStack() as stack:
        lister = _Lister(Budget(limits, name, size), stack)
        members = _folder_members(path, lister.budget) if path.is_dir() else lister.file_members(path, name)
        lister.add(members, prefix="", depth=1)
        if not (lister.members or may_be_empty):
            raise IntakeError("empty", f"{name} holds no files. Pack the folder with its contents.", name)
        return Bundle(name, lister.members, stack.pop_all())


class _Lister:
    """Collects the files of an upload, also from nested archives, and counts them against its limits."""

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
            if is_system_file(name):
                continue
            if name.casefold().endswith(ARCHIVE_SUFFIXES):
                archives.append((name, member))
            elif self.members.setdefault(name, member) is not member:
                raise IntakeError(
                    "duplicate", f"{name} is in the archive twice. Create the archive again.", name
                )
        # Inner archives come last, because a compressed tar is fully unpacked only once it has been listed.
        for name, member in archives:
            self._add_inner_archive(name, member, depth + 1)

    def _add_inner_archive(self, name: str, member: Member, depth: int) -> None:
        if depth > self.budget.limits.nesting:
            message = f"{name} is nested more than {self.budget.limits.nesting} archives deep. Unpack it."
            raise IntakeError("nesting", message, name)
        self.budget.add_archive(member.size)
        copy = self._temporary_file()
        with report_damage(name), member.open() as source, copy.open("wb") as out:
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
    """List the files under a folder.

    Links are followed, since a folder is never an upload from someone else.
    """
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
    """A stream of one file of an upload, which reports damage and an early end as IntakeError."""

    def __init__(self, source: IO[bytes], name: str, size: int) -> None:
        assert isinstance(source, io.RawIOBase | io.BufferedIOBase)
        self._source: io.RawIOBase | io.BufferedIOBase = source
        self._name, self._bytes_left = name, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        with report_damage(self._name):
            count = self._source.readinto(buffer) or 0
        self._bytes_left -= count
        if count == 0 and memoryview(buffer).nbytes and self._bytes_left > 0:
            raise cut_off(self._name)
        return count

    def close(self) -> None:
        self._source.close()
        super().close()
