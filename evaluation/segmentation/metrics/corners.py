"""Compiled loops that find and count the voxel corners on a bit mask's surface, 64 at a time.

Corner (z, y, x) lies between the voxels z and z + 1, y and y + 1, x - 1 and x; it is on the surface where
those eight differ. NSD only asks whether the other surface is within the tolerance, so that surface is
dilated by the tolerance's ellipsoid, and no distance is ever computed.
"""

import numpy as np
from numpy.typing import NDArray

from evaluation.segmentation.volumes.bits import bits_at, count_bits, lowest_bit
from evaluation.segmentation.volumes.blocks import Table, Words
from evaluation.segmentation.volumes.compiling import inlined, kernel

_ZERO, _ONE, _TOP = np.uint64(0), np.uint64(1), np.uint64(63)


@kernel
def find_surface(mask: Words, surface: Words, spans: Table) -> None:
    """Find the voxel corners that lie on a 3D mask's surface, and mark them in the bit array `surface`.

    For each z, `spans` is filled with the range of y in which corners were marked.
    """
    planes, height, width = mask.shape
    size = (height - 1) * width
    some, every = np.zeros(size + 1, np.uint64), np.zeros(size + 1, np.uint64)
    surface[-1] = 0
    for z in range(planes - 1):
        near, far, out = mask[z].reshape(-1), mask[z + 1].reshape(-1), surface[z].reshape(-1)
        near_next, far_next = near[width:], far[width:]
        for i in range(size):
            some[i + 1] = near[i] | near_next[i] | far[i] | far_next[i]
            every[i + 1] = near[i] & near_next[i] & far[i] & far_next[i]
        for i in range(size):
            touched = some[i + 1] | some[i + 1] << _ONE | some[i] >> _TOP
            inside = every[i + 1] & (every[i + 1] << _ONE | every[i] >> _TOP)
            out[i] = touched & ~inside
        out[size:] = 0
        first, end = 0, size
        while first < end and out[first] == 0:
            first += 1
        while first < end and out[end - 1] == 0:
            end -= 1
        if first < end:
            spans[z, 0], spans[z, 1] = first // width, (end - 1) // width + 1


@kernel
def tally_surface(
    mask: Words, surface: Words, spans: Table, other: Words, other_spans: Table, stencil: Table, tally: Table
) -> None:
    """Count the points on one mask's surface into `tally`, for the surface Dice (NSD).

    They are counted by marching-cubes pattern, and by whether the surface `other` is within the tolerance.
    """
    planes, height, width = mask.shape
    reach = np.empty((height, width), np.uint64)
    for z in range(planes - 1):
        first, end = spans[z, 0], spans[z, 1]
        if first < end:
            _dilate(other, other_spans, stencil, z, first, end, reach)
            _tally_plane(mask[z], mask[z + 1], surface[z], reach, first, end, tally)


@kernel
def _dilate(surface: Words, spans: Table, stencil: Table, z: int, first: int, end: int, out: Words) -> None:
    """Dilate a 3D surface by the surface Dice's tolerance, and write rows `first` to `end` of plane `z` into
    `out`.

    `stencil` is the structuring element, as rows of (dz, dy, radius along x), widest first. `out` is widened
    by one voxel each time the radius drops by one, so every row ends up widened by its own radius.
    """
    planes, _, width = surface.shape
    flat_surface, flat_out = surface.reshape(planes, -1), out.reshape(-1)
    flat_out[first * width : end * width] = 0
    radius = 0  # The bits in `out` still have to be widened by this many voxels.
    for i in range(len(stencil)):
        plane, dy = z + stencil[i, 0], stencil[i, 1]
        if not 0 <= plane < planes:
            continue
        low, high = max(first, spans[plane, 0] - dy), min(end, spans[plane, 1] - dy)
        if low >= high:
            continue
        for _ in range(radius - stencil[i, 2]):
            _widen(out, first, end)
        radius = stencil[i, 2]
        target, source = flat_out[low * width : high * width], flat_surface[plane, (low + dy) * width :]
        for j in range(len(target)):
            target[j] |= source[j]
    for _ in range(radius):
        _widen(out, first, end)


@kernel
def _widen(rows: Words, first: int, end: int) -> None:
    width = rows.shape[1]
    for y in range(first, end):
        before, word = _ZERO, rows[y, 0]
        for w in range(width):
            after = rows[y, w + 1] if w + 1 < width else _ZERO
            rows[y, w] = word | word << _ONE | before >> _TOP | word >> _ONE | after << _TOP
            before, word = word, after


@kernel
def _tally_plane(
    near: Words, far: Words, surface: Words, reach: Words, first: int, end: int, tally: Table
) -> None:
    """Count the surface corners between two planes of a mask, by their marching-cubes code.

    A code has the bit 128 >> (4 dx + 2 dy + dz) set for each of the corner's voxels that is in the mask.
    """
    width = surface.shape[1]
    lower, upper, corners, within = near.reshape(-1), far.reshape(-1), surface.reshape(-1), reach.reshape(-1)
    # Going down a column, one word is much like the last, so the processor predicts the branches better.
    for column in range(width):
        for y in range(first, end):
            i = y * width + column
            remaining = corners[np.uint64(i)]
            if remaining == 0:
                continue
            hit = within[np.uint64(i)]
            around = _voxels_around(lower, upper, i, width)

            # Faces that lie flat between two slices or two rows come in long runs: count them at once.
            b7, b6, b5, b4, b3, b2, b1, b0 = around
            level = remaining & ~((b7 ^ b3) | (b6 ^ b2) | (b5 ^ b1) | (b4 ^ b0))
            across_z, across_y = level & ~((b3 ^ b1) | (b2 ^ b0)), level & ~((b3 ^ b2) | (b1 ^ b0))
            _tally_alike(0b10101010, across_z & b3, hit, tally)
            _tally_alike(0b01010101, across_z & b2, hit, tally)
            _tally_alike(0b11001100, across_y & b3, hit, tally)
            _tally_alike(0b00110011, across_y & b1, hit, tally)
            remaining &= ~(across_z | across_y)

            while remaining:
                x = np.uint64(lowest_bit(remaining))
                remaining &= remaining - _ONE
                tally[hit >> x & _ONE, bits_at(around, x)] += 1


@inlined
def _tally_alike(code: int, corners: np.uint64, hit: np.uint64, tally: Table) -> None:
    """Count the corners of one word that all have the same code."""
    tally[0, code] += count_bits(corners & ~hit)
    tally[1, code] += count_bits(corners & hit)


@kernel
def list_areas(
    mask: Words,
    corners: Words,
    first_row: int,
    end_row: int,
    areas: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Write the surface area of each of a mask's `corners` into `out`, in the order of z, y and x.

    Only the rows from `first_row` to `end_row` are listed, counted through all planes. `areas` has the area
    for each marching-cubes code.
    """
    _, height, width = mask.shape
    lower, marked = mask.reshape(-1), corners.reshape(-1)
    upper = lower[height * width :]
    count = 0
    for i in range(first_row * width, end_row * width):
        remaining = marked[i]
        if remaining == 0:
            continue
        around = _voxels_around(lower, upper, i, width)
        while remaining:
            out[count] = areas[bits_at(around, np.uint64(lowest_bit(remaining)))]
            remaining &= remaining - _ONE
            count += 1


@inlined
def _voxels_around(lower: Words, upper: Words, i: int, width: int) -> tuple[np.uint64, ...]:
    """Return eight words with the voxels around the 64 corners of word `i`, highest code bit first."""
    b3, b2, b1, b0 = lower[i], upper[i], lower[i + width], upper[i + width]
    # At i == 0 this reads the array's last word, which is empty like the word before a row.
    b7, b6 = b3 << _ONE | lower[i - 1] >> _TOP, b2 << _ONE | upper[i - 1] >> _TOP
    b5, b4 = b1 << _ONE | lower[i + width - 1] >> _TOP, b0 << _ONE | upper[i + width - 1] >> _TOP
    return b7, b6, b5, b4, b3, b2, b1, b0
