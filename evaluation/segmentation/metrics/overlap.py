"""Compute Dice and NSD for one organ, with the same results as the `surface-distance` package."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from surface_distance import lookup_tables

from evaluation.segmentation.metrics import surfaces
from evaluation.segmentation.volumes import blocks
from evaluation.segmentation.volumes.grid import Grid
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace


class LabelMapComparison:
    """Compares the predicted and the ground truth label map of one case, organ by organ."""

    def __init__(self, truth: LabelMap, prediction: LabelMap, grid: Grid, workspace: Workspace) -> None:
        self._maps, self._grid, self._workspace = (truth, prediction), grid, workspace
        self._areas = surface_areas(grid.spacing_mm)
        self._stencils: dict[float, blocks.Table] = {}

    def measure(self, label: int, tolerance_mm: float) -> tuple[float, float] | tuple[None, None]:
        """Return one organ's Dice and NSD.

        Both are 0 if only one label map has the organ, and None if neither has.
        """
        sizes = [label_map.size(label) for label_map in self._maps]
        if not all(sizes):
            return (0.0, 0.0) if any(sizes) else (None, None)
        if tolerance_mm not in self._stencils:
            self._stencils[tolerance_mm] = build_stencil(self._grid, tolerance_mm)

        truth, prediction = (label_map.survey[label] for label_map in self._maps)
        origin = np.minimum(truth, prediction)[blocks.MIN_WORD : blocks.MAX_WORD] - (0, 1, 1)
        end = np.maximum(truth, prediction)[blocks.MAX_WORD : blocks.SUM_X] + np.array([1, 2, 2])
        work = self._workspace.array("masks", (2, 2, *(end - origin).tolist()[::-1]), np.uint64)
        tally = np.zeros((2, 256), np.int64)
        maps = tuple((label_map.voxels, label_map.places, label_map.survey) for label_map in self._maps)
        shared = surfaces.compare(maps, label, origin, self._stencils[tolerance_mm], work, tally)
        far, near = (tally * self._areas).sum(axis=1).tolist()
        return 2 * shared / sum(sizes), near / (near + far)


def surface_areas(spacing_mm: tuple[float, float, float]) -> NDArray[np.float64]:
    """Compute the area in mm² of the surface element for each of the 256 marching-cubes codes."""
    x, y, z = spacing_mm
    areas: NDArray[np.float64] = np.sqrt(((_normals() * (y * z, x * z, x * y)) ** 2).sum(axis=2)).sum(axis=1)
    return areas


@cache
def _normals() -> NDArray[np.float64]:
    """Load the surface normals of the 256 marching-cubes patterns from the `surface-distance` package.

    We compute surface areas from them ourselves, as the package takes longer for that than scoring a small
    scan.
    """
    normals = np.zeros((256, 4, 3))
    for code, triangles in enumerate(lookup_tables._NEIGHBOUR_CODE_TO_NORMALS):
        normals[code, : len(triangles)] = triangles
    return normals


def build_stencil(grid: Grid, tolerance_mm: float) -> blocks.Table:
    """List the voxel offsets within the NSD tolerance, as rows of (dz, dy, radius along x), widest first.

    An offset exactly at the tolerance is included.
    """
    sx, sy, sz = grid.spacing_mm
    rx, ry, rz = (min(n, int(tolerance_mm / s) + 1) for n, s in zip(grid.shape, (sx, sy, sz), strict=True))
    dz, dy = (offsets.ravel() for offsets in np.mgrid[-rz : rz + 1, -ry : ry + 1])
    room = np.maximum(tolerance_mm**2 - (dy * sy) ** 2 - (dz * sz) ** 2, 0)
    radius = np.minimum(np.sqrt(room) / sx + 1, rx).astype(np.int64)
    # Each radius is now at most two too large. The exact test below rounds as SciPy's distance transform
    # does.
    for _ in range(3):
        radius -= np.sqrt((radius * sx) ** 2 + (dy * sy) ** 2 + (dz * sz) ** 2) > tolerance_mm
        radius[radius < 0] = -1
    rows = np.column_stack([dz, dy, radius])[radius >= 0]
    return np.ascontiguousarray(rows[np.argsort(-rows[:, 2], kind="stable")], dtype=np.int64)
