"""Ground-truth regions in 3D.

They are stored as NIfTI, so organizers can draw them in any segmentation tool.
"""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass

import nibabel
import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.nifti import open_volume
from evaluation.viewer.imaging.study import Image

_FLIP = np.diag([-1.0, -1, 1, 1])  # Converts between DICOM's LPS and NIfTI's RAS coordinates.


@dataclass(frozen=True)
class Mask:
    """A binary 3D region, with the affine matrix that places it in the patient."""

    voxels: NDArray[np.bool_]  # Indexed by slice, row and column.
    affine: NDArray[np.float64]  # Maps (column, row, slice) to LPS millimetres.

    @classmethod
    def from_images(cls, images: Sequence[Image], voxels: NDArray[np.bool_]) -> "Mask":
        """Build a mask on the grid of evenly spaced images. `voxels` has one plane for each image."""
        origin = images[0].to_patient(0.5, 0.5)
        affine = np.eye(4)
        steps = images[0].to_patient(1.5, 0.5), images[0].to_patient(0.5, 1.5), images[1].to_patient(0.5, 0.5)
        affine[:3] = np.column_stack([*(step - origin for step in steps), origin])
        return cls(voxels, affine)

    @classmethod
    def read(cls, files: Bundle, name: str) -> "Mask":
        with open_volume(files, name) as volume:
            header = volume.header
            if header.is_2d:
                raise IntakeError("not-3d", f"{name} is 2D, but a mask is 3D. Save it with three axes.", name)
            if header.affine is None:
                raise IntakeError(
                    "no-affine",
                    f"{name} has no affine matrix, so the mask cannot be placed in the study. Save it with "
                    "one.",
                    name,
                )
            rows = [each.view(header.dtype) != 0 for each in volume.rows(np.empty(1 << 20, np.uint8))]
        return cls(np.concatenate(rows).reshape(header.shape[::-1]), _FLIP @ header.affine)

    def as_file(self) -> bytes:
        """Return the mask as the bytes of a `.nii.gz` file."""
        image = nibabel.Nifti1Image(self.voxels.T.astype(np.uint8), _FLIP @ self.affine)
        return gzip.compress(image.to_bytes(), 1, mtime=0)

    @property
    def centre(self) -> NDArray[np.float64]:
        """Return the mask's centre of mass in LPS millimetres."""
        return np.asarray(self.affine[:3] @ [*np.argwhere(self.voxels).mean(axis=0)[::-1], 1])

    def is_plausible_size(self, millimetres: float) -> bool:
        """Return whether a length in millimetres could be a diameter of the masked region.

        The check is loose: a short axis passes, but a value given in centimetres by mistake fails.
        """
        counts = (
            np.ptp(np.flatnonzero(self.voxels.any(axis=others))) + 1 for others in ((0, 1), (0, 2), (1, 2))
        )
        sides = np.linalg.norm(self.affine[:3, :3], axis=0) * list(counts)
        return bool(sides.min() / 4 <= millimetres <= 1.5 * np.linalg.norm(sides))

    def matches_hu(self, hu: float, image: Image) -> bool:
        """Return whether a CT image's median value inside this mask is within 15 HU of `hu`.

        This catches a mask that was saved mirrored, and so covers other tissue.
        """
        values = image.values()[self.on(image)]
        return bool(values.size and abs(np.median(values) - hu) <= 15)

    def at(self, positions: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each position (LPS millimetres, along the last axis) is inside the mask."""
        inverse = np.linalg.inv(self.affine)
        places = np.floor(np.asarray(positions) @ inverse[:3, :3].T + inverse[:3, 3] + 0.5)[..., ::-1]
        within = ((places >= 0) & (places < self.voxels.shape)).all(axis=-1)
        indexes = np.where(within[..., None], places, 0).astype(np.intp)
        return np.asarray(within & self.voxels[tuple(np.moveaxis(indexes, -1, 0))])

    def on(self, image: Image) -> NDArray[np.bool_]:
        """Sample the mask at every pixel of an image, and return a boolean array of the image's size."""
        y, x = np.indices(image.size)
        return self.at(image.to_patient(x + 0.5, y + 0.5))
