import pytest


@pytest.fixture(scope="session")
def _images_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("program-cache")


@pytest.fixture(autouse=True)
def _shared_cache(_images_folder, monkeypatch):
    monkeypatch.setenv("MEDALIST_CACHE", str(_images_folder))
