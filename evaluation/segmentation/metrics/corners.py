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
def find_both_surfaces(one: Words, other: Words, surfaces: Words) -> Table:
    """Find the surfaces of two masks in one call that needs no GIL, and return their spans."""
    spans = np.zeros((2, len(one), 2), np.int64)
    _find_surface(one, surfaces[0], spans[0])
    _find_surface(other, surfaces[1], spans[1])
    return spans


@kernel
def _find_surface(mask: Words, surface: Words, spans: Table) -> None:
    """Find the voxel corners that lie on a 3D mask's surface, and mark them in the bit array `surface`.

    For each z, `spans` is filled with the range of y in which corners were marked.
    """
    planes, height, width = mask.shape
    plane_size = height * width
    voxels, corners = mask.reshape(-1), surface.reshape(-1)
    # The first word has none before it, and lies at the mask's empty margin, so nothing in it is inside.
    some, _ = _some_and_every(voxels, 0, width, plane_size)
    corners[0] = some | some << _ONE
    surface[-1] = 0
    for z in range(planes - 1):
        offset = z * plane_size
        first, end = offset, offset + plane_size - width
        for i in range(max(first, 1), end):
            some, every = _some_and_every(voxels, i, width, plane_size)
            some_before, every_before = _some_and_every(voxels, i - 1, width, plane_size)
            touched = some | some << _ONE | some_before >> _TOP
            inside = every & (every << _ONE | every_before >> _TOP)
            corners[np.uint64(i)] = touched & ~inside
        for i in range(end, end + width):
            corners[i] = 0
        while first < end and corners[np.uint64(first)] == 0:
            first += 1
        while first < end and corners[np.uint64(end - 1)] == 0:
            end -= 1
        if first < end:
            spans[z, 0], spans[z, 1] = (first - offset) // width, (end - offset - 1) // width + 1


@inlined
def _some_and_every(voxels: Words, i: int, width: int, plane_size: int) -> tuple[np.uint64, np.uint64]:
    """Combine word `i` with the same word of the next row, the next plane and both: by OR, and by AND."""
    near, near_next = voxels[np.uint64(i)], voxels[np.uint64(i + width)]
    far, far_next = voxels[np.uint64(i + plane_size)], voxels[np.uint64(i + plane_size + width)]
    return near | near_next | far | far_next, near & near_next & far & far_next


@kernel
def tally_both_surfaces(
    one: tuple[Words, Words, Table], other: tuple[Words, Words, Table], stencil: Table
) -> Table:
    """Count the points on two surfaces, each against the other. Each is a mask, its corners and its spans."""
    tally = np.zeros((2, 256), np.int64)
    tally_surface(one[0], one[1], one[2], other[1], other[2], stencil, tally)
    tally_surface(other[0], other[1], other[2], one[1], one[2], stencil, tally)
    return tally


@kernel
def tally_surface(
    mask: Words, surface: Words, spans: Table, other: Words, other_spans: Table, stencil: Table, tally: Table
) -> None:
    """Count the points on one mask's surface into `tally`, for the surface Dice (NSD).

    They are counted by marching-cubes pattern, and by whether the surface `other` is within the tolerance.
    """
    planes, height, width = mask.shape
    plane_size = height * width
    voxels, corners = mask.reshape(-1), surface.reshape(-1)
    within, filled = np.empty(plane_size, np.uint64), np.empty(plane_size, np.int64)
    other_corners = other.reshape(-1)
    for z in range(planes - 1):
        first, end, offset = spans[z, 0], spans[z, 1], z * plane_size
        if first >= end:
            continue
        _dilate(other_corners, other.shape, other_spans, stencil, z, first, end, within)
        # Half of the words have no corner. Listing the others first spares a branch that is hard to predict.
        count = 0
        for i in range(first * width, end * width):
            filled[np.uint64(count)] = i
            count += corners[np.uint64(offset + i)] != 0
        for k in range(count):
            i = filled[k]
            around = _voxels_around(voxels, offset + i, width, plane_size)
            _tally_word(corners[np.uint64(offset + i)], around, within[np.uint64(i)], tally)


@inlined
def _dilate(
    surface: Words,
    shape: tuple[int, ...],
    spans: Table,
    stencil: Table,
    z: int,
    first: int,
    end: int,
    out: Words,
) -> None:
    """Dilate a 3D surface by the surface Dice's tolerance, and write rows `first` to `end` of plane `z` into
    `out`. Both arrays are flat, and `shape` is the surface's.

    `stencil` is the structuring element, as rows of (dz, dy, radius along x), widest first. `out` is widened
    by one voxel each time the radius drops by one, so every row ends up widened by its own radius.
    """
    planes, height, width = shape
    for j in range(first * width, end * width):
        out[np.uint64(j)] = 0
    radius = 0  # The bits in `out` still have to be widened by this many voxels.
    for i in range(len(stencil)):
        plane, dy = z + stencil[i, 0], stencil[i, 1]
        if not 0 <= plane < planes:
            continue
        low, high = max(first, spans[plane, 0] - dy), min(end, spans[plane, 1] - dy)
        if low >= high:
            continue
        for _ in range(radius - stencil[i, 2]):
            _widen(out, first, end, width)
        radius = stencil[i, 2]
        offset = (plane * height + dy) * width
        for j in range(low * width, high * width):
            out[np.uint64(j)] |= surface[np.uint64(offset + j)]
    for _ in range(radius):
        _widen(out, first, end, width)


@inlined
def _widen(rows: Words, first: int, end: int, width: int) -> None:
    """Dilate the rows `first` to `end` of a flat plane by one voxel along x."""
    for y in range(first, end):
        start, stop = y * width, (y + 1) * width
        before, word = _ZERO, rows[np.uint64(start)]
        for i in range(start, stop):
            after = rows[np.uint64(i + 1)] if i + 1 < stop else _ZERO
            rows[np.uint64(i)] = word | word << _ONE | before >> _TOP | word >> _ONE | after << _TOP
            before, word = word, after


@inlined
def _tally_word(corners: np.uint64, around: tuple[np.uint64, ...], hit: np.uint64, tally: Table) -> None:
    """Count one word's surface corners by their marching-cubes code, and by whether they are among `hit`.

    A code has the bit 128 >> (4 dx + 2 dy + dz) set for each of the corner's voxels that is in the mask.
    """
    # Faces that lie flat between two slices or two rows come in long runs: count them at once.
    b7, b6, b5, b4, b3, b2, b1, b0 = around
    level = corners & ~((b7 ^ b3) | (b6 ^ b2) | (b5 ^ b1) | (b4 ^ b0))
    across_z, across_y = level & ~((b3 ^ b1) | (b2 ^ b0)), level & ~((b3 ^ b2) | (b1 ^ b0))
    _tally_alike(0b10101010, across_z & b3, hit, tally)
    _tally_alike(0b01010101, across_z & b2, hit, tally)
    if across_y:
        _tally_alike(0b11001100, across_y & b3, hit, tally)
        _tally_alike(0b00110011, across_y & b1, hit, tally)

    remaining = corners & ~(across_z | across_y)
    while remaining:
        # Most words have up to four other corners. Taking four at a time, and counting 0 once they have run
        # out, is quicker than a loop whose end the processor cannot predict.
        for _ in range(4):
            x = np.uint64(lowest_bit(remaining) & 63)
            tally[hit >> x & _ONE, bits_at(around, x)] += remaining != 0
            remaining &= remaining - _ONE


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
    voxels, marked = mask.reshape(-1), corners.reshape(-1)
    count = 0
    for i in range(first_row * width, end_row * width):
        remaining = marked[i]
        if remaining == 0:
            continue
        around = _voxels_around(voxels, i, width, height * width)
        while remaining:
            out[count] = areas[bits_at(around, np.uint64(lowest_bit(remaining)))]
            remaining &= remaining - _ONE
            count += 1


@inlined
def _voxels_around(voxels: Words, i: int, width: int, plane_size: int) -> tuple[np.uint64, ...]:
    """Return eight words with the voxels around the 64 corners of word `i`, highest code bit first."""
    b7, b3 = _voxels_beside(voxels, i)
    b6, b2 = _voxels_beside(voxels, i + plane_size)
    b5, b1 = _voxels_beside(voxels, i + width)
    b4, b0 = _voxels_beside(voxels, i + plane_size + width)
    return b7, b6, b5, b4, b3, b2, b1, b0


@inlined
def _voxels_beside(voxels: Words, i: int) -> tuple[np.uint64, np.uint64]:
    """Return the voxels before and after the 64 corners of word `i`, along x."""
    # The first word lies in the mask's empty margin, so it can stand in for the word before it.
    word, previous = voxels[np.uint64(i)], voxels[np.uint64(max(i - 1, 0))]
    return word << _ONE | previous >> _TOP, word
