"""Puts a challenge's files into a folder, without harming what else is there."""

import hashlib
import posixpath
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from challenge.domain.definitions.challenge_files import json_schema, reading, times
from challenge.domain.definitions.challenge_files.reading import Earlier
from challenge.domain.definitions.challenge_files.sources import open_source
from challenge.domain.definitions.challenge_files.writing import IGNORE, TRUTH, Files
from challenge.domain.errors import Conflict
from evaluation import wording
from evaluation.intake import IntakeError


def earlier(folder: Path, slug: str, *, with_truth: bool) -> Earlier:
    """What the folder holds of this challenge: nothing, if its challenge.yaml is another's."""
    if not (folder / json_schema.YAML_NAME).is_file():
        return Earlier()
    with open_source(folder) as source:
        found = reading.earlier(source)
        if found.slug != slug:
            return Earlier()
        for path in found.truths.values() if with_truth else ():
            with suppress(IntakeError):  # A fresh clone has none.
                source.add_truth(path)
        found.contents = source.contents
    try:
        times.zone_named(str(found.timezone))
    except ValueError:
        found.timezone = None
    found.paths = {_plain(path) for path in found.paths}
    found.paths |= {json_schema.YAML_NAME, json_schema.SCHEMA_NAME}
    return found


def require_truths_spared(files: Files, found: Earlier) -> None:
    """A file put into a truth's folder would become a part of that truth."""
    for truth in found.contents:
        if within := [path for path in files if _is_truth(path) and path.startswith(f"{_plain(truth)}/")]:
            message = f"This would put the site's {wording.listing(within)} into {truth}, another truth."
            raise Conflict("in-the-way", f"{message} Move that folder away, or export without --truth.")


def save(files: Files, folder: Path, *, may_replace: Callable[[str], bool], cure: str) -> list[str]:
    """Write the files that differ, and return their paths. If any is in the way, none is written."""
    due = [path for path in files if not _is_there(files, path, folder)]
    if foreign := [path for path in due if (folder / path).exists() and not may_replace(path)]:
        raise Conflict("in-the-way", f"This would overwrite {wording.listing(foreign)} in {folder}. {cure}")
    if linked := [path for path in due if not _may_go_to(path, folder)]:
        raise Conflict("link", f"A link leads {wording.listing(linked)} out of {folder}. Remove the link.")
    for path in due:  # In their order: the .gitignore before the truth, and the YAML after what it names.
        _write(files[path], folder / path, mode=0o600 if _is_truth(path) else 0o666)
    return due


def _plain(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _is_truth(path: str) -> bool:
    return path.startswith(f"{TRUTH}/") and path != IGNORE


def _may_go_to(path: str, folder: Path) -> bool:
    """The truth's folder may be a link to a larger disk."""
    return path.startswith(f"{TRUTH}/") or (folder / path).parent.resolve().is_relative_to(folder.resolve())


def _is_there(files: Files, path: str, folder: Path) -> bool:
    if not (folder / path).is_file():
        return False
    if path == IGNORE:  # Its owner may have chosen to keep truth in git.
        return True
    with files[path]() as ours, (folder / path).open("rb") as theirs:
        return _digest(ours) == _digest(theirs)


def _digest(stream: IO[bytes]) -> bytes:
    sha256 = hashlib.sha256()
    while chunk := stream.read(1 << 20):
        sha256.update(chunk)
    return sha256.digest()


def _write(content: Callable[[], IO[bytes]], target: Path, *, mode: int) -> None:
    """It appears whole, and replaces a link instead of writing through it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(mode)
        with content() as source, draft.open("wb") as out:
            shutil.copyfileobj(source, out, 1 << 20)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
