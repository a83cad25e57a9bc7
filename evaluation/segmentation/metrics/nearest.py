"""Compute the exact distance from each point of one bit mask to the nearest point of another.

Most points of a good prediction lie a few voxels from the ground truth, so their nearest point is searched
for row by row, 64 voxels at a time. Where that becomes slower than a distance transform, the rest of that
plane is transformed instead (Felzenszwalb and Huttenlocher's method). So memory never holds more than a plane
of distances, and noise costs no more than a transform of the box.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.segmentation.volumes.bits import leading_zeros, lowest_bit
from evaluation.segmentation.volumes.blocks import Table, Words
from evaluation.segmentation.volumes.compiling import inlined, kernel

Floats = NDArray[np.float64]
Spacing = tuple[float, float, float]

_POINTS_PER_BATCH = 1 << 19
_PIXELS_PER_TRANSFORM = 1 << 22
_NO_DEPTH = np.iinfo(np.uint16).max
_ONE = np.uint64(1)


class Batch(NamedTuple):
    """The distances in millimetres of the points in some rows of a mask, in the order of z, y and x."""

    first_row: int  # Rows are counted through all planes.
    end_row: int
    distances: Floats


def distances_to(target: Words, points: Words, spacing_mm: Spacing) -> Iterator[Batch]:
    """Yield the distance from each of `points` to the nearest point of `target`, which must not be empty."""
    totals = np.concatenate([[0], np.bitwise_count(points).sum(axis=2, dtype=np.int64).cumsum()])
    if totals[-1] == 0:
        return
    spans, shadow, box = _outline(target)
    first = 0
    while totals[first] < totals[-1]:
        end = max(first + 1, int(np.searchsorted(totals, totals[first] + _POINTS_PER_BATCH, "right")) - 1)
        distances = np.empty(totals[end] - totals[first])
        _measure(points, target, spans, shadow, box, spacing_mm, first, end, distances)
        yield Batch(first, end, distances)
        first = end


def _outline(target: Words) -> tuple[Table, Words, Table]:
    """Describe where a mask has points, so that searches can skip the rest.

    Return each plane's range of y, the projection along z, and that projection's ranges of y and x.
    """
    rows = np.bitwise_or.reduce(target, axis=2) != 0
    first, end = rows.argmax(axis=1), rows.shape[1] - rows[:, ::-1].argmax(axis=1)
    spans = np.column_stack([first, end]) * rows.any(axis=1)[:, None]
    shadow = np.bitwise_or.reduce(target, axis=0)
    ys = np.flatnonzero(rows.any(axis=0))
    columns = np.bitwise_or.reduce(shadow, axis=0).astype("<u8")
    xs = np.flatnonzero(np.unpackbits(columns.view(np.uint8), bitorder="little"))
    return spans, shadow, np.array([ys[0], ys[-1] + 1, xs[0], xs[-1] + 1])


@kernel
def _measure(
    points: Words,
    target: Words,
    spans: Table,
    shadow: Words,
    box: Table,
    spacing: Spacing,
    first_row: int,
    end_row: int,
    out: Floats,
) -> None:
    height = points.shape[1]
    box_height, box_width = box[1] - box[0], box[3] - box[2]
    row, count = first_row, 0
    while row < end_row:
        z, first = divmod(row, height)
        end = min(height, first + end_row - row, first + max(1, _PIXELS_PER_TRANSFORM // box_width))
        row += end - first
        # Looking at this many rows takes about half as long as the transform would.
        budget = box_width * (box_height + end - first) // 3
        first, count = _search_rows(points, target, spans, spacing, z, first, end, budget, out, count)
        if first < end:
            heights = _transform_columns(_depths(target, shadow, box, z), box[0], spacing, first, end)
            count = _transform_rows(points[z, first:end], heights, box[2], spacing[0], out, count)


@kernel
def _search_rows(
    points: Words,
    target: Words,
    spans: Table,
    spacing: Spacing,
    z: int,
    first: int,
    end: int,
    budget: int,
    out: Floats,
    count: int,
) -> tuple[int, int]:
    """Append the distances of the points in rows `first` to `end` of plane `z` to the `count` values in
    `out`.

    Stop after looking at `budget` rows of the target. Return the first unfinished row, and the new count.
    """
    sx, sy, sz = spacing
    planes = len(target)
    near_x = near_y = near_z = -1  # The last nearest point, which is a good first guess for the next.
    for y in range(first, end):
        count_before_row = count
        for word in range(points.shape[2]):
            remaining = points[z, y, word]
            while remaining:
                if budget < 0:
                    return y, count_before_row
                x = word * 64 + lowest_bit(remaining)
                remaining &= remaining - _ONE
                best = np.inf
                if near_x >= 0:
                    best = ((near_x - x) * sx) ** 2 + ((near_y - y) * sy) ** 2 + ((near_z - z) * sz) ** 2
                for turn in range(2 * max(z, planes - z) + 1):
                    dz = -(turn + 1) // 2 if turn & 1 else turn // 2  # 0, -1, 1, -2, 2 and so on.
                    across_planes = (dz * sz) ** 2
                    if across_planes >= best:
                        break
                    plane = z + dz
                    if not 0 <= plane < planes or spans[plane, 0] == spans[plane, 1]:
                        continue
                    low, high = spans[plane, 0], spans[plane, 1]
                    closest = min(max(y, low), high - 1)
                    for step in (1, -1):
                        row = closest if step == 1 else closest - 1
                        while low <= row < high:
                            across_rows = across_planes + ((row - y) * sy) ** 2
                            if across_rows >= best:
                                break
                            budget -= 1
                            found = _nearest_in_row(target, plane, row, x, sx, best - across_rows)
                            squared = across_rows + ((found - x) * sx) ** 2
                            if found >= 0 and squared < best:
                                best, near_x, near_y, near_z = squared, found, row, plane
                            row += step
                out[count] = np.sqrt(
                    ((near_x - x) * sx) ** 2 + ((near_y - y) * sy) ** 2 + ((near_z - z) * sz) ** 2
                )
                count += 1
    return end, count


@inlined
def _nearest_in_row(target: Words, z: int, y: int, x: int, step: float, limit: float) -> int:
    """Return the x of a row's point that is nearest to `x`, or -1 if there is none.

    Words whose squared distance from `x` is at least `limit` are not looked at.
    """
    home = x >> 6
    nearest = -1
    word, start = home, x
    bits = target[z, y, home] >> np.uint64(x & 63)
    while bits == 0 and word + 1 < target.shape[2] and ((word * 64 + 64 - x) * step) ** 2 < limit:
        word += 1
        bits, start = target[z, y, word], word * 64
    if bits:
        nearest = start + lowest_bit(bits)
    word, start = home, x
    bits = target[z, y, home] << np.uint64(63 - (x & 63))
    while bits == 0 and word > 0 and ((x - word * 64 + 1) * step) ** 2 < limit:
        word -= 1
        bits, start = target[z, y, word], word * 64 + 63
    if bits:
        before = start - leading_zeros(bits)
        if nearest < 0 or x - before < nearest - x:
            nearest = before
    return nearest


@kernel
def _depths(target: Words, shadow: Words, box: Table, z: int) -> NDArray[np.uint16]:
    """Find, for each (x, y) of the target's box, how many planes away from `z` its nearest point is."""
    planes, _, width = target.shape
    top, bottom, left, right = box[0], box[1], box[2], box[3]
    depths = np.full((right - left, bottom - top), _NO_DEPTH, np.uint16)
    unseen = shadow[top:bottom].copy().reshape(-1)
    for depth in range(max(z + 1, planes - z)):
        for plane in (z - depth, z + depth):
            if not 0 <= plane < planes:
                continue
            words = target[plane, top:bottom].reshape(-1)
            for i in range(len(unseen)):
                found = words[i] & unseen[i]
                if found:
                    unseen[i] &= ~found
                    y, word = divmod(i, width)
                    while found:
                        depths[word * 64 + lowest_bit(found) - left, y] = depth
                        found &= found - _ONE
    return depths


@kernel
def _transform_columns(
    depths: NDArray[np.uint16], top: int, spacing: Spacing, first: int, end: int
) -> Floats:
    """Compute, for the rows `first` to `end` and each x of the box, the squared distance in y and z alone."""
    _, sy, sz = spacing
    box_width, box_height = depths.shape
    heights = np.full((end - first, box_width), np.inf)
    column, sites, starts = np.empty(box_height), np.empty(box_height, np.int64), np.empty(box_height + 1)
    for x in range(box_width):
        for y in range(box_height):
            column[y] = np.inf if depths[x, y] == _NO_DEPTH else (depths[x, y] * sz) ** 2
        if _lower_envelope(column, sy, sites, starts):
            k = 0
            for y in range(first - top, end - top):
                while starts[k + 1] < y:
                    k += 1
                heights[y + top - first, x] = column[sites[k]] + ((y - sites[k]) * sy) ** 2
    return heights


@kernel
def _transform_rows(points: Words, heights: Floats, left: int, step: float, out: Floats, count: int) -> int:
    """Append the distances of the points in some rows to the `count` values in `out`, and return the new
    count.
    """
    sites, starts = np.empty(heights.shape[1], np.int64), np.empty(heights.shape[1] + 1)
    for y in range(len(points)):
        if not points[y].any():
            continue
        row = heights[y]
        _lower_envelope(row, step, sites, starts)
        k = 0
        for word in range(points.shape[1]):
            remaining = points[y, word]
            while remaining:
                x = word * 64 + lowest_bit(remaining) - left
                remaining &= remaining - _ONE
                while starts[k + 1] < x:
                    k += 1
                out[count] = np.sqrt(row[sites[k]] + ((x - sites[k]) * step) ** 2)
                count += 1
    return count


@kernel
def _lower_envelope(heights: Floats, step: float, sites: Table, starts: Floats) -> int:
    """Find which of the parabolas `heights[i] + ((x - i) * step) ** 2` is lowest where, and count those.

    The parabola `sites[k]` is the lowest from `starts[k]` to `starts[k + 1]`. An infinite height is no
    parabola.
    """
    count = 0
    for i in range(len(heights)):
        if heights[i] == np.inf:
            continue
        crossing = -np.inf
        while count:
            last = sites[count - 1]
            crossing = ((heights[i] - heights[last]) / (step * step * (i - last)) + i + last) / 2
            if crossing > starts[count - 1]:
                break
            count -= 1
        sites[count], starts[count] = i, crossing
        count += 1
    starts[count] = np.inf
    return count
