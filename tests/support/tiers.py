"""The quick tier, `make check`, leaves the tests that need something slow to `make test`."""

import os

import pytest


def needs(what):
    """Skip the calling test in the quick tier. Whatever loads a model or generates a study calls this."""
    if os.environ.get("MEDALIST_TEST_TIER") == "quick":
        pytest.skip(f"needs {what}; `make test` runs it", allow_module_level=True)
