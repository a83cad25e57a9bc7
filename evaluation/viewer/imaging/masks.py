"""A gold region. It is kept as NIfTI, so that an organizer can draw one in any segmentation tool."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass

import nibabel
import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import open_volume
from evaluation.viewer.imaging.study import Image

_FLIP = np.diag([-1.0, -1, 1, 1])  # Between DICOM's LPS and NIfTI's RAS.


@dataclass(frozen=True)
class Mask:
    voxels: NDArray[np.bool_]  # By slice, row and column.
    affine: NDArray[np.float64]  # From column, row and slice to LPS millimetres.

    @classmethod
    def over(cls, images: Sequence[Image], voxels: NDArray[np.bool_]) -> "Mask":
        """`voxels` has a plane for each of these evenly spaced images."""
        origin, affine = images[0].to_patient(0.5, 0.5), np.eye(4)
        steps = images[0].to_patient(1.5, 0.5), images[0].to_patient(0.5, 1.5), images[1].to_patient(0.5, 0.5)
        affine[:3] = np.column_stack([*(step - origin for step in steps), origin])
        return cls(voxels, affine)

    @classmethod
    def read(cls, files: Bundle, name: str) -> "Mask":
        with open_volume(files, name) as volume:
            header = volume.header
            if header.affine is None:
                raise IntakeError(
                    "no-affine", f"{name} does not say where it lies. Save it with its affine.", name
                )
            rows = [each.view(header.dtype) != 0 for each in volume.rows(np.empty(1 << 20, np.uint8))]
        return cls(np.concatenate(rows).reshape(header.shape[::-1]), _FLIP @ header.affine)

    def as_file(self) -> bytes:
        image = nibabel.Nifti1Image(self.voxels.T.astype(np.uint8), _FLIP @ self.affine)
        return gzip.compress(image.to_bytes(), 1, mtime=0)

    @property
    def centre(self) -> NDArray[np.float64]:
        return np.asarray(self.affine[:3] @ [*np.argwhere(self.voxels).mean(axis=0)[::-1], 1])

    def could_measure(self, millimetres: float) -> bool:
        """Loosely, so that a short axis passes and centimetres do not."""
        counts = (
            np.ptp(np.flatnonzero(self.voxels.any(axis=others))) + 1 for others in ((0, 1), (0, 2), (1, 2))
        )
        sides = np.linalg.norm(self.affine[:3, :3], axis=0) * list(counts)
        return bool(sides.min() / 4 <= millimetres <= 1.5 * np.linalg.norm(sides))

    def has_hu(self, hu: float, image: Image) -> bool:
        """Loosely. One that was saved mirrored lies on other tissue."""
        values = image.values()[self.on(image)]
        return bool(values.size and abs(np.median(values) - hu) <= 15)

    def at(self, positions: ArrayLike) -> NDArray[np.bool_]:
        """Whether each LPS position, given along the last axis, is in the region."""
        back = np.linalg.inv(self.affine)
        places = np.floor(np.asarray(positions) @ back[:3, :3].T + back[:3, 3] + 0.5)[..., ::-1]
        within = ((places >= 0) & (places < self.voxels.shape)).all(axis=-1)
        indexes = np.where(within[..., None], places, 0).astype(np.intp)
        return np.asarray(within & self.voxels[tuple(np.moveaxis(indexes, -1, 0))])

    def on(self, image: Image) -> NDArray[np.bool_]:
        y, x = np.indices(image.size)
        return self.at(image.to_patient(x + 0.5, y + 0.5))
