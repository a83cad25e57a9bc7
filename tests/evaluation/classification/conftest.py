import pytest

from tests.evaluation.classification.support import Tables


@pytest.fixture
def tables(tmp_path):
    return Tables(tmp_path)
