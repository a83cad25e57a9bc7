"""Numba-compiled loops over a sparse label map, which stores only its non-empty blocks of voxels.

A block is 64 voxels along x, starting at a multiple of 64. Its position (`place`) is one integer, which packs
z, y and x // 64 into 16 bits each, so places sort in the order of a file. Blocks lie end to end in one
flat array.
"""

import numpy as np
from numpy.typing import NDArray

from evaluation.segmentation.volumes.bits import any_set, copy_block, count_bits, equal_bits, lowest_bit
from evaluation.segmentation.volumes.compiling import kernel

Voxels = NDArray[np.number]
Places = NDArray[np.int64]
Slots = NDArray[np.int32]
Words = NDArray[np.uint64]
Table = NDArray[np.int64]

# The columns of a survey, which has a row per label. Sums are approximate along x.
COUNT, FIRST_BLOCK, LAST_BLOCK = 0, 1, 2
MIN_WORD, MIN_Y, MIN_Z = 3, 4, 5
MAX_WORD, MAX_Y, MAX_Z = 6, 7, 8
SUM_X, SUM_Y, SUM_Z = 9, 10, 11
INDEX_ROWS = 64  # Higher labels share rows of the index with lower ones, so that it stays small.
Y_SHIFT, Z_SHIFT, FIELD_MASK = 16, 32, 2**16 - 1
# Adding fewer zeros than this to a file's checksum is quicker than starting a new range of rows after them.
_MIN_GAP_BYTES = 64 << 10
_ONE, _TOP = np.uint64(1), np.uint64(63)


@kernel
def pack(word: int, y: int, z: int) -> int:
    """Pack a voxel block's three coordinates, x // 64, y and z, into the integer that holds its position."""
    return z << Z_SHIFT | y << Y_SHIFT | word


@kernel
def unpack(place: int) -> tuple[int, int, int]:
    """Unpack the integer that holds a voxel block's position into its three coordinates: x // 64, y and z."""
    return place & FIELD_MASK, place >> Y_SHIFT & FIELD_MASK, place >> Z_SHIFT


@kernel
def gather(
    rows: Voxels, first_row: int, ny: int, keep_zeros: bool, blocks: Voxels, places: Places, count: int
) -> tuple[int, Table, np.uint64]:
    """Append the non-empty 64-voxel blocks of `rows` to a sparse label map that has `count` blocks so far.

    Both arrays of voxels are unsigned. Return the new number of blocks, the ranges of `rows` outside which
    every voxel is 0, and the largest voxel. If that does not fit into `blocks`, they must not be used.
    """
    height, nx = rows.shape
    flat = rows.reshape(-1)
    whole, rest = nx >> 6, nx & 63
    z, y = divmod(first_row, ny)
    min_gap = _MIN_GAP_BYTES // (nx * rows.itemsize) + 1
    filled_rows, ranges = np.empty((height // min_gap + 1, 2), np.int64), 0
    largest = np.uint64(0)
    for row in range(height):
        count_before = count
        for word in range(whole):
            start = row * nx + word * 64
            if keep_zeros or any_set(flat, start):
                largest = max(largest, copy_block(flat, start, blocks, count * 64))
                places[count] = pack(word, y, z)
                count += 1
        if rest:
            start = row * nx + whole * 64
            filled = keep_zeros
            # An unsigned index spares the test for a negative one, which keeps these loops vectorized.
            for i in range(rest):
                filled |= flat[np.uint64(start + i)] != 0
            if filled:
                for i in range(rest):
                    voxel = flat[np.uint64(start + i)]
                    blocks[np.uint64(count * 64 + i)] = voxel
                    largest = max(largest, np.uint64(voxel))
                for i in range(rest, 64):
                    blocks[np.uint64(count * 64 + i)] = 0
                places[count] = pack(whole, y, z)
                count += 1
        if count > count_before:
            if ranges == 0 or row - filled_rows[ranges - 1, 1] >= min_gap:
                filled_rows[ranges, 0] = row
                ranges += 1
            filled_rows[ranges - 1, 1] = row + 1
        y += 1
        if y == ny:
            z, y = z + 1, 0
    return count, filled_rows[:ranges], largest


@kernel
def survey(blocks: Voxels, places: Places, highest_label: int) -> tuple[Table, Words]:
    """Measure each label of a label map, and record which blocks hold it.

    Return a table and an index. The table has a row per label, with its voxel count, bounding box and
    coordinate sums. Along x, the box reaches one voxel further, because the surface is measured at the
    corners between voxels. The index has a bit per block, which is set in row `label % INDEX_ROWS` if the
    block holds that label.
    """
    table = np.zeros((highest_label + 1, 12), np.int64)
    table[:, MIN_WORD:MAX_WORD] = FIELD_MASK + 1
    index = np.zeros((min(highest_label + 1, INDEX_ROWS), len(places) // 64 + 1), np.uint64)
    for block in range(len(places)):
        word, y, z = unpack(places[block])
        remaining = ~equal_bits(blocks, block * 64, 0)
        while remaining:
            start = lowest_bit(remaining)
            label = blocks[block * 64 + start]
            bits = equal_bits(blocks, block * 64, label)
            remaining &= ~bits
            size = count_bits(bits)
            index[label % INDEX_ROWS, block >> 6] |= _ONE << np.uint64(block & 63)
            if table[label, COUNT] == 0:
                table[label, FIRST_BLOCK] = block
            table[label, LAST_BLOCK] = block
            table[label, COUNT] += size
            table[label, MIN_WORD] = min(table[label, MIN_WORD], word)
            table[label, MIN_Y] = min(table[label, MIN_Y], y)
            table[label, MIN_Z] = min(table[label, MIN_Z], z)
            table[label, MAX_WORD] = max(table[label, MAX_WORD], word + np.int64(bits >> _TOP))
            table[label, MAX_Y] = max(table[label, MAX_Y], y)
            table[label, MAX_Z] = max(table[label, MAX_Z], z)
            table[label, SUM_X] += size * (word * 64 + start + size // 2)
            table[label, SUM_Y] += size * y
            table[label, SUM_Z] += size * z
    return table, index


@kernel
def reorder(
    blocks: Voxels, places: Places, moves: Table, slots: Slots, new_blocks: Voxels, new_places: Places
) -> int:
    """Flip and transpose a label map that is stored as 64-voxel blocks, and return its new number of blocks.

    Each labelled voxel moves to `moves @ (x, y, z, 1)`. `slots` is a scratch array of zeros, indexed by (z,
    y, x // 64), which records each new block's number plus one.
    """
    count = 0
    for block in range(len(places)):
        word, y, z = unpack(places[block])
        x0 = moves[0, 0] * word * 64 + moves[0, 1] * y + moves[0, 2] * z + moves[0, 3]
        y0 = moves[1, 0] * word * 64 + moves[1, 1] * y + moves[1, 2] * z + moves[1, 3]
        z0 = moves[2, 0] * word * 64 + moves[2, 1] * y + moves[2, 2] * z + moves[2, 3]
        remaining = ~equal_bits(blocks, block * 64, 0)
        while remaining:
            i = lowest_bit(remaining)
            remaining &= remaining - _ONE
            to_x, to_y, to_z = x0 + moves[0, 0] * i, y0 + moves[1, 0] * i, z0 + moves[2, 0] * i
            if slots[to_z, to_y, to_x >> 6] == 0:
                new_blocks[count * 64 : count * 64 + 64] = 0
                new_places[count] = pack(to_x >> 6, to_y, to_z)
                count += 1
                slots[to_z, to_y, to_x >> 6] = count
            new_blocks[(slots[to_z, to_y, to_x >> 6] - 1) * 64 + (to_x & 63)] = blocks[block * 64 + i]
    return count
