"""Find the clones of other projects' public examples, or skip the test that needs one."""

import os
from pathlib import Path

import pytest


def demo_challenge_pack():
    return _clone("MEDALIST_TEST_DEMO_PACK", "DIAGNijmegen/demo-challenge-pack")


def codabench_examples():
    return _clone("MEDALIST_TEST_CODABENCH", "codalab/competition-examples")


def _clone(variable, repository):
    if not os.environ.get(variable):
        pytest.skip(f"needs a clone of {repository} in {variable}")
    return Path(os.environ[variable])
