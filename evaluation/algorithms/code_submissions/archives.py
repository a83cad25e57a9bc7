"""Check a submitted zip of code, and find the folder that holds its code."""

from collections import Counter
from pathlib import Path, PurePosixPath

from evaluation.contract import Problem
from evaluation.intake import IntakeError, Limits
from evaluation.intake.archives.formats import archive_format
from evaluation.intake.entries import clean_name, is_system_file
from evaluation.sandbox.archives.reading import ImageRefused, read_members
from evaluation.sandbox.archives.weights import is_pytorch_checkpoint

_MAX_NAME_BYTES = 255


def check(archive: Path, name: str) -> list[Problem]:
    """Return the error that would keep a zip of code from being unpacked, if there is one."""
    try:
        _require_distinct(_file_names(archive, name), name)
    except (IntakeError, ImageRefused) as error:
        return [Problem.error(error.code, error.message)]
    return []


def _file_names(archive: Path, name: str) -> list[str]:
    if archive.is_dir() or archive_format(archive, name) != "zip":
        raise IntakeError("not-a-zip", f"{name} is not a zip, but this phase takes a zip of code. Zip it.")
    names = []
    with read_members(archive, name, lambda: None) as members:
        for member in members:
            names.append(clean_name(member.name, Limits()))
            for _ in member.chunks():  # Damage must show now, while the submission is still free.
                pass
    return [each for each in names if not is_system_file(each)]


def _require_distinct(names: list[str], archive_name: str) -> None:
    if not names:
        raise IntakeError("empty", f"{archive_name} holds no files. Zip your code's files.")
    if is_pytorch_checkpoint(set(names)):
        message = f"{archive_name} is a PyTorch checkpoint, but this phase takes a zip of code. Zip both."
        raise IntakeError("not-a-zip", message)
    counts = Counter(names)
    for name in names:
        path = PurePosixPath(name)
        if counts[name] > 1 or any(str(folder) in counts for folder in path.parents):
            raise IntakeError("duplicate", f"{name} is in {archive_name} twice. Create the zip again.")
        if any(len(part.encode()) > _MAX_NAME_BYTES for part in path.parts):
            raise IntakeError("name-too-long", f"The name {name[:60]}… is too long for a file. Shorten it.")


def code_folder(unpacked: Path) -> Path:
    """Step into a folder that encloses all files, as zipping a folder leaves one, unless it is a package."""
    [first, *others] = unpacked.iterdir()
    # A link could lead to any folder of this host.
    if others or first.is_symlink() or not first.is_dir() or (first / "__init__.py").exists():
        return unpacked
    return first
