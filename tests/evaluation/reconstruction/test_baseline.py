"""The starter kit's baseline saves what a model predicts, and the kind loads without heavy libraries."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

from evaluation.reconstruction import baseline
from tests.evaluation.reconstruction.support import TRUE, hdf5, volume
from tests.support.label_maps import picture

IMAGE = TRUE[:, :9]
COLOUR = IMAGE[:3].astype(np.uint8)
AFFINE = np.array([[0, -2, 0, 5], [1, 0, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1.0]])


@pytest.mark.parametrize(
    ("name", "content", "slices"),
    [
        ("a.nii.gz", volume(IMAGE - 20.5, AFFINE), IMAGE - 20.5),
        ("a.nii.gz", volume(IMAGE[0]), IMAGE[:1]),
        ("a.png", picture(COLOUR[0]), IMAGE[:1]),
        ("a.png", picture(1000 * IMAGE[0].astype(np.uint16)), 1000 * IMAGE[:1]),
        ("a.png", picture(COLOUR.transpose(1, 2, 0)), COLOUR),
        ("a.h5", hdf5(reconstruction_rss=IMAGE - 20.5), IMAGE - 20.5),
        ("a.h5", hdf5(reconstruction_rss=IMAGE[0]), IMAGE[:1]),
    ],
    ids=["volume", "flat volume", "8 bits", "16 bits", "colour", "hdf5", "flat hdf5"],
)
def test_a_perfect_model_in_the_baseline_has_no_error(
    score, rubric_of, tmp_path, monkeypatch, name, content, slices
):
    (tmp_path / "manifest.json").write_text(rubric_of({name: content}).brief().model_dump_json())
    monkeypatch.setattr(baseline, "__file__", str(tmp_path / "baseline.py"))
    monkeypatch.setattr(baseline, "predict", lambda case, shape: [each.ravel().tolist() for each in slices])
    baseline.main(str(tmp_path / "run"))
    result = score(tmp_path / "run", {name: content})
    assert (result.problems, result.metrics["mae"]) == ([], 0)


def test_h5py_reads_the_baselines_file(tmp_path):
    baseline.write_hdf5(tmp_path / "a.h5", {"shape": [12, 9, 8]}, [each.ravel() for each in IMAGE])
    with h5py.File(tmp_path / "a.h5") as file:
        assert list(file) == ["reconstruction"]
        np.testing.assert_array_equal(file["reconstruction"][()], IMAGE.astype(np.float32), strict=True)


def test_the_web_process_loads_the_kind_without_image_libraries():
    script = (
        "import sys; from evaluation.pipeline import kinds; kinds.read_settings('reconstruction', {});"
        "print(sorted({'scipy', 'nibabel', 'h5py', 'skimage'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
