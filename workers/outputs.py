"""Check the paths that the scoring process returns, before the worker stores and serves those files."""

from contextlib import suppress
from pathlib import Path

from workers.verifier_process import VerifierError


def output_file(job_folder: Path, path: str, *, subfolder: str = "") -> Path:
    """Return the regular file that `path` names inside the job's folder, or inside its `subfolder`.

    Raises VerifierError for anything else: an absolute path, `..`, a symbolic link out, or a missing file.
    """
    # Only the parent is resolved, because the verifier could have replaced the folders below it by links.
    root = job_folder.parent.resolve() / job_folder.name / subfolder
    relative = Path(path)
    if not relative.is_absolute() and ".." not in relative.parts:
        with suppress(OSError, RuntimeError, ValueError):  # A missing file, a loop of links, a NUL byte.
            file = (root / relative).resolve(strict=True)
            if file.is_relative_to(root) and file.is_file():
                return file
    raise VerifierError(
        f"The scoring code (verifier) returned {path[:200]!r}, which is not a regular file inside its "
        "folder. Write the file there, and name it by a relative path without '..'."
    )
