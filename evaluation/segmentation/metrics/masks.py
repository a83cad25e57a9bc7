"""Turn one region of two label maps into a pair of bit masks, on which every metric is computed.

A mask is an array of (z, y, word) with 64 voxels along x in each word. It covers only the bounding box of the
two regions, with an empty row and plane on every side, and an empty last bit in each row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evaluation.common.grids import Grid
from evaluation.segmentation.volumes import blocks
from evaluation.segmentation.volumes.bits import count_bits, equal_bits
from evaluation.segmentation.volumes.blocks import COUNT, FIRST_BLOCK, LAST_BLOCK, Table, Words, unpack
from evaluation.segmentation.volumes.compiling import kernel
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace

_NO_VOXEL = 1 << 30  # A coordinate beyond every volume.


class VoxelCounts(NamedTuple):
    """The number of voxels in the ground truth's mask, in the prediction's, and in both."""

    truth: int
    prediction: int
    shared: int

    @property
    def dice(self) -> float:
        """Return the Dice coefficient. At least one mask must have a voxel."""
        return 2 * self.shared / (self.truth + self.prediction)

    @property
    def iou(self) -> float:
        """Return the intersection over union. At least one mask must have a voxel."""
        return self.shared / (self.truth + self.prediction - self.shared)


@dataclass(frozen=True, eq=False)
class MaskPair:
    """The ground truth's and the prediction's bit mask of one region, in the same box."""

    truth: Words
    prediction: Words
    grid: Grid
    counts: VoxelCounts

    @classmethod
    def of(cls, truth: Words, prediction: Words, grid: Grid) -> Self:
        return cls(truth, prediction, grid, VoxelCounts(*_count(truth, prediction)))

    def cropped_to_truth(self) -> Self:
        """Return both masks cut to the ground truth's slices on the third axis, less the last such slice.

        A ground truth of a single slice keeps that slice, and an empty one leaves the masks as they are.
        """
        filled = np.flatnonzero(self.truth.any(axis=(1, 2)))
        if len(filled) == 0:
            return self
        first, end = filled[0], max(filled[-1], filled[0] + 1)
        margin = (1, 1), (0, 0), (0, 0)
        truth, prediction = (np.pad(mask[first:end], margin) for mask in (self.truth, self.prediction))
        return self.of(truth, prediction, self.grid)


def draw_region(
    truth: LabelMap,
    prediction: LabelMap | None,
    labels: Sequence[int],
    ignore_label: int | None,
    grid: Grid,
    workspace: Workspace,
) -> MaskPair:
    """Draw the voxels that have any of `labels` in each of two label maps. A missing prediction is empty.

    Voxels that have `ignore_label` in the ground truth are left out of both masks. The masks are valid until
    this thread draws the next region.
    """
    wanted = np.array(labels, np.int64)
    origin, shape = _bounding_box(truth.survey, (prediction or truth).survey, wanted)
    truth_mask, prediction_mask = workspace.array("masks", (2, *shape), np.uint64)
    _draw(truth.voxels, truth.places, truth.survey, wanted, origin, truth_mask)
    if prediction is None:
        prediction_mask.fill(0)
    else:
        _draw(prediction.voxels, prediction.places, prediction.survey, wanted, origin, prediction_mask)
    if ignore_label is not None and truth.size(ignore_label):
        _erase(truth.voxels, truth.places, truth.survey, ignore_label, origin, prediction_mask)
    return MaskPair.of(truth_mask, prediction_mask, grid)


def as_array(mask: Words, grid: Grid) -> NDArray[np.bool_]:
    """Unpack a bit mask into a boolean array of its box, indexed by x, y and (in 3D) z."""
    voxels = np.unpackbits(mask.astype("<u8", copy=False).view(np.uint8), axis=2, bitorder="little")
    return (voxels[1] if grid.is_2d else voxels).view(np.bool_).T


@kernel
def _bounding_box(one: Table, other: Table, labels: Table) -> tuple[Table, tuple[int, int, int]]:
    """Find the box around some labels in two label maps' surveys.

    Return its first (word, y, z) in the volume, and the shape of a mask that covers it.
    """
    first, last = np.full(3, _NO_VOXEL), np.zeros(3, np.int64)
    for survey in (one, other):
        for label in labels:
            if survey[label, COUNT]:
                for axis in range(3):
                    first[axis] = min(first[axis], survey[label, blocks.MIN_WORD + axis])
                    last[axis] = max(last[axis], survey[label, blocks.MAX_WORD + axis])
    if first[0] == _NO_VOXEL:
        first[:] = 0
    shape = last[2] - first[2] + 3, last[1] - first[1] + 3, last[0] - first[0] + 1
    first[1] -= 1
    first[2] -= 1
    return first, shape


@kernel
def _draw(
    voxels: blocks.Voxels, places: blocks.Places, survey: Table, labels: Table, origin: Table, mask: Words
) -> None:
    """Fill `mask` with a 1 for each voxel that has one of `labels`. `origin` is its (word, y, z) offset."""
    mask.fill(0)
    word0, y0, z0 = origin[0], origin[1], origin[2]
    for label in labels:
        if survey[label, COUNT] == 0:
            continue
        # In a transposed label map, blocks from any slice can lie between a label's first and last.
        first_z, last_z = survey[label, blocks.MIN_Z], survey[label, blocks.MAX_Z]
        first_y, last_y = survey[label, blocks.MIN_Y], survey[label, blocks.MAX_Y]
        first_word, last_word = survey[label, blocks.MIN_WORD], survey[label, blocks.MAX_WORD]
        for block in range(survey[label, FIRST_BLOCK], survey[label, LAST_BLOCK] + 1):
            word, y, z = unpack(places[np.uint64(block)])
            in_rows = (first_z <= z) & (z <= last_z) & (first_y <= y) & (y <= last_y)
            if in_rows & (first_word <= word) & (word <= last_word):
                plane, row, column = np.uint64(z - z0), np.uint64(y - y0), np.uint64(word - word0)
                mask[plane, row, column] |= equal_bits(voxels, block * 64, label)


@kernel
def _erase(
    voxels: blocks.Voxels, places: blocks.Places, survey: Table, label: int, origin: Table, mask: Words
) -> None:
    """Clear the bits of `mask` wherever a label map has `label`, which may reach beyond the mask's box."""
    planes, height, width = mask.shape
    for block in range(survey[label, FIRST_BLOCK], survey[label, LAST_BLOCK] + 1):
        word, y, z = unpack(places[block])
        plane, row, column = z - origin[2], y - origin[1], word - origin[0]
        if 0 <= plane < planes and 0 <= row < height and 0 <= column < width:
            mask[plane, row, column] &= ~equal_bits(voxels, block * 64, label)


@kernel
def _count(truth: Words, prediction: Words) -> tuple[int, int, int]:
    one, other = truth.reshape(-1), prediction.reshape(-1)
    in_one = in_other = in_both = 0
    for i in range(len(one)):
        in_one += count_bits(one[i])
        in_other += count_bits(other[i])
        in_both += count_bits(one[i] & other[i])
    return in_one, in_other, in_both
