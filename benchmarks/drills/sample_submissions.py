"""Build distinct submissions for the drills, and compute their expected scores with `medalist score`."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from typer.testing import CliRunner

from challenge.cli import app
from tests.support.files import gz, nifti, write, zipped


class Numbers:
    """Submissions for the tests' task kind `gap`, whose scoring takes as long as each submission asks."""

    kind, name = "gap", "run.txt"

    def __init__(self, folder: Path) -> None:
        self.folder, self.truth = folder, self._write_ground_truth(folder)

    def _write_ground_truth(self, folder: Path) -> Path:
        return write(folder / "references.csv", b"id,value\na,10\n")

    def build(self, number: int, order: str = "sleep 0.3") -> bytes:
        return f"{number}\n{order}".encode()

    def scored(self, submission: bytes) -> object:
        """Score a submission with `medalist score`, and return its Result as JSON data."""
        path = write(self.folder / self.name, submission)
        done = CliRunner().invoke(app, ["score", self.kind, str(path), "--truth", str(self.truth), "--json"])
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)


class Volumes(Numbers):
    """Segmentations of four cases of 96×96×48 voxels, in which each of three organs is a
    little out of place.
    """

    kind, name = "segmentation", "run.zip"

    def _write_ground_truth(self, folder: Path) -> Path:
        return write(folder / "truth.zip", self._cases(np.zeros((4, 3, 3))))

    def build(self, number: int, order: str = "") -> bytes:
        return self._cases(np.random.default_rng(number).normal(0, 2, (4, 3, 3)))

    def _cases(self, errors: NDArray[np.float64]) -> bytes:
        x, y, z = np.ogrid[:96, :96, :48]
        files = {}
        for case, shifts in enumerate(errors):
            voxels = np.zeros((96, 96, 48), np.uint8)
            for label, (dx, dy, dz) in enumerate(shifts, 1):
                distances = (x - 24 * label - dx) ** 2 + (y - 48 - dy) ** 2 + (z - 24 - dz) ** 2
                voxels[distances < (8 + case) ** 2] = label
            files[f"case_{case}.nii.gz"] = gz(nifti(voxels))
        return zipped(files)
