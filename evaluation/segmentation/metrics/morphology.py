"""Dilate bit masks, and find their edge voxels. Everything outside a mask's box counts as background."""

import numpy as np

from evaluation.segmentation.volumes.blocks import Words

_Z, _Y, _X = range(3)
_ONE, _TOP = np.uint64(1), np.uint64(63)


def padded(mask: Words, voxels: int) -> Words:
    """Return a mask with room to grow by this many voxels on every side."""
    words = -(-voxels // 64)
    return np.pad(mask, ((voxels, voxels), (voxels, voxels), (words, words)))


def dilated(mask: Words, times: int, *, is_2d: bool) -> Words:
    """Dilate a mask repeatedly by its 18 neighbours (faces and edges), or in 2D by its 8 neighbours.

    The mask needs room to grow: see `padded`.
    """
    result = mask.copy()
    filled = np.bitwise_or.reduce(mask, axis=2) != 0
    if times == 0 or not filled.any():
        return result
    # The box may be mostly empty, since it also holds the other mask of a pair.
    zs, ys = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    part = result[zs[0] - times : zs[-1] + times + 1, ys[0] - times : ys[-1] + times + 1]
    for _ in range(times):
        along_x, along_y = _grown(part, _X), _grown(part, _Y)
        part[:] = _grown(along_x, _Y)
        if not is_2d:
            part |= _grown(along_x | along_y, _Z)
    return result


def edge_voxels(mask: Words, *, across_corners: bool, is_2d: bool) -> Words:
    """Return the voxels of a mask that have a background voxel among their neighbours.

    The neighbours are the 26 that touch a voxel if `across_corners`, and else the 6 that share a face with
    it. In 2D they are 8 and 4.
    """
    inner = mask
    for axis in (_X, _Y) if is_2d else (_X, _Y, _Z):
        before, after = _neighbours(inner if across_corners else mask, axis)
        inner = inner & before & after
    return mask & ~inner


def _grown(mask: Words, axis: int) -> Words:
    before, after = _neighbours(mask, axis)
    return mask | before | after


def _neighbours(mask: Words, axis: int) -> tuple[Words, Words]:
    """Return two masks that hold, for each voxel, its previous and its next neighbour along `axis`."""
    before, after = np.zeros_like(mask), np.zeros_like(mask)
    before.swapaxes(0, axis)[1:] = mask.swapaxes(0, axis)[:-1]
    after.swapaxes(0, axis)[:-1] = mask.swapaxes(0, axis)[1:]
    if axis == _X:  # Most neighbours along x lie in the same word.
        return mask << _ONE | before >> _TOP, mask >> _ONE | after << _TOP
    return before, after
