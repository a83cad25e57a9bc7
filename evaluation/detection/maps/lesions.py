"""Read lesion masks and detection maps, divide them into blobs, and match the blobs by PI-CAI's rules."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from evaluation import wording
from evaluation.common.grids import Grid, align_prediction, describe_grid
from evaluation.contract import Details, Problem
from evaluation.contract.pooling import Floats, Indices
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.volume_files import open_volume_file
from evaluation.intake.imaging.volumes import Volume

MAX_VOXELS = 2**27  # A volume is held in memory.
MAX_BLOBS = 1_000
_MAX_LABELS = 100  # A mask may have more only if each lesion has its own.
# picai_eval adds this to both sides of the IoU. It decides between candidates whose IoUs are equal.
_EPSILON = 1e-8

Voxels = NDArray[np.float32]  # By z, y and x.


@dataclass(frozen=True)
class Blobs:
    """The 26-connected components of a volume's non-zero voxels."""

    voxels: Indices  # Their places in the flattened volume, in rising order.
    blob_of_voxel: NDArray[np.int32]  # Numbered from 0.
    maxima: Floats  # The highest value in each blob.


@dataclass(frozen=True)
class CaseMatches:
    """The scores of one case's candidates, by what became of them, and its lesions that were missed."""

    found: Floats
    false: Floats
    repeats: int  # Candidates that overlap a lesion enough, but lost it to another. They count for nothing.
    missed: int
    highest: float  # The map's maximum.


def read_mask(truth: Bundle, name: str, case: str) -> tuple[Blobs, Details, list[Problem]]:
    """Read a case's lesions, its grid and any warnings about the grid. Every label but 0 is a lesion."""
    with open_volume_file(truth, name) as volume:
        if math.prod(volume.header.shape) > MAX_VOXELS:
            size = wording.shape(volume.header.shape)
            message = (
                f"{name} is {size}, over the limit of {MAX_VOXELS:,} voxels for detection. Crop the case."
            )
            raise IntakeError("too-large", message, name)
        grid, warnings = describe_grid(volume.header, name, case)
        lesions, values = _blobs(_voxels(volume), name)
    if (values != values.round()).any():
        message = f"{name} has fractions, but a lesion mask holds whole numbers. Save the mask in its place."
        raise IntakeError("not-labels", message, name)
    if (distinct := len(np.unique(values))) > max(_MAX_LABELS, len(lesions.maxima)):
        message = (
            f"{name} has {distinct:,} different values, so it looks like a scan and not a lesion mask. "
            "Remove the scans from the ground truth, or name the masks like CASE_label.nii.gz."
        )
        raise IntakeError("not-labels", message, name)
    return lesions, grid, warnings


def read_map(submission: Bundle, name: str, case: str, grid: Grid) -> tuple[Blobs, list[Problem]]:
    """Read a detection map's candidates on its case's grid, with any warnings, or raise IntakeError."""
    with open_volume_file(submission, name) as volume:
        reordering, warnings = align_prediction(volume.header, grid, name, case)
        by_xyz = _voxels(volume).T.transpose(reordering.axes)
    aligned = np.flip(by_xyz, tuple(axis for axis, flip in enumerate(reordering.flips) if flip)).T
    candidates, values = _blobs(aligned, name)
    if (distinct := len(np.unique(values))) > len(candidates.maxima):
        message = (
            f"{name} has {distinct:,} different scores in {wording.count(len(candidates.maxima), 'blob')}, "
            "so it looks like a softmax volume. Give all voxels of a lesion candidate one score, and set the "
            "other voxels to 0."
        )
        raise IntakeError("not-detection-map", message, name)
    return candidates, warnings


def match(candidates: Blobs, lesions: Blobs, min_iou: float) -> CaseMatches:
    """Match candidates one to one with lesions, for the highest sum of 1 + IoU over the matches."""
    shared = np.zeros((len(lesions.maxima), len(candidates.maxima)))
    if shared.size:
        places = np.searchsorted(candidates.voxels, lesions.voxels).clip(max=len(candidates.voxels) - 1)
        in_both = candidates.voxels[places] == lesions.voxels
        np.add.at(shared, (lesions.blob_of_voxel[in_both], candidates.blob_of_voxel[places[in_both]]), 1)
    union = np.bincount(lesions.blob_of_voxel)[:, None] + np.bincount(candidates.blob_of_voxel) - shared
    iou = (shared + _EPSILON) / (union + _EPSILON)
    enough = (iou >= min_iou) & (shared > 0)
    lesion, candidate = linear_sum_assignment(np.where(enough, iou + 1, 0), maximize=True)
    found = candidates.maxima[candidate[enough[lesion, candidate]]]
    overlaps = enough.any(axis=0)
    return CaseMatches(
        found=found,
        false=candidates.maxima[~overlaps],
        repeats=int(overlaps.sum()) - len(found),
        missed=len(lesions.maxima) - len(found),
        highest=float(candidates.maxima.max(initial=0)),
    )


def _voxels(volume: Volume) -> Voxels:
    """Read a volume in single precision, as picai_eval does. Raise IntakeError for NaN or negative values."""
    header, name = volume.header, volume.name
    voxels = np.empty(math.prod(header.shape), np.float32)
    start = 0
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in volume.rows(np.empty(1 << 20, np.uint8)):
            values = rows.reshape(-1).view(header.dtype)
            is_scaled = (header.slope, header.intercept) != (1, 0)
            voxels[start : start + len(values)] = (
                values * header.slope + header.intercept if is_scaled else values
            )
            start += len(values)
    lowest, highest = voxels.min(), voxels.max()
    if not np.isfinite([lowest, highest]).all():
        message = f"{name} has voxels that are NaN or infinite. Set the voxels outside all lesions to 0."
        raise IntakeError("not-a-number", message, name)
    if lowest < 0:
        message = (
            f"{name} has negative values, down to {lowest:g}. Use 0 for background, and more for lesions."
        )
        raise IntakeError("negative", message, name)
    return voxels.reshape(header.shape[::-1])


def _blobs(voxels: Voxels, name: str) -> tuple[Blobs, Voxels]:
    """Find a volume's blobs, and return them with the values of their voxels."""
    mask = np.ascontiguousarray(voxels != 0)
    # Lesions are small, so labelling only the slices, rows and columns around them saves most of the time.
    used = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    box = tuple(slice(each[0], each[-1] + 1) if len(each) else slice(1) for each in used)
    labels, count = ndimage.label(mask[box], np.ones((3, 3, 3)))
    if count > MAX_BLOBS:
        message = (
            f"{name} has {count:,} separate blobs, over the limit of {MAX_BLOBS:,} in a case. Remove the "
            "specks, and keep the likely lesions."
        )
        raise IntakeError("too-many-candidates", message, name)
    blob_of_voxel, values = labels[mask[box]] - 1, voxels[box][mask[box]]
    maxima = np.zeros(count, np.float32)
    np.maximum.at(maxima, blob_of_voxel, values)
    return Blobs(np.flatnonzero(mask), blob_of_voxel, maxima.astype(np.float64)), values
