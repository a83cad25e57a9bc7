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
from evaluation.segmentation.volumes.bits import count_bits, equal_bits, lowest_bit
from evaluation.segmentation.volumes.blocks import COUNT, FIRST_BLOCK, LAST_BLOCK, Table, Words, unpack
from evaluation.segmentation.volumes.compiling import brief_kernel, kernel
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace

_NO_VOXEL = 1 << 30  # A coordinate beyond every volume.
_ONE = np.uint64(1)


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
    has_prediction, other = prediction is not None, prediction or truth
    origin, shape = _bounding_box(truth.survey, other.survey, wanted)
    masks = workspace.array("masks", (2, *shape), np.uint64)
    counts = _draw_pair(truth, other, has_prediction, wanted, ignore_label or 0, origin, masks)
    return MaskPair(masks[0], masks[1], grid, VoxelCounts(*counts))


def as_array(mask: Words, grid: Grid) -> NDArray[np.bool_]:
    """Unpack a bit mask into a boolean array of its box, indexed by x, y and (in 3D) z."""
    voxels = np.unpackbits(mask.astype("<u8", copy=False).view(np.uint8), axis=2, bitorder="little")
    return (voxels[1] if grid.is_2d else voxels).view(np.bool_).T


@brief_kernel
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
def _draw_pair(
    truth: LabelMap,
    prediction: LabelMap,
    has_prediction: bool,
    labels: Table,
    ignore_label: int,
    origin: Table,
    masks: Words,
) -> tuple[int, int, int]:
    """Draw and count both masks of a region, in one call that needs no GIL. `ignore_label` is 0 for none."""
    masks.fill(0)
    _draw(truth, labels, origin, masks[0])
    if has_prediction:
        _draw(prediction, labels, origin, masks[1])
        if truth.survey[ignore_label, COUNT]:
            _erase(truth, ignore_label, origin, masks[1])
    return _count(masks[0], masks[1])


@kernel
def _draw(label_map: LabelMap, labels: Table, origin: Table, mask: Words) -> None:
    """Set the bit of each voxel that has one of `labels`. `origin` is the mask's (word, y, z) offset."""
    voxels, places, survey, block_index = label_map
    word0, y0, z0 = origin[0], origin[1], origin[2]
    for label in labels:
        for group in range(survey[label, FIRST_BLOCK] >> 6, (survey[label, LAST_BLOCK] >> 6) + 1):
            remaining = block_index[label % blocks.INDEX_ROWS, group]
            while remaining:
                block = group * 64 + lowest_bit(remaining)
                remaining &= remaining - _ONE
                bits = equal_bits(voxels, block * 64, label)
                # A block of another label in the same row of the index may lie outside the mask's box.
                if bits:
                    word, y, z = unpack(places[np.uint64(block)])
                    mask[np.uint64(z - z0), np.uint64(y - y0), np.uint64(word - word0)] |= bits


@kernel
def _erase(label_map: LabelMap, label: int, origin: Table, mask: Words) -> None:
    """Clear the bits of `mask` wherever a label map has `label`, which may reach beyond the mask's box."""
    voxels, places, survey, _ = label_map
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
