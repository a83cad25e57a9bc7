"""Write the folders that a program reads: its own files, the reference data and the submission."""

import posixpath
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from evaluation.contract import Record
from evaluation.intake import Bundle, IntakeError
from evaluation.program.cases import case_of_file, read_id_table
from evaluation.program.layout import Files

_MAX_NAME_BYTES = 255


class Shape(Record):
    """How a submission's files are arranged, as far as the sample submission shows. This is public."""

    keeps_folders: bool = False  # Whether the folders that enclose all files stay.
    folders: list[str] = []  # The sample's top folders.
    root: str = ""  # The folders that enclose all its files, with a final slash.
    only_file: str = ""  # The name of its file, if it has just one.
    has_every_case: bool = False

    def arrange(self, submission: Bundle) -> Files:
        """Return the path at which the program sees each file of a submission.

        The folders that enclose all files give way to the sample's, and a lone file gets the sample's name.
        """
        names = [entry.name for entry in submission.entries]
        if self.keeps_folders:
            return {name: name for name in names}
        if len(names) == 1 and self.only_file and _suffix(names[0]) == _suffix(self.only_file):
            return {self.root + self.only_file: names[0]}
        outer = submission.root.split("/")[:-1]
        known = [place for place, folder in enumerate(outer) if folder in self.folders]
        root = posixpath.join(*outer[known[-1] :], "") if known else self.root
        return {root + name.removeprefix(submission.root): name for name in names}


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.casefold()


def require_writable_names(paths: Files) -> None:
    """Raise IntakeError if an archive's files could not exist together on a disk."""
    for path in paths:
        if any(len(part.encode()) > _MAX_NAME_BYTES for part in path.split("/")):
            raise IntakeError("name-too-long", f"The name {path[:60]}… is too long for a file. Shorten it.")
        if both := [str(folder) for folder in PurePosixPath(path).parents if str(folder) in paths]:
            raise IntakeError("duplicate", f"{both[0]} is both a file and a folder. Rename one of them.")


def write_files(
    files: Bundle, paths: Files, folder: Path, *, ids: Collection[str] = (), left_out: Collection[str] = ()
) -> Path:
    """Write files so that the sandbox's user can read and run them, and return their folder.

    `ids` are all cases. The files and the rows of those that are `left_out` are not written.
    """
    folder.mkdir(exist_ok=True)
    for path, name in paths.items():
        is_divided = bool(left_out) and not path.startswith("shared/")
        case = case_of_file(path, ids) if is_divided else None
        if case in left_out:
            continue
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_divided and case is None and (table := read_id_table(files, name)):
            target.write_bytes(table.without(left_out).encode())
        else:
            with files.open(name) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
    for written in (folder, *folder.rglob("*")):
        written.chmod(0o755)
    return folder
