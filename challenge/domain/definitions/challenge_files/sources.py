"""Read the files that a challenge.yaml names, from a folder or from an uploaded zip."""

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

from challenge.domain.blueprints import FileContent, picture_key, portable_name
from challenge.domain.common import picture_files
from challenge.domain.definitions.challenge_files.json_schema import YAML_NAME
from challenge.domain.definitions.paths import normalize_path
from evaluation import wording
from evaluation.intake import Bundle, IntakeError, Limits, open_bundle, read_text
from evaluation.intake.archives.formats import archive_format
from evaluation.intake.archives.zips import zip_members
from evaluation.intake.entries import Member, clean_name, is_system_file
from evaluation.intake.limits import Budget
from evaluation.pipeline.packing import bundle_sources, write_zip

_MAX_YAML_BYTES = 10**6
_MAX_TEXT_BYTES = 10**7  # For all of a challenge's Markdown files together.


class ChallengeSource(ABC):
    """The place that a challenge's files come from.

    Its methods take paths as challenge.yaml gives them, and raise IntakeError if a file cannot be used.
    """

    def __init__(self, yaml_name: str, scratch: Path) -> None:
        self.yaml_name = yaml_name
        self.contents: dict[str, FileContent] = {}
        self.local: dict[str, Path] = {}  # Where each of `contents` is on this disk, as a single file.
        self._scratch = scratch
        self._text_bytes = 0

    def yaml(self) -> str:
        bundle = self._file(self.yaml_name)
        if bundle.entries[0].size > _MAX_YAML_BYTES:
            message = (
                f"{self.yaml_name} is larger than {wording.size(_MAX_YAML_BYTES)}. Move its long texts "
                "into Markdown files."
            )
            raise IntakeError("too-large", message)
        return read_text(bundle, self.yaml_name)

    def text(self, path: str) -> str:
        name = require_inside(path)
        bundle = self._file(name)
        self._text_bytes += bundle.entries[0].size
        if self._text_bytes > _MAX_TEXT_BYTES:
            raise IntakeError(
                "too-large",
                f"With {name}, the challenge's Markdown files exceed {wording.size(_MAX_TEXT_BYTES)}.",
            )
        return read_text(bundle, name)

    def add_file(self, path: str) -> None:
        """Copy an attachment that challenge.yaml names, and add it to `contents`, the files that will be
        imported.
        """
        name = require_inside(path)
        self._file(name)  # This refuses a link that leads out of the folder.
        if path not in self.contents:
            self._add(path, self._copy(name), _basename(name))

    def add_picture(self, path: str) -> None:
        """Clean a picture that challenge.yaml names, and add the result to `contents`.

        Raise Refused if it is not a picture within the limits.
        """
        name = require_inside(path)
        if picture_key(path) not in self.contents:
            with self._file(name).open(name) as stream:
                cleaned = picture_files.clean(stream, name)
            local = self._new_file()
            local.write_bytes(cleaned.content)
            filename = picture_files.name_for(name, cleaned.media_type)
            self._add(picture_key(path), local, filename, media_type=cleaned.media_type)

    def add_ground_truth(self, path: str) -> None:
        """Add a file or folder of ground truth, or of hidden inputs, to the files collected for the import.

        A folder is packed into a zip.
        """
        if path in self.contents and self.contents[path].digest:
            return
        name = require_inside(path)
        filename = _basename(name)
        if local := self._pack(name):
            filename += ".zip"
        else:
            local = self._copy(name)
        with open_bundle(local, name=filename) as bundle:
            self._add(path, local, filename, bundle.digest())

    def _add(self, path: str, local: Path, filename: str, digest: str = "", media_type: str = "") -> None:
        with local.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        self.local[path] = local
        self.contents[path] = FileContent(filename, sha256, local.stat().st_size, digest, media_type)

    def _new_file(self) -> Path:
        """Create an empty temporary file with a random name, so that the sender never
        chooses a name on disk.
        """
        descriptor, path = tempfile.mkstemp(dir=self._scratch)
        os.close(descriptor)
        return Path(path)

    @abstractmethod
    def _file(self, name: str) -> Bundle:
        """Wrap one file of the challenge being imported in a Bundle (a readable set of files), without
        unpacking an archive.
        """

    @abstractmethod
    def _copy(self, name: str) -> Path:
        """Return the path of the named file on this disk, extracting the file first if necessary."""

    @abstractmethod
    def _pack(self, name: str) -> Path | None:
        """Pack the named folder into a zip and return its path, or return None if the
        name is not a folder.
        """


class _FolderSource(ChallengeSource):
    """A challenge's files in a folder on this disk.

    Ground truth may be a symbolic link to elsewhere, since it is large and not in git. Files that
    participants will see must lie inside the folder.
    """

    def __init__(self, yaml: Path, scratch: Path) -> None:
        super().__init__(yaml.name, scratch)
        self._root = yaml.parent.resolve()

    def _file(self, name: str) -> Bundle:
        path = self._copy(name)
        if name != self.yaml_name and not path.resolve().is_relative_to(self._root):
            raise IntakeError("link", f"{name} is a link out of the challenge's folder. Copy the file in.")
        return _single_file_bundle(name, Member(name, path.stat().st_size, partial(io.FileIO, path)))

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


class _UploadedSource(ChallengeSource):
    """The files of a challenge to import, from an uploaded zip or a challenge.yaml that was uploaded alone.

    This does not use our usual zip reader, `open_bundle`, because archives inside the zip must stay packed.
    """

    def __init__(self, yaml_name: str, members: dict[str, Member], budget: Budget, scratch: Path) -> None:
        super().__init__(yaml_name, scratch)
        self._members, self._budget = members, budget

    def _file(self, name: str) -> Bundle:
        if member := self._members.get(unicodedata.normalize("NFC", name)):
            return _single_file_bundle(name, member)
        if self._members_in_folder(name):
            raise _is_folder(name)
        raise _missing(name, "in what was sent. Send a zip of the whole folder")

    def _copy(self, name: str) -> Path:
        bundle, copy = self._file(name), self._new_file()
        self._budget.add_to_disk(bundle.entries[0].size)
        with bundle.open(name) as stream, copy.open("wb") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
        return copy

    def _pack(self, name: str) -> Path | None:
        if not (members := self._members_in_folder(name)):
            return None
        self._budget.add_to_disk(sum(member.size for member in members.values()))
        return write_zip(self._new_file(), bundle_sources(Bundle(name, members, ExitStack())))

    def _members_in_folder(self, folder: str) -> dict[str, Member]:
        found = _below(self._members, unicodedata.normalize("NFC", f"{folder}/"))
        return {name: member for name, member in found.items() if not is_system_file(name)}


@contextmanager
def open_source(path: Path, *, sent_as: str | None = None) -> Iterator[ChallengeSource]:
    """Open a challenge's folder, the YAML file in such a folder, or a zip of the folder.

    `sent_as` is the name of an uploaded file. Files that lie beside an upload on this disk are never read.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="medalist-import-")))
        if path.is_dir():
            yield _FolderSource(path / YAML_NAME, scratch)
            return
        name = portable_name(sent_as or path.name)
        size = path.stat().st_size
        budget = Budget(Limits(), name, size)
        archive_type = archive_format(path, name)
        if archive_type == "zip":
            yield _UploadedSource(
                YAML_NAME, _beside_yaml(zip_members(path, name, budget, stack), name), budget, scratch
            )
        elif archive_type:
            raise IntakeError("not-a-zip", f"{name} is a {archive_type} archive. Pack the folder as a zip.")
        elif sent_as:
            yield _UploadedSource(name, {name: Member(name, size, partial(io.FileIO, path))}, budget, scratch)
        else:
            yield _FolderSource(path, scratch)


def require_inside(path: str) -> str:
    """Normalize a path from challenge.yaml, and refuse one that leads outside the challenge's folder."""
    name = normalize_path(path)
    if re.match(r"/|[A-Za-z]:|\.\.?(/|$)", name):
        message = f"{path[:200]} is not inside the challenge's folder. Give a path relative to {YAML_NAME}."
        raise IntakeError("outside", message)
    return name


def _beside_yaml(listed: Iterator[Member], archive: str) -> dict[str, Member]:
    """Return a zip's files by their paths relative to its topmost challenge.yaml."""
    members: dict[str, Member] = {}
    for member in listed:
        name = clean_name(member.name, Limits())
        if members.setdefault(name, member) is not member:
            raise IntakeError("duplicate", f"{name} is in {archive} twice. Create the zip again.")
    found = [name for name in members if posixpath.basename(name) == YAML_NAME and not is_system_file(name)]
    if not found:
        raise IntakeError("no-yaml", f"{archive} holds no {YAML_NAME}. Pack the folder that has it.")
    depth = min(name.count("/") for name in found)
    top = [name for name in found if name.count("/") == depth]
    if len(top) > 1:
        raise IntakeError(
            "duplicate", f"{archive} holds several challenges: {wording.listing(top)}. Send one at a time."
        )
    return _below(members, top[0].removesuffix(YAML_NAME))


def _below(members: dict[str, Member], prefix: str) -> dict[str, Member]:
    return {name.removeprefix(prefix): member for name, member in members.items() if name.startswith(prefix)}


def _single_file_bundle(name: str, member: Member) -> Bundle:
    return Bundle(name, {name: member}, ExitStack())


def _basename(name: str) -> str:
    return portable_name(posixpath.basename(name))


def _missing(name: str, where: str) -> IntakeError:
    return IntakeError("missing", f"{name[:200]} is not {where}.")


def _is_folder(name: str) -> IntakeError:
    return IntakeError("folder", f"{name} is a folder. Name one file, such as a zip of it.")
