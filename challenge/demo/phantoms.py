"""Generate artificial CT and MRI scans (phantoms) of an abdomen with 15 organs, and simulated segmentations
of them.
"""

from dataclasses import dataclass

import numpy as np
from nibabel.nifti1 import Nifti1Image
from numpy.typing import NDArray
from zlib_ng import gzip_ng

from challenge.demo.parts import zipped

# By AMOS label: centre and radii in mm (x to the patient's right, y forward, z up), then the CT number
# and the MRI signal. They are painted in this order, so small organs lie over large ones.
_ORGANS = {
    6: ((58, 8, 88), (78, 68, 58), 105, 420),
    7: ((-48, 38, 84), (44, 32, 42), 25, 250),
    1: ((-98, -36, 88), (28, 40, 44), 115, 520),
    2: ((66, -46, 4), (25, 27, 50), 165, 610),
    3: ((-64, -48, 16), (25, 27, 50), 165, 610),
    14: ((0, 30, -122), (36, 32, 26), 10, 900),
    13: ((30, 14, 6), (15, 14, 36), 45, 330),
    10: ((-22, 8, 38), (52, 13, 14), 90, 470),
    4: ((54, 52, 42), (14, 20, 20), 12, 860),
    9: ((20, -18, 24), (11, 10, 118), 130, 150),
    8: ((-12, -24, 38), (11, 11, 132), 210, 110),
    15: ((0, 2, -150), (21, 17, 16), 50, 380),
    5: ((-6, -2, 146), (9, 8, 30), 40, 300),
    11: ((38, -38, 62), (6, 13, 15), 70, 400),
    12: ((-36, -36, 66), (7, 13, 15), 70, 400),
}
_PELVIC = (14, 15)  # As in AMOS, the MRI scans do not reach these two organs.
_FIELD_MM = np.array([300, 220, 360])


@dataclass(frozen=True)
class Skill:
    """How far a simulated method misplaces organs, in mm, and the probability that it
    misses a small organ.
    """

    ct_mm: float
    mri_mm: float
    oversights: float = 0


@dataclass(frozen=True)
class Phantom:
    """One generated scan with its organ labels.

    As in the AMOS data set, scans numbered up to 500 are CT, and the rest are MRI.
    """

    number: int

    @property
    def is_ct(self) -> bool:
        return self.number <= 500

    @property
    def spacing(self) -> NDArray[np.float64]:
        return np.array([1.5, 1.5, 5.0] if self.is_ct else [1.875, 1.875, 3.0])

    def labels(self, skill: Skill | None = None, seed: int = 0) -> NDArray[np.uint8]:
        """Return this artificial scan's true organ label map or, if `skill` is given, an imperfect
        segmentation of that quality.
        """
        anatomy = np.random.default_rng(self.number)
        method = np.random.default_rng([seed, self.number])
        error = 0.0
        if skill is not None:
            error = skill.ct_mm if self.is_ct else skill.mri_mm
        axes = self._axes()
        voxels = np.zeros([len(axis) for axis in axes], np.uint8)
        for label, (usual_centre, usual_radii, _, _) in _ORGANS.items():
            centre = usual_centre + anatomy.normal(0, 3, 3) + method.normal(0, error, 3)
            radii = usual_radii * anatomy.uniform(0.88, 1.1, 3) + method.normal(0, error / 2, 3)
            phases = anatomy.uniform(0, 2 * np.pi, 3) + method.normal(0, error / 8, 3)
            overlooked = skill is not None and min(usual_radii) < 15 and method.random() < skill.oversights
            if not overlooked and (self.is_ct or label not in _PELVIC):
                _paint(voxels, axes, label, centre, np.maximum(radii, 3), phases)
        return voxels

    def scan(self) -> NDArray[np.int16]:
        """Return this artificial scan's voxel intensities, with a little noise."""
        x, y, _ = np.ix_(*self._axes())
        outside, fat = (-1000, -70) if self.is_ct else (0, 200)
        values = np.array([fat, *(_ORGANS[label][2 if self.is_ct else 3] for label in sorted(_ORGANS))])
        image = values[self.labels()]
        image += 4 * np.random.default_rng(self.number).integers(-3, 4, image.shape)
        return np.where((x / 147) ** 4 + (y / 104) ** 4 < 1, image, outside).astype(np.int16)

    def file(self, voxels: NDArray[np.generic], folder: str) -> tuple[str, bytes]:
        """Encode a volume as a gzipped NIfTI file, and return the file's path in `folder` and its bytes."""
        affine = np.diag([*self.spacing, 1])
        affine[:3, 3] = -_FIELD_MM / 2
        data = gzip_ng.compress(Nifti1Image(voxels, affine).to_bytes(), 2, mtime=0)
        return f"{folder}/amos_{self.number:04}.nii.gz", data

    def _axes(self) -> list[NDArray[np.float64]]:
        return [
            np.arange(-side / 2, side / 2, step) for side, step in zip(_FIELD_MM, self.spacing, strict=True)
        ]


PHANTOMS = [Phantom(number) for number in (*range(1, 9), *range(501, 505))]


def ground_truth_zip() -> bytes:
    """Return a zip of all the demo's artificial scans and their label maps."""
    files = []
    for phantom in PHANTOMS:
        files.append(phantom.file(phantom.labels(), "labels"))
        files.append(phantom.file(phantom.scan(), "images"))
    return zipped(dict(files))


def submission_zip(skill: Skill, seed: int) -> bytes:
    """Return a zip of a simulated method's segmentations of all the demo's artificial scans."""
    return zipped(dict(phantom.file(phantom.labels(skill, seed), "predictions") for phantom in PHANTOMS))


def _paint(
    voxels: NDArray[np.uint8],
    axes: list[NDArray[np.float64]],
    label: int,
    centre: NDArray[np.float64],
    radii: NDArray[np.float64],
    phases: NDArray[np.float64],
) -> None:
    """Paint one organ into a label map, as an ellipsoid that is deformed by sine waves."""
    near = [
        np.flatnonzero(np.abs(axis - c) < 1.3 * r) for axis, c, r in zip(axes, centre, radii, strict=True)
    ]
    x, y, z = np.ix_(*((axis[i] - c) / r for axis, i, c, r in zip(axes, near, centre, radii, strict=True)))
    bent = (
        (x + 0.14 * np.sin(2.5 * z + phases[0])) ** 2
        + (y + 0.14 * np.sin(2.5 * x + phases[1])) ** 2
        + (z + 0.10 * np.sin(2.5 * y + phases[2])) ** 2
    )
    box = np.ix_(*near)
    voxels[box] = np.where(bent < 1, label, voxels[box])
