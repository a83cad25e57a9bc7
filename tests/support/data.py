"""Real files that tests read in place. Their licences keep them out of the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("MEDALIST_TEST_DATA") or ROOT.parent / "shared" / "data")


def real_data(name):
    path = FOLDER / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs {name} under MEDALIST_TEST_DATA ({FOLDER})")
    return path
