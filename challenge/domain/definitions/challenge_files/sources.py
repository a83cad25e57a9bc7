"""The files beside a challenge.yaml: in a folder, in a zip, or none at all."""

import hashlib
import io
import os
import posixpath
import re
import shutil
import tempfile
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from challenge.domain.blueprints import FileContent, portable_name
from challenge.domain.definitions.challenge_files.json_schema import YAML_NAME
from evaluation import wording
from evaluation.intake import Bundle, IntakeError, Limits, open_bundle, read_text
from evaluation.intake.archives.formats import archive_format
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Member, clean_name, is_litter
from evaluation.intake.limits import Budget
from evaluation.pipeline.packing import bundle_sources, write_zip

_YAML_BYTES, _TEXT_BYTES = 10**6, 10**7


class Source(ABC):
    """Its methods raise IntakeError. A path is as the YAML gives it."""

    def __init__(self, yaml_name: str, scratch: Path) -> None:
        self.yaml_name = yaml_name
        self.contents: dict[str, FileContent] = {}
        self.local: dict[str, Path] = {}  # Where each of `contents` lies, as one file.
        self._scratch, self._text_bytes = scratch, 0

    def yaml(self) -> str:
        bundle = self._file(self.yaml_name)
        if bundle.entries[0].size > _YAML_BYTES:
            message = f"{self.yaml_name} is larger than {wording.size(_YAML_BYTES)}. Move its texts to files."
            raise IntakeError("too-large", message)
        return read_text(bundle, self.yaml_name)

    def text(self, path: str) -> str:
        bundle = self._file(name := inside(path))
        self._text_bytes += bundle.entries[0].size
        if self._text_bytes > _TEXT_BYTES:
            raise IntakeError("too-large", f"With {name}, the texts exceed {wording.size(_TEXT_BYTES)}.")
        return read_text(bundle, name)

    def add_file(self, path: str) -> None:
        self._file(name := inside(path))
        if path not in self.contents:
            self._add(path, self._copy(name), _basename(name))

    def add_truth(self, path: str) -> None:
        if path in self.contents and self.contents[path].digest:
            return
        name = inside(path)
        packed = self._pack(name)
        local, filename = (
            (packed, f"{_basename(name)}.zip") if packed else (self._copy(name), _basename(name))
        )
        with open_bundle(local, name=filename) as bundle:
            self._add(path, local, filename, bundle.digest())

    def _add(self, path: str, local: Path, filename: str, digest: str = "") -> None:
        with local.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        self.local[path], self.contents[path] = (
            local,
            FileContent(filename, sha256, local.stat().st_size, digest),
        )

    def _new_file(self) -> Path:
        """Nothing is written under a name that the sender chose."""
        descriptor, path = tempfile.mkstemp(dir=self._scratch)
        os.close(descriptor)
        return Path(path)

    @abstractmethod
    def _file(self, name: str) -> Bundle:
        """That one file, even if it is an archive."""

    @abstractmethod
    def _copy(self, name: str) -> Path:
        """That file on this disk."""

    @abstractmethod
    def _pack(self, name: str) -> Path | None:
        """A zip of that folder, or None if it is no folder."""


class _Folder(Source):
    """A truth may be a link, since it is large and not in git. What others will see may not lead out."""

    def __init__(self, yaml: Path, scratch: Path) -> None:
        super().__init__(yaml.name, scratch)
        self._root = yaml.parent.resolve()

    def _file(self, name: str) -> Bundle:
        path = self._copy(name)
        if name != self.yaml_name and not path.resolve().is_relative_to(self._root):
            raise IntakeError("link", f"{name} is a link out of the challenge's folder. Copy the file in.")
        return _alone(name, Member(name, path.stat().st_size, partial(io.FileIO, path)))

    def _copy(self, name: str) -> Path:
        path = self._root / name
        if not path.is_file():
            raise _is_folder(name) if path.is_dir() else _missing(name, "in the challenge's folder")
        return path

    def _pack(self, name: str) -> Path | None:
        if not (self._root / name).is_dir():
            return None
        with open_bundle(self._root / name, name=name) as bundle:
            return write_zip(self._new_file(), bundle_sources(bundle))


class _Sent(Source):
    """Archives inside it stay whole, which `open_bundle` would unpack."""

    def __init__(self, yaml_name: str, members: dict[str, Member], budget: Budget, scratch: Path) -> None:
        super().__init__(yaml_name, scratch)
        self._members, self._budget = members, budget

    def _file(self, name: str) -> Bundle:
        if member := self._members.get(unicodedata.normalize("NFC", name)):
            return _alone(name, member)
        if self._under(name):
            raise _is_folder(name)
        raise _missing(name, "in what was sent. Send a zip of the whole folder")

    def _copy(self, name: str) -> Path:
        bundle, copy = self._file(name), self._new_file()
        self._budget.add_to_disk(bundle.entries[0].size)
        with bundle.open(name) as stream, copy.open("wb") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
        return copy

    def _pack(self, name: str) -> Path | None:
        if not (members := self._under(name)):
            return None
        self._budget.add_to_disk(sum(member.size for member in members.values()))
        return write_zip(self._new_file(), bundle_sources(Bundle(name, members, ExitStack())))

    def _under(self, folder: str) -> dict[str, Member]:
        found = _below(self._members, unicodedata.normalize("NFC", f"{folder}/"))
        return {name: member for name, member in found.items() if not is_litter(name)}


@contextmanager
def open_source(path: Path, *, sent_as: str | None = None) -> Iterator[Source]:
    """A folder, the YAML in one, or a zip. What was `sent_as` some name has nothing beside it."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-import-")))
        if path.is_dir():
            yield _Folder(path / YAML_NAME, scratch)
            return
        name, size = portable_name(sent_as or path.name), path.stat().st_size
        budget, packing = Budget(Limits(), name, size), archive_format(path, name)
        if packing == "zip":
            yield _Sent(
                YAML_NAME, _beside_yaml(zip_members(path, name, budget, stack), name), budget, scratch
            )
        elif packing:
            raise IntakeError("not-a-zip", f"{name} is a {packing} archive. Pack the folder as a zip.")
        elif sent_as:
            yield _Sent(name, {name: Member(name, size, partial(io.FileIO, path))}, budget, scratch)
        else:
            yield _Folder(path, scratch)


def inside(path: str) -> str:
    """The path in its plain form, unless it is not below the challenge's folder."""
    name = posixpath.normpath(path.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:|\.\.?(/|$)", name):
        message = f"{path[:200]} is not inside the challenge's folder. Give a path relative to {YAML_NAME}."
        raise IntakeError("outside", message)
    return name


def _beside_yaml(listed: Iterator[Member], archive: str) -> dict[str, Member]:
    """The members by their paths from the topmost challenge.yaml."""
    members: dict[str, Member] = {}
    for member in listed:
        if members.setdefault(name := clean_name(member.name, Limits()), member) is not member:
            raise IntakeError("duplicate", f"{name} is in {archive} twice. Pack it afresh.")
    found = [name for name in members if posixpath.basename(name) == YAML_NAME and not is_litter(name)]
    if not found:
        raise IntakeError("no-yaml", f"{archive} holds no {YAML_NAME}. Pack the folder that has it.")
    depth = min(name.count("/") for name in found)
    top = [name for name in found if name.count("/") == depth]
    if len(top) > 1:
        raise IntakeError("duplicate", f"{archive} holds {wording.listing(top)}. Send one challenge.")
    return _below(members, top[0].removesuffix(YAML_NAME))


def _below(members: dict[str, Member], prefix: str) -> dict[str, Member]:
    return {name.removeprefix(prefix): member for name, member in members.items() if name.startswith(prefix)}


def _alone(name: str, member: Member) -> Bundle:
    return Bundle(name, {name: member}, ExitStack())


def _basename(name: str) -> str:
    return portable_name(posixpath.basename(name))


def _missing(name: str, where: str) -> IntakeError:
    return IntakeError("missing", f"{name[:200]} is not {where}.")


def _is_folder(name: str) -> IntakeError:
    return IntakeError("folder", f"{name} is a folder. Name one file, such as a zip of it.")
