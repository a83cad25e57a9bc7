"""Split a bit mask into connected components, and find where the components of two masks overlap.

A mask is stored as its runs: the stretches of consecutive voxels along x. Work and memory therefore grow with
the number of runs, and not with the size of the volume.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evaluation.common.caching import unlocked_cached_property
from evaluation.segmentation.volumes.bits import count_bits, lowest_bit
from evaluation.segmentation.volumes.blocks import Table, Words
from evaluation.segmentation.volumes.compiling import inlined, kernel

Edges = NDArray[np.uint16]  # For each run, its first x and the x after its last.
Numbers = NDArray[np.int32]

# For each connectivity, the earlier rows that can touch a row, as (dz, dy, reach along x).
_FACES = [(0, -1, 0), (-1, 0, 0)]
_EDGES = [(0, -1, 1), (-1, 0, 1), (-1, -1, 0), (-1, 1, 0)]
_CORNERS = [(0, -1, 1), (-1, 0, 1), (-1, -1, 1), (-1, 1, 1)]
_NEIGHBOURING_ROWS = {4: _FACES, 6: _FACES, 18: _EDGES, 8: _CORNERS, 26: _CORNERS}
_ONE, _TOP, _ALL = np.uint64(1), np.uint64(63), np.uint64(2**64 - 1)


class Overlaps(NamedTuple):
    """The pairs of components from two masks that share voxels, sorted by the first and then the second."""

    first: Table
    second: Table
    voxels: Table


class Runs(NamedTuple):
    """Some of a mask's runs. `chosen` indexes `rows` and `edges`, which describe all of them."""

    chosen: Numbers
    rows: Numbers  # Rows are counted through all planes, each of which has `height` of them.
    height: int
    edges: Edges


@dataclass(frozen=True, eq=False)
class Components:
    """The connected components of one mask, numbered from 0 in the order of z, y and x."""

    height: int  # The number of rows in each plane.
    row_starts: Table  # For each row, counted through all planes, the index of its first run.
    edges: Edges
    numbers: Numbers  # For each run, its component.
    sizes: Table  # For each component, its number of voxels.

    @classmethod
    def of(cls, mask: Words, connectivity: int) -> Self:
        """Find a mask's components. Voxels touch by their 6, 18 or 26 neighbours; in 2D, by their 4 or 8."""
        height = mask.shape[1]
        row_starts, edges = _find_runs(mask.reshape(-1, mask.shape[2]))
        numbers, sizes = _connect(row_starts, edges, height, np.array(_NEIGHBOURING_ROWS[connectivity]))
        return cls(height, row_starts, edges, numbers, sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def overlaps(self, other: "Components") -> Overlaps:
        """Find the pairs of components that share voxels. Both masks must have the same box."""
        keys, lengths = _intersect(
            self.row_starts, self.edges, self.numbers, other.row_starts, other.edges, other.numbers
        )
        pairs, pair_of_key = np.unique(keys, return_inverse=True)
        voxels = np.bincount(pair_of_key, lengths, len(pairs)).astype(np.int64)
        return Overlaps(pairs >> 32, pairs & 0xFFFFFFFF, voxels)

    def runs_of(self, components: Table) -> Runs:
        """Return the runs of some components, of which there must be at least one."""
        order, offsets = self._runs_by_component
        chosen = np.concatenate([order[offsets[each] : offsets[each + 1]] for each in components.tolist()])
        return Runs(chosen, self._rows, self.height, self.edges)

    @unlocked_cached_property
    def _rows(self) -> Numbers:
        return np.repeat(np.arange(len(self.row_starts) - 1, dtype=np.int32), np.diff(self.row_starts))

    @unlocked_cached_property
    def _runs_by_component(self) -> tuple[Numbers, Table]:
        return _sort_runs(self.numbers, len(self))


def draw_runs(one: Runs, other: Runs) -> tuple[Words, Words]:
    """Draw two sets of runs as two bit masks in one box that just holds them, with the usual empty margin."""
    boxes = np.array([_box(*one), _box(*other)])
    first = boxes[:, 0].min(axis=0)
    planes, rows, columns = (boxes[:, 1].max(axis=0) - first).tolist()
    masks = np.zeros((2, planes + 2, rows + 2, columns // 64 + 1), np.uint64)
    for mask, runs in zip(masks, (one, other), strict=True):
        _fill(*runs, first - (1, 1, 0), mask)
    return masks[0], masks[1]


@kernel
def _find_runs(rows: Words) -> tuple[Table, Edges]:
    """List the runs in a mask's rows, each of which must end with an empty bit."""
    row_starts = np.zeros(len(rows) + 1, np.int64)
    for row in range(len(rows)):
        changes, carry = 0, np.uint64(0)
        for word in rows[row]:
            changes += count_bits(word ^ (word << _ONE | carry))
            carry = word >> _TOP
        row_starts[row + 1] = row_starts[row] + changes // 2
    edges, count = np.empty(2 * row_starts[-1], np.uint16), 0
    for row in range(len(rows)):
        if row_starts[row] == row_starts[row + 1]:
            continue
        carry = np.uint64(0)
        for column in range(rows.shape[1]):
            word = rows[row, column]
            remaining = word ^ (word << _ONE | carry)
            carry = word >> _TOP
            while remaining:
                edges[count] = column * 64 + lowest_bit(remaining)
                remaining &= remaining - _ONE
                count += 1
    return row_starts, edges.reshape(-1, 2)


@kernel
def _connect(row_starts: Table, edges: Edges, height: int, neighbours: Table) -> tuple[Numbers, Table]:
    """Join the runs that touch (union-find), and return each run's component and each component's size.

    The mask's margin is empty, so a row that has runs has all its neighbouring rows.
    """
    parents = np.arange(len(edges), dtype=np.int32)
    for row in range(len(row_starts) - 1):
        if row_starts[row] == row_starts[row + 1]:
            continue
        for n in range(len(neighbours)):
            other_row, reach = row + neighbours[n, 0] * height + neighbours[n, 1], neighbours[n, 2]
            first, end = row_starts[other_row], row_starts[other_row + 1]
            for run in range(row_starts[row], row_starts[row + 1]):
                while first < end and edges[first, 1] + reach <= edges[run, 0]:
                    first += 1
                other = first
                while other < end and edges[other, 0] < edges[run, 1] + reach:
                    one_root, other_root = _root(parents, run), _root(parents, other)
                    parents[max(one_root, other_root)] = min(one_root, other_root)
                    other += 1
    # A parent always comes before its child, so one pass replaces each parent with its component's number.
    count = 0
    for run in range(len(parents)):
        if parents[run] == run:
            parents[run] = count
            count += 1
        else:
            parents[run] = parents[parents[run]]
    sizes = np.zeros(count, np.int64)
    for run in range(len(parents)):
        sizes[parents[run]] += np.int64(edges[run, 1]) - np.int64(edges[run, 0])
    return parents, sizes


@inlined
def _root(parents: Numbers, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def _intersect(
    row_starts: Table,
    edges: Edges,
    numbers: Numbers,
    other_starts: Table,
    others: Edges,
    other_numbers: Numbers,
) -> tuple[Table, Table]:
    """List the stretches that two masks share: their two components, packed into one number, and their
    length.
    """
    # Only the pages that are written take memory.
    keys, lengths = np.empty(len(edges) + len(others), np.int64), np.empty(len(edges) + len(others), np.int64)
    count = 0
    for row in range(len(row_starts) - 1):
        one, other = row_starts[row], other_starts[row]
        while one < row_starts[row + 1] and other < other_starts[row + 1]:
            start, end = max(edges[one, 0], others[other, 0]), min(edges[one, 1], others[other, 1])
            if start < end:
                key = np.int64(numbers[one]) << 32 | other_numbers[other]
                if count == 0 or keys[count - 1] != key:
                    keys[count], lengths[count] = key, 0
                    count += 1
                lengths[count - 1] += np.int64(end) - np.int64(start)
            if edges[one, 1] < others[other, 1]:
                one += 1
            else:
                other += 1
    return keys[:count], lengths[:count]


@kernel
def _sort_runs(numbers: Numbers, components: int) -> tuple[Numbers, Table]:
    """Sort the runs by component, and return their order with the position at which each component starts."""
    offsets = np.zeros(components + 2, np.int64)
    for number in numbers:
        offsets[number + 2] += 1
    offsets = np.cumsum(offsets)
    order = np.empty(len(numbers), np.int32)
    for run in range(len(numbers)):
        order[offsets[numbers[run] + 1]] = run
        offsets[numbers[run] + 1] += 1
    return order, offsets[:-1]


@kernel
def _box(chosen: Numbers, rows: Numbers, height: int, edges: Edges) -> Table:
    """Return the first (z, y, x) of some runs, and the (z, y, x) just past their last."""
    box = np.zeros((2, 3), np.int64)
    box[0] = np.iinfo(np.int64).max
    for run in chosen:
        z, y = divmod(rows[run], height)
        box[0, 0], box[0, 1], box[0, 2] = min(box[0, 0], z), min(box[0, 1], y), min(box[0, 2], edges[run, 0])
        box[1, 0], box[1, 1] = max(box[1, 0], z + 1), max(box[1, 1], y + 1)
        box[1, 2] = max(box[1, 2], edges[run, 1])
    return box


@kernel
def _fill(chosen: Numbers, rows: Numbers, height: int, edges: Edges, origin: Table, mask: Words) -> None:
    """Set the bits of some runs in a mask whose first voxel lies at the (z, y, x) `origin`."""
    for run in chosen:
        z, y = divmod(rows[run], height)
        start, end = edges[run, 0] - origin[2], edges[run, 1] - origin[2]
        for word in range(start >> 6, ((end - 1) >> 6) + 1):
            low, high = max(start - word * 64, 0), min(end - word * 64, 64)
            mask[z - origin[0], y - origin[1], word] |= _ALL >> np.uint64(64 - (high - low)) << np.uint64(low)
