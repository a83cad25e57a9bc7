"""Write a challenge's files into a folder, without harming anything else in that folder."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from challenge.domain.blueprints import picture_key
from challenge.domain.definitions.challenge_files import json_schema, reading, times
from challenge.domain.definitions.challenge_files.reading import ExistingFolder
from challenge.domain.definitions.challenge_files.sources import open_source
from challenge.domain.definitions.challenge_files.writing import GITIGNORE, GROUND_TRUTH_FOLDER, Files
from challenge.domain.definitions.paths import normalize_path
from challenge.domain.errors import Conflict, Refused
from evaluation import wording
from evaluation.intake import IntakeError
from evaluation.runtime.atomic_files import atomic_write


def describe_existing(folder: Path, slug: str, *, with_truth: bool) -> ExistingFolder:
    """Find the files and settings that a folder already has for the challenge that is about to be exported
    into it.

    The result is empty if the folder has no challenge.yaml, or that of another challenge.
    """
    if not (folder / json_schema.YAML_NAME).is_file():
        return ExistingFolder()
    with open_source(folder) as source:
        existing = reading.describe_existing(source)
        if existing.slug != slug:
            return ExistingFolder()
        if with_truth:
            for path in sorted(existing.secret_paths):
                with suppress(IntakeError):  # A fresh clone of a repository has no ground truth.
                    source.add_ground_truth(path)
        existing.contents = dict(source.contents)
        for path in sorted(existing.picture_paths):
            with suppress(IntakeError, Refused):
                source.add_picture(path)
                content, inside = source.contents[picture_key(path)], normalize_path(path)
                existing.pictures[content.name, content.sha256] = inside, folder / inside
    try:
        times.zone_named(str(existing.timezone))
    except ValueError:
        existing.timezone = None
    existing.paths = {normalize_path(path) for path in existing.paths | existing.picture_paths}
    existing.paths |= {json_schema.YAML_NAME, json_schema.SCHEMA_NAME}
    return existing


def require_outside_ground_truth(files: Files, existing: ExistingFolder) -> None:
    """Refuse to export a file into a folder of ground truth, where it would become part
    of that ground truth.
    """
    for ground_truth_path in existing.contents:
        if within := [
            path
            for path in files
            if _is_ground_truth(path) and path.startswith(f"{normalize_path(ground_truth_path)}/")
        ]:
            message = (
                f"The export would put the site's {wording.listing(within)} into {ground_truth_path}, "
                "which holds other ground truth."
            )
            raise Conflict(
                "in-the-way",
                f"{message} Move the folder with the other ground truth away, or export without --truth.",
            )


def save(files: Files, folder: Path, *, may_replace: Callable[[str], bool], fix: str) -> list[str]:
    """Write a challenge's new or changed files into a folder, and return their paths.

    If that would overwrite a file that `may_replace` does not allow, write nothing, and raise an error whose
    message ends with the advice in `fix`.
    """
    changed = [path for path in files if not _is_up_to_date(files, path, folder)]
    if foreign := [path for path in changed if (folder / path).exists() and not may_replace(path)]:
        raise Conflict("in-the-way", f"This would overwrite {wording.listing(foreign)} in {folder}. {fix}")
    if linked := [path for path in changed if not _stays_inside(path, folder)]:
        raise Conflict(
            "link", f"A symbolic link would put {wording.listing(linked)} outside {folder}. Remove the link."
        )
    # The order matters: .gitignore comes before the ground truth, and the YAML after the files it names.
    for path in changed:
        _write(files[path], folder / path, mode=0o600 if _is_ground_truth(path) else 0o666)
    return changed


def _is_ground_truth(path: str) -> bool:
    return path.startswith(f"{GROUND_TRUTH_FOLDER}/") and path != GITIGNORE


def _stays_inside(path: str, folder: Path) -> bool:
    """Return whether a file to be exported stays inside the target folder when symbolic links are followed.

    Ground-truth files always pass, since their subfolder may be a link to a larger disk.
    """
    return path.startswith(f"{GROUND_TRUTH_FOLDER}/") or (folder / path).parent.resolve().is_relative_to(
        folder.resolve()
    )


def _is_up_to_date(files: Files, path: str, folder: Path) -> bool:
    if not (folder / path).is_file():
        return False
    # The owner may have changed it, to keep the ground truth in git.
    if path == GITIGNORE:
        return True
    with files[path]() as new, (folder / path).open("rb") as old:
        return _digest(new) == _digest(old)


def _digest(stream: IO[bytes]) -> bytes:
    sha256 = hashlib.sha256()
    while chunk := stream.read(1 << 20):
        sha256.update(chunk)
    return sha256.digest()


def _write(content: Callable[[], IO[bytes]], target: Path, *, mode: int) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with content() as source, atomic_write(target, mode=mode) as stream:
        shutil.copyfileobj(source, stream, 1 << 20)
