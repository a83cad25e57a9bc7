"""Run one script on the first release's code and on this code."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import first_release
from tests.support.data import ROOT


def run(script: str) -> tuple[str, str]:
    """Return the last line that a script prints with the argument "first", and with "present".

    The script must import nothing of this repository that the release on its path lacks.
    """
    with tempfile.TemporaryDirectory() as folder:
        before = _last_line(script, first_release.unpack(Path(folder) / "code"), "first")
    return before, _last_line(script, ROOT, "present")


def _last_line(script: str, code: Path, release: str) -> str:
    # Idle threads of the linear algebra library spin, which would count as processor time.
    environment = os.environ | {"PYTHONPATH": str(code), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", script, release]
    return subprocess.check_output(command, cwd=code, env=environment, text=True).splitlines()[-1]
