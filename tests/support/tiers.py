"""Let the quick tier of tests, `make check`, skip the tests that need something slow."""

import os

import pytest


def needs(what):
    """Skip the calling test in the quick tier.

    The helpers that load a model, generate a study or start a whole site call this.
    """
    if os.environ.get("MEDALIST_TEST_TIER") == "quick":
        pytest.skip(f"needs {what}; `make test` runs it", allow_module_level=True)
