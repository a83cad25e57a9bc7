"""Unpack the first release, for tests of upgrades and for benchmarks that run it beside this code."""

import subprocess
from pathlib import Path

from tests.support.data import ROOT

COMMIT = "beb933a304031513f5168eea4d9c09d22c530990"


class NoHistory(Exception):
    """The repository was copied without the commit."""


def unpack(folder: Path) -> Path:
    """Write the release's files into a new folder, and return it.

    Run the code with the folder as `PYTHONPATH` and as the working directory.
    """
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise NoHistory(f"This needs the repository's history, with the commit {COMMIT}.")
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder
