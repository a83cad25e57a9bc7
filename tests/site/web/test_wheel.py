"""The wheel from which participants install the client."""

import io
import zipfile

from django.test import Client

from challenge.web.operations import wheel
from tests.support.data import ROOT


def test_the_wheel_has_every_file_of_every_kind_however_deep_its_folder():
    with zipfile.ZipFile(io.BytesIO(Client().get(f"/client/{wheel.filename()}").content)) as archive:
        packed = {name for name in archive.namelist() if name.startswith("evaluation/")}
    files = (path for path in (ROOT / "evaluation").rglob("*") if path.is_file())
    assert packed == {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
