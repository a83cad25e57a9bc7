"""A data folder of one test's own, for tests that look at all of the storage."""

from pathlib import Path

import pytest
from django.core.files.storage import default_storage


@pytest.fixture(autouse=True)
def own_storage(settings, tmp_path):
    settings.DATA = tmp_path / "data"
    settings.DATA.mkdir()
    (settings.DATA / "secret-key").write_text(settings.SECRET_KEY)
    place = {
        "BACKEND": "challenge.infrastructure.storage.DurableStorage",
        "OPTIONS": {"location": settings.DATA / "files"},
    }
    settings.STORAGES = settings.STORAGES | {"default": place}


def stored_path(sha256):
    return Path(default_storage.path(f"{sha256[:2]}/{sha256}"))


def stored_names():
    root = Path(default_storage.path(""))
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}
