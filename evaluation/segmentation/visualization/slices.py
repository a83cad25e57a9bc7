"""Extract slices from sparse label maps, and find the slices in which two maps disagree most."""

import numpy as np
from numpy.typing import NDArray

from evaluation.segmentation.volumes.blocks import FIELD_MASK, Y_SHIFT, Z_SHIFT, Places
from evaluation.segmentation.volumes.labelmap import LabelMap

_BLOCKS_AT_ONCE = 2_048


class Slicer:
    """Reads slices from a sparse label map, without building an array of the whole volume."""

    def __init__(self, label_map: LabelMap, shape: tuple[int, int, int]) -> None:
        self.shape, self.places = shape, label_map.places
        self.blocks = label_map.voxels[: len(self.places) * 64].reshape(-1, 64)
        # The blocks are out of order only if the file was reordered.
        in_order = (self.places[1:] > self.places[:-1]).all()
        self._order = None if in_order else np.argsort(self.places)

    def blocks_at(self, places: Places, within: int | slice = slice(None)) -> NDArray[np.number]:
        """Return the labels in some 64-voxel blocks of a sparse label map, given the blocks' positions in
        `places`.

        `within` selects which of each block's 64 voxels to return. Blocks that are not stored are all zeros.
        """
        voxels = np.zeros(places.shape + np.empty(64)[within].shape, self.blocks.dtype)
        if len(self.places):
            indexes = np.searchsorted(self.places, places, sorter=self._order).clip(max=len(self.places) - 1)
            indexes = indexes if self._order is None else self._order[indexes]
            filled = self.places[indexes] == places
            voxels[filled] = self.blocks[indexes[filled], within]
        return voxels

    def slice_at(self, axis: int, index: int) -> NDArray[np.number]:
        """Return the label map's slice at `index` along `axis`. The other two axes keep their order."""
        nx, ny, nz = self.shape
        words, y, z = (np.arange(side, dtype=np.int64) for side in (-(-nx // 64), ny, nz))
        if axis == 0:
            return self.blocks_at(z[:, None] << Z_SHIFT | y << Y_SHIFT | index // 64, index % 64).T
        rows = z << Z_SHIFT | index << Y_SHIFT if axis == 1 else index << Z_SHIFT | y << Y_SHIFT
        return self.blocks_at(rows[:, None] | words).reshape(len(rows), -1)[:, :nx].T

    def whole(self) -> NDArray[np.number]:
        """Return the whole label map as an array, indexed by x, y and z."""
        nx, ny, nz = self.shape
        voxels = np.zeros((nz, ny, -(-nx // 64), 64), self.blocks.dtype)
        places = self.places
        voxels[places >> Z_SHIFT, places >> Y_SHIFT & FIELD_MASK, places & FIELD_MASK] = self.blocks
        return voxels.reshape(nz, ny, -1)[:, :, :nx].T


def worst_slices(truth: Slicer, prediction: Slicer) -> list[int]:
    """Find, on each axis, the slice where the most voxels differ between two label maps.

    Ties take the middle one.
    """
    nx, ny, nz = truth.shape
    along_x, along_y, along_z = np.zeros((-(-nx // 64), 64)), np.zeros(ny), np.zeros(nz)
    for one, other in ((truth, prediction), (prediction, truth)):
        for start in range(0, len(one.places), _BLOCKS_AT_ONCE):
            places = one.places[start : start + _BLOCKS_AT_ONCE]
            voxels = one.blocks[start : start + _BLOCKS_AT_ONCE]
            other_voxels = other.blocks_at(places)
            # The ground truth's labelled voxels are counted first, and then the prediction's where the ground
            # truth has none.
            differs = (voxels != 0) & (voxels != other_voxels if one is truth else other_voxels == 0)
            block, offset = np.divmod(np.flatnonzero(differs), 64)
            place = places[block]
            word, y, z = place & FIELD_MASK, place >> Y_SHIFT & FIELD_MASK, place >> Z_SHIFT
            along_x += np.bincount(word * 64 + offset, minlength=along_x.size).reshape(-1, 64)
            along_y += np.bincount(y, minlength=ny)
            along_z += np.bincount(z, minlength=nz)
    ties = [np.flatnonzero(counts == counts.max()) for counts in (along_x, along_y, along_z)]
    return [int(each[len(each) // 2]) for each in ties]
