import pytest

from tests.evaluation.detection.support import Tasks


@pytest.fixture
def tasks(tmp_path):
    return Tasks(tmp_path)
