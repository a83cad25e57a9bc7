"""Resample a predicted label map onto its case's grid by position, with nearest neighbours as ITK does."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.common.grids import Affine, Grid, comparable_affines, declared_reordering
from evaluation.contract import Problem
from evaluation.intake import IntakeError
from evaluation.intake.imaging.volumes import Header
from evaluation.segmentation.volumes import blocks
from evaluation.segmentation.volumes.blocks import Places, Slots, Table, Voxels, pack
from evaluation.segmentation.volumes.compiling import kernel
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace, storage, words_in

# A prediction may have this many voxels, or twice as many as its case if that is more.
MAX_SOURCE_VOXELS = 2**28


def index_map(header: Header, grid: Grid, file: str) -> Affine | None:
    """Return the matrix from a case's voxel indexes to a prediction's, if the prediction needs resampling.

    Return None if flips and a change of axis order suffice, or if either has no position. Raise IntakeError
    if the prediction lies elsewhere or is too large.
    """
    if (affines := comparable_affines(header, grid)) is None or (header.is_2d and grid.shape[2] > 1):
        return None
    to_source: Affine = np.linalg.solve(*affines)
    corners = _corners(np.zeros(3), np.subtract(grid.shape, 1))
    reached = (to_source @ corners)[:3]
    # Reordering allows for a sloppy header. Here, a shift of half a voxel already picks other neighbours.
    if declared_reordering(header, grid) is not None:
        last = np.subtract(header.shape, 1)[:, np.newaxis]
        if np.minimum(np.abs(reached), np.abs(reached - last)).max() < 0.5:
            return None
    if (reached.max(axis=1) < -0.5).any() or (reached.min(axis=1) + 0.5 >= header.shape).any():
        message = (
            f"{file} lies outside its case, by the position in its header. "
            "Save it with the origin and orientation of the scan that it was predicted on."
        )
        raise IntakeError("wrong-grid", message, file)
    if math.prod(header.shape) > max(MAX_SOURCE_VOXELS, 2 * math.prod(grid.shape)):
        message = (
            f"{file} is {wording.shape(header.shape)}, which is too large to be resampled onto this case's "
            f"{wording.shape(grid.shape)}. Save the prediction on the input scan's grid."
        )
        raise IntakeError("too-large", message, file)
    return to_source


def warning(header: Header, grid: Grid, file: str, case: str) -> Problem:
    """Build the warning that a prediction was resampled."""
    message = (
        f"{file} ({wording.shape(header.shape)}) is not on its case's grid ({wording.shape(grid.shape)}), so "
        "it was resampled by its position. Whatever it does not cover counts as background."
    )
    return Problem.warning("resampled", message, file=file, case=case)


def resample(
    source: LabelMap, source_shape: tuple[int, int, int], to_source: Affine, grid: Grid, workspace: Workspace
) -> LabelMap:
    """Resample a label map onto `grid`, into this thread's buffers for the prediction."""
    highest = len(source.survey) - 1
    voxels, places = storage(workspace, "prediction", grid.shape, highest)
    count = 0
    if len(present := source.survey[source.survey[:, blocks.COUNT] > 0]):
        # Only the part of the case that the labels' bounding box reaches is visited.
        first = present[:, blocks.MIN_WORD : blocks.MAX_WORD].min(axis=0) * (64, 1, 1)
        end = (present[:, blocks.MAX_WORD : blocks.SUM_X].max(axis=0) + 1) * (64, 1, 1)
        reached = np.linalg.solve(to_source, _corners(first - 1, end))[:3]
        box = np.clip([np.floor(reached.min(axis=1)), np.ceil(reached.max(axis=1)) + 1], 0, grid.shape)
        nx, ny, nz = source_shape
        slots = np.zeros((nz, ny, words_in(nx)), np.int32)
        count = _sample(source.voxels, source.places, slots, to_source, box.astype(np.int64), voxels, places)
    return LabelMap(voxels, places[:count], *blocks.survey(voxels, places[:count], highest))


def _corners(low: NDArray[np.number], high: NDArray[np.number]) -> NDArray[np.float64]:
    """Return the eight corners of a box, as columns of (x, y, z, 1)."""
    return np.array([(*corner, 1) for corner in itertools.product(*zip(low, high, strict=True))], float).T


@kernel
def _sample(
    source: Voxels,
    source_places: Places,
    slots: Slots,
    matrix: Affine,
    box: Table,
    out: Voxels,
    places: Places,
) -> int:
    """Give each voxel in `box` the label of the nearest source voxel, and return the number of blocks.

    `slots` is a scratch array of zeros, which records each source block's number plus one by (z, y, x // 64).
    """
    for block in range(len(source_places)):
        word, y, z = blocks.unpack(source_places[block])
        slots[z, y, word] = block + 1
    depth, height, words = slots.shape
    count = 0
    for z in range(box[0, 2], box[1, 2]):
        for y in range(box[0, 1], box[1, 1]):
            # Adding a half and cutting off the fraction rounds a tie upwards, as ITK does.
            x0 = matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3] + 0.5
            y0 = matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3] + 0.5
            z0 = matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3] + 0.5
            for word in range(box[0, 0] >> 6, (box[1, 0] + 63) >> 6):
                target = out[count * 64 : count * 64 + 64]
                target[:] = 0
                filled = False
                for x in range(word * 64, min(word * 64 + 64, box[1, 0])):
                    u, v, w = x0 + matrix[0, 0] * x, y0 + matrix[1, 0] * x, z0 + matrix[2, 0] * x
                    if 0 <= u < words * 64 and 0 <= v < height and 0 <= w < depth:
                        slot = slots[int(w), int(v), int(u) >> 6]
                        if slot:
                            target[x & 63] = source[(slot - 1) * 64 + (int(u) & 63)]
                            filled |= target[x & 63] != 0
                if filled:
                    places[count] = pack(word, y, z)
                    count += 1
    return count
