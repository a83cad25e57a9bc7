"""Install the toy task kinds, which are a Python distribution of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.data import ROOT


@contextmanager
def installed(target):
    """Install the toy task kinds into `target`, visible only to this process and its children."""
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT / "tests/toy_kind"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(target)
        patch.setenv("PYTHONPATH", str(target), prepend=os.pathsep)
        yield
