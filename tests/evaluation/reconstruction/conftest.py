import itertools

import pytest

from tests.support import scoring
from tests.support.files import write_folder


@pytest.fixture
def folder(tmp_path):
    """Provide a function that writes files into a new folder. It passes a path through."""
    numbers = itertools.count()
    return lambda files: (
        write_folder(tmp_path / str(next(numbers)), files) if isinstance(files, dict) else files
    )


@pytest.fixture
def score(folder):
    def score(sent, truth, **settings):
        return scoring.score(folder(sent), folder(truth), kind="reconstruction", **settings)

    return score


@pytest.fixture
def rubric_of(folder):
    return lambda truth, **settings: scoring.rubric_of(folder(truth), kind="reconstruction", **settings)
