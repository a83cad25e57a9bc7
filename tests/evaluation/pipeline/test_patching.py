import zipfile

import pytest

from evaluation.intake import open_bundle
from evaluation.pipeline.patching import write_patched
from tests.support.files import write_folder

TRUTH = dict.fromkeys(["set/images/x", "set/labels/y", "set/c1/m", "set/c2/m"], b"old")


@pytest.mark.parametrize(
    ("sent", "folder", "place"),
    [
        ("y", "", "set/labels/y"),
        ("fixes/Y", "", "set/labels/y"),
        ("fixes/c2/m", "", "set/c2/m"),
        ("m", "/c1/", "set/c1/m"),
        ("m", "c3", "set/c3/m"),
        ("x", "labels", "set/labels/x"),
        ("x", "set/labels", "set/labels/x"),
        ("labels/x", "", "set/labels/x"),
        ("fixes/splits.csv", "", "set/splits.csv"),
    ],
)
def test_file_replaces_its_namesake_or_is_added(tmp_path, sent, folder, place):
    with (
        open_bundle(write_folder(tmp_path / "truth", TRUTH)) as truth,
        open_bundle(write_folder(tmp_path / "patch", {sent: b"new"})) as patch,
    ):
        write_patched(truth, patch, folder=folder, target=tmp_path / "patched.zip")
    with zipfile.ZipFile(tmp_path / "patched.zip") as patched:
        assert {name: patched.read(name) for name in patched.namelist()} == TRUTH | {place: b"new"}
