"""Cuts slices from sparse label maps, and finds those on which two maps disagree most."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.segmentation.volumes.labelmap import LabelMap

_BLOCKS_AT_ONCE = 2_048


class Slicer:
    """Looks up a label map's blocks by their places, so that no array has the size of the volume."""

    def __init__(self, label_map: LabelMap, shape: tuple[int, int, int]) -> None:
        self.shape, self.places = shape, label_map.places
        self.blocks = label_map.voxels[: len(self.places) * 64].reshape(-1, 64)
        in_order = (self.places[1:] > self.places[:-1]).all()  # Unless its file was reordered.
        self._order = None if in_order else np.argsort(self.places)

    def blocks_at(self, places: NDArray[np.int32], within: int | slice = slice(None)) -> NDArray[Any]:
        """The voxels `within` the block at each place."""
        voxels = np.zeros(places.shape + np.empty(64)[within].shape, self.blocks.dtype)
        if len(self.places):
            found = np.searchsorted(self.places, places, sorter=self._order).clip(max=len(self.places) - 1)
            found = found if self._order is None else self._order[found]
            filled = self.places[found] == places
            voxels[filled] = self.blocks[found[filled], within]
        return voxels

    def cut(self, axis: int, index: int) -> NDArray[Any]:
        """One slice, whose two axes keep their order."""
        nx, ny, nz = self.shape
        words, y, z = (np.arange(side, dtype=np.int32) for side in (-(-nx // 64), ny, nz))
        if axis == 0:
            return self.blocks_at(z[:, None] << 18 | y << 6 | index // 64, index % 64).T
        rows = z << 18 | index << 6 if axis == 1 else index << 18 | y << 6
        return self.blocks_at(rows[:, None] | words).reshape(len(rows), -1)[:, :nx].T


def worst_slices(truth: Slicer, run: Slicer) -> list[int]:
    """On each axis, the slice where most voxels differ; of equals, the middle one."""
    nx, ny, nz = truth.shape
    along_x, along_y, along_z = np.zeros((-(-nx // 64), 64)), np.zeros(ny), np.zeros(nz)
    for one, other in ((truth, run), (run, truth)):
        for start in range(0, len(one.places), _BLOCKS_AT_ONCE):
            places, own = (each[start : start + _BLOCKS_AT_ONCE] for each in (one.places, one.blocks))
            twins = other.blocks_at(places)
            # The truth's labelled voxels are counted first, and the run's only where the truth has none.
            differs = (own != 0) & (own != twins if one is truth else twins == 0)
            block, offset = np.divmod(np.flatnonzero(differs), 64)
            place = places[block]
            word, y, z = place & 63, place >> 6 & 4095, place >> 18
            along_x += np.bincount(word * 64 + offset, minlength=along_x.size).reshape(-1, 64)
            along_y += np.bincount(y, minlength=ny)
            along_z += np.bincount(z, minlength=nz)
    ties = [np.flatnonzero(counts == counts.max()) for counts in (along_x, along_y, along_z)]
    return [int(each[len(each) // 2]) for each in ties]
