"""Read an image, a volume or a mask into memory, lined up with its case's ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.common.grids import Grid, Reordering, align_prediction, check_picture_size
from evaluation.contract import Case, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.volume_files import open_volume_file
from evaluation.intake.imaging.volumes import Volume
from evaluation.intake.limits import GB
from evaluation.reconstruction.filenames import Family, family_of, family_of_case, prediction_name
from evaluation.reconstruction.settings import MAX_VALUE, ReconstructionSettings

if TYPE_CHECKING:
    from evaluation.intake.imaging.hdf5 import Hdf5Array, Hdf5File

Box: TypeAlias = tuple[slice, slice, slice]
PREDICTION_DATASET = "reconstruction"
# A zipped HDF5 file is unpacked to disk. The ground truth's may also hold the k-space.
MAX_ZIPPED_TRUTH_BYTES, MAX_ZIPPED_PREDICTION_BYTES = 8 * GB, 2 * GB
_BUFFER_BYTES = 1 << 20
_MAX_OVERSIZE = 4  # How many times wider than its case a slice may be before it is cropped.


@dataclass(frozen=True)
class Voxels:
    """An image's values as its file stores them, by slice, row and column, and their scaling.

    The slices of a colour picture are its channels.
    """

    stored: NDArray[np.generic]
    slope: float = 1.0
    intercept: float = 0.0

    def values(self, box: Box) -> NDArray[np.float64]:
        """Return a scaled copy of one part. A whole volume in 64 bits would take too much memory."""
        values = self.stored[box].astype(np.float64, order="C")
        if (self.slope, self.intercept) != (1, 0):
            values *= self.slope
            values += self.intercept
        return values


def first_array(file: "Hdf5File", keys: Sequence[str], fix: str) -> "Hdf5Array":
    """Open the first of these arrays that an HDF5 file has, or raise IntakeError with the given fix."""
    for key in keys:
        if file.has(key):
            return file.array(key)
    message = (
        f"{file.name} has no array named {' or '.join(keys)}. It holds "
        f"{wording.listing(file.some_keys()) or 'nothing'}. {fix}"
    )
    raise IntakeError("no-dataset", message, file.name)


def true_array(file: "Hdf5File", settings: ReconstructionSettings) -> "Hdf5Array":
    """Open the array of an HDF5 file that holds the ground truth."""
    # fastMRI's single-coil files have both arrays, and are scored against the first.
    keys = [settings.hdf5_dataset] if settings.hdf5_dataset else ["reconstruction_esc", "reconstruction_rss"]
    return first_array(file, keys, "Upload the fully sampled files, or name the array in hdf5_dataset.")


class CaseReader:
    """Reads the files of one case. Each method raises IntakeError for a file that cannot be used."""

    def __init__(self, case: Case, settings: ReconstructionSettings) -> None:
        self._case, self._settings, self._grid = case, settings, Grid.of(case)
        self._family = family_of_case(case)
        self.warnings: list[Problem] = []

    def true_image(self, truth: Bundle, name: str) -> Voxels:
        if self._family != Family.HDF5:
            return self._read(truth, name)
        from evaluation.intake.imaging.hdf5 import open_hdf5

        with open_hdf5(truth, name, max_copy_bytes=MAX_ZIPPED_TRUTH_BYTES) as file:
            return self._read_array(true_array(file, self._settings))

    def mask(self, truth: Bundle, name: str) -> NDArray[np.bool_]:
        """Read a mask, whose inside is every value above 0."""
        mask = self._read(truth, name, dataset="mask")
        inside = np.empty(mask.stored.shape, bool)
        for index in range(len(inside)):
            inside[index] = mask.values(np.s_[index : index + 1, :, :])[0] > 0
        return np.logical_or.reduce(inside, keepdims=True) if self._family == Family.PNG else inside

    def prediction(self, submission: Bundle, name: str) -> Voxels:
        voxels = self._read(submission, name)
        if self._family != Family.PNG:
            return voxels
        if (bits := 8 * voxels.stored.itemsize) != self._case.details["bits"]:
            message = (
                f"{name} has {bits} bits per value, but this case has {self._case.details['bits']}, so their "
                f"scales differ. Save it as uint{self._case.details['bits']}, on the ground truth's scale."
            )
            raise IntakeError("bit-depth", message, name)
        if len(voxels.stored) > 1 and not self._case.details["colour"]:
            message = (
                f"{name} is in colour, but this case is grey. Save it as a grey PNG, without a colour map."
            )
            raise IntakeError("pixels", message, name)
        return voxels

    def _read(self, bundle: Bundle, name: str, dataset: str = PREDICTION_DATASET) -> Voxels:
        if family_of(name) != self._family:
            message = (
                f"{name} is not in this case's format, so its axes and its scale are unclear. Save it as "
                f"{self._family.formats}, such as {prediction_name(self._case)}."
            )
            raise IntakeError("wrong-format", message, name)
        if self._family == Family.HDF5:
            from evaluation.intake.imaging.hdf5 import open_hdf5

            with open_hdf5(bundle, name, max_copy_bytes=MAX_ZIPPED_PREDICTION_BYTES) as file:
                return self._read_array(first_array(file, [dataset], "Save the image under that name."))
        if self._family == Family.PNG:
            picture = FlatImage(bundle, name)
            check_picture_size(picture.header, self._grid, name, holds_labels=False)
            return Voxels(self._cropped(picture.channels()))
        with open_volume_file(bundle, name) as volume:
            header = volume.header
            reordering, warnings = align_prediction(
                header, self._grid, name, self._case.id, holds_labels=False
            )
            self.warnings += warnings
            stored = self._cropped(_reordered(_load(volume), reordering))
        return _checked(Voxels(stored, header.slope, header.intercept), name)

    def _read_array(self, array: "Hdf5Array") -> Voxels:
        width, height, slices = array.header.shape
        case_width, case_height, case_slices = self._grid.shape
        if self._settings.crop == "square":
            longest = max(_MAX_OVERSIZE * case_width, case_height)
            fits = slices == case_slices and case_width <= min(width, height) <= max(width, height) <= longest
            wanted = f"{wording.count(case_slices, 'slice')} whose sides are from {case_width} to {longest}"
        else:
            fits, wanted = array.header.shape == self._grid.shape, wording.shape(self._grid.shape[::-1])
        if not fits:
            message = (
                f"{array.name} is {wording.shape((slices, height, width))} (slices × height × width), but "
                f"this case needs {wanted}. Save it in that shape."
            )
            raise IntakeError("wrong-shape", message, array.name)
        return _checked(Voxels(array.read(*self._scored_part(height, width))), array.name)

    def _cropped(self, stored: NDArray[np.generic]) -> NDArray[np.generic]:
        rows, columns = self._scored_part(stored.shape[1], stored.shape[2])
        return stored[:, rows, columns]

    def _scored_part(self, height: int, width: int) -> tuple[slice, slice]:
        """Return the rows and columns to score. Of an odd margin, the end gets more, as in fastMRI."""
        if self._settings.crop == "none":
            return slice(None), slice(None)
        side = self._grid.shape[0]
        top, left = (height - side) // 2, (width - side) // 2
        return slice(top, top + side), slice(left, left + side)


def _load(volume: Volume) -> NDArray[np.generic]:
    """Read a volume's voxels by z, y and x. Memory grows with the data, whatever the header declares."""
    data = bytearray()
    for rows in volume.rows(np.empty(_BUFFER_BYTES, np.uint8)):
        data += rows.data
    return np.frombuffer(data, volume.header.dtype).reshape(volume.header.shape[::-1])


def _reordered(stored: NDArray[np.generic], reordering: Reordering) -> NDArray[np.generic]:
    flipped_axes = tuple(axis for axis, flip in enumerate(reordering.flips) if flip)
    return np.flip(stored.T.transpose(reordering.axes), flipped_axes).T


def _checked(voxels: Voxels, name: str) -> Voxels:
    """Return an image, or raise IntakeError if it holds NaN or values that no metric can be computed from."""
    with np.errstate(invalid="ignore"):
        stored_ends = float(np.min(voxels.stored).item()), float(np.max(voxels.stored).item())
    if any(map(math.isnan, stored_ends)):
        message = f"{name} holds NaN. Replace it with a number, even where the image is not scored."
        raise IntakeError("not-finite", message, name)
    if any(abs(end * voxels.slope + voxels.intercept) > MAX_VALUE for end in stored_ends):
        message = f"{name} holds infinity, or values beyond ±{MAX_VALUE:g}. Clip them to the images' range."
        raise IntakeError("not-finite", message, name)
    return voxels
