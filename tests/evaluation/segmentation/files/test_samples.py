"""The sample submission and the starter kit's `baseline.py`, for ground truth in every format."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from evaluation.segmentation import baseline
from evaluation.segmentation.files.sample import write_sample
from evaluation.segmentation.files.settings import FileSettings
from tests.support.files import read_folder
from tests.support.label_maps import by_itk, by_pynrrd, itk_image, picture

AFFINE = from_matvec(euler2mat(0.3) * (0.8, 0.1, 2), (23, -37, 5))
SOLID = np.ones((12, 9, 6), np.uint8)
WHITE = SOLID[..., 0].T * 255
CASES = {
    f"{voxels.ndim}D {extension}": (
        by_itk(f"a.{extension}", itk_image(voxels, AFFINE)),
        extension,
        [1, 300],
        {},
    )
    for voxels in (SOLID, SOLID[..., 0])
    for extension in ("nii.gz", "mha", "nrrd")
} | {
    "no orientation": (by_pynrrd("a.nrrd", SOLID, {"spacings": [1, 2, 3]}), "nrrd", [1], {}),
    "binary PNG": ({"a.png": picture(WHITE)}, "png", [1], {}),
    "16-bit PNG": ({"a.png": picture(WHITE // 255)}, "png", [300, 1], {}),
    "JPEG": ({"a.jpg": picture(WHITE, format="JPEG")}, "png", [1], {"png_threshold": 128}),
}


def run_baseline(manifest, labels, settings, folder):
    script = folder / "baseline.py"
    script.write_bytes(Path(baseline.__file__).read_bytes())
    described = manifest.model_dump() | {"details": {"organs": [{"label": label} for label in labels]}}
    (folder / "manifest.json").write_text(
        json.dumps({"manifest": described, "settings": settings.model_dump()})
    )
    runpy.run_path(str(script))["main"](str(folder / "run"))


def run_sample(manifest, labels, settings, folder):
    (folder / "run").mkdir()
    write_sample(manifest, labels, settings, folder / "run")


@pytest.mark.parametrize("write", [run_sample, run_baseline])
@pytest.mark.parametrize("kind", CASES)
def test_it_is_valid_and_simpleitk_finds_it_on_the_ground_truths_grid(read, folder, tmp_path, kind, write):
    truth, extension, labels, values = CASES[kind]
    manifest = read(truth, truth, labels=labels, **values).manifest
    write(manifest, labels, FileSettings(**values), tmp_path)
    reading = read(read_folder(tmp_path / "run"), truth, labels=labels, **values)
    assert reading.problems == []
    assert set(np.unique(reading.sent["a"])) == {0, *(labels if write is run_sample else labels[:1])}
    written = SimpleITK.ReadImage(tmp_path / "run" / f"a.{extension}")
    assert np.array_equal(np.atleast_3d(SimpleITK.GetArrayFromImage(written).T) > 0, reading.sent["a"] > 0)
    assert written.IsSameImageGeometryAs(SimpleITK.ReadImage(folder(truth) / next(iter(truth))), 1e-4, 1e-4)
