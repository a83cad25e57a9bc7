"""Compile the segmentation kernels now, so that the first submission does not wait for them.

`make install` and the Dockerfile run this as `python -m challenge.cli.precompile`. It scores tiny cases with
`medalist score`, so Python's bytecode for that command is written too. Workers share both caches. Whatever is
left out here, such as the kernels for labels above 255, is compiled when it is first used.
"""

import io
import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image

from challenge.cli import app

# Each width of integers and floats has kernels of its own.
_TYPES = ("uint8", "int16", "int32", "int64", "float32", "float64")
_METRICS = ("dice", "nsd", "hd95", "lesion_dice", "lesion_hd95", "lesion_f1")
_IGNORED = 2


def _write_cases(truth: Path, submission: Path) -> None:
    """Write a case in each data type, one with a flipped prediction, and one that must be resampled."""
    labels = np.zeros((24, 24, 24), np.uint8)
    labels[2:8, 2:8, 2:8] = labels[14:21, 14:21, 14:21] = 1
    predicted = np.roll(labels, 1, axis=0)
    labels[0, 0, 0] = _IGNORED
    flipped, finer = np.diag([-1.0, 1, 1, 1]), np.diag([0.9, 0.9, 0.9, 1])
    flipped[0, 3] = len(labels) - 1
    cases = {name: (name, np.eye(4)) for name in _TYPES}
    cases |= {"flipped": ("uint8", flipped), "finer": ("uint8", finer)}
    for folder in (truth, submission):
        folder.mkdir()
    for name, (dtype, affine) in cases.items():
        Nifti1Image(labels, np.eye(4), dtype=dtype).to_filename(truth / f"{name}.nii.gz")
        Nifti1Image(predicted, affine, dtype=dtype).to_filename(submission / f"{name}.nii.gz")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth, submission = Path(folder, "truth"), Path(folder, "submission")
        _write_cases(truth, submission)
        settings = {"metrics": _METRICS, "ignore_label": _IGNORED, "other_grid": "resample"}
        arguments = ["score", "segmentation", str(submission), "--truth", str(truth), "--threads=1"]
        arguments += [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
        with redirect_stdout(io.StringIO()) as output:
            failed = app(arguments, prog_name="medalist", standalone_mode=False)
    if failed:
        sys.exit(f"The kernels could not be compiled.\n{output.getvalue()}")


if __name__ == "__main__":
    main()
