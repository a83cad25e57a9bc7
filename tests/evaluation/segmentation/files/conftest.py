import pytest

from tests.support import label_maps


@pytest.fixture(scope="session")
def read(folder):
    """Reads a submission and its ground truth, each given as the bytes of its files by name."""
    return lambda sent, truth, **settings: label_maps.read(folder(sent), folder(truth), **settings)
