"""Find the surfaces of a pair of masks and compute NSD, with the results of the `surface-distance` package.

A surface is a set of voxel corners, each with the area of its marching-cubes triangles. In 2D it is a
contour, and each corner has a length.
"""

import importlib.util
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from evaluation.common.grids import Grid
from evaluation.segmentation.metrics import corners
from evaluation.segmentation.metrics.masks import MaskPair
from evaluation.segmentation.volumes.blocks import Table, Words
from evaluation.segmentation.volumes.labelmap import Workspace


@dataclass(frozen=True, eq=False)
class Surface:
    """The corners on one mask's surface, as a bit array of the mask's shape."""

    mask: Words
    corners: Words
    spans: Table  # For each z, the range of y that has corners.
    grid: Grid

    @property
    def areas_by_code(self) -> NDArray[np.float64]:
        """Return the area in mm² (in 2D, the length in mm) of each of the 256 marching-cubes codes."""
        return _areas(self.grid.spacing_mm, self.grid.is_2d)

    def tally(self, other: "Surface", tolerance_mm: float) -> Table:
        """Count this surface's corners by their code: in row 1 those near `other`, and in row 0 the rest."""
        stencil = _stencil(self.grid.shape, self.grid.spacing_mm, tolerance_mm)
        counts = np.zeros((2, 256), np.int64)
        corners.tally_surface(
            self.mask, self.corners, self.spans, other.corners, other.spans, stencil, counts
        )
        return counts


def find_surfaces(masks: MaskPair, workspace: Workspace, buffer: str) -> tuple[Surface, Surface]:
    """Find the ground truth's and the prediction's surface. They are valid until `buffer` is used again."""
    truth, prediction, grid = masks.truth, masks.prediction, masks.grid
    if grid.is_2d:
        # Between two copies of an image, the only surface is its contour.
        truth, prediction = truth[[1, 1]], prediction[[1, 1]]
    marked = workspace.array(f"{buffer} surfaces", (2, *truth.shape), np.uint64)
    spans = corners.find_both_surfaces(truth, prediction, marked)
    return Surface(truth, marked[0], spans[0], grid), Surface(prediction, marked[1], spans[1], grid)


def surface_dice(truth: Surface, prediction: Surface, tolerance_mm: float) -> float:
    """Compute NSD: the share of both surfaces' area that is within the tolerance of the other surface.

    At least one surface must have a corner.
    """
    stencil = _stencil(truth.grid.shape, truth.grid.spacing_mm, tolerance_mm)
    counts = corners.tally_both_surfaces(
        (truth.mask, truth.corners, truth.spans),
        (prediction.mask, prediction.corners, prediction.spans),
        stencil,
    )
    # NumPy would let go of the GIL for both rows at once, and the thread might then have to wait for it.
    areas = truth.areas_by_code
    far, near = np.add.reduce(counts[0] * areas), np.add.reduce(counts[1] * areas)
    return float(near / (near + far))


@lru_cache(maxsize=32)
def _areas(spacing_mm: tuple[float, float, float], is_2d: bool) -> NDArray[np.float64]:
    x, y, z = spacing_mm
    if is_2d:
        lengths: NDArray[np.float64] = _lookup_tables().create_table_neighbour_code_to_contour_length((x, y))
        # The two copies of the image give each bit of a 2D code twice.
        codes = np.arange(256)
        return np.asarray(lengths[sum((codes >> 2 * bit & 1) << bit for bit in range(4))])
    areas: NDArray[np.float64] = np.sqrt(((_normals() * (y * z, x * z, x * y)) ** 2).sum(axis=2)).sum(axis=1)
    return areas


@cache
def _lookup_tables() -> ModuleType:
    """Load `surface_distance.lookup_tables` without the rest of its package, which imports SciPy slowly."""
    package = importlib.util.find_spec("surface_distance")
    spec = package and PathFinder.find_spec("lookup_tables", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("The package surface-distance is not installed.", name="surface_distance")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _normals() -> NDArray[np.float64]:
    """Load the surface normals of the 256 marching-cubes patterns from the `surface-distance` package.

    We compute surface areas from them ourselves, as the package takes longer for that than scoring a small
    scan.
    """
    normals = np.zeros((256, 4, 3))
    for code, triangles in enumerate(_lookup_tables()._NEIGHBOUR_CODE_TO_NORMALS):
        normals[code, : len(triangles)] = triangles
    return normals


@lru_cache(maxsize=32)
def _stencil(
    shape: tuple[int, int, int], spacing_mm: tuple[float, float, float], tolerance_mm: float
) -> Table:
    """List the voxel offsets within the NSD tolerance, as rows of (dz, dy, radius along x), widest first.

    An offset exactly at the tolerance is included.
    """
    sx, sy, sz = spacing_mm
    rx, ry, rz = (min(n, int(tolerance_mm / s) + 1) for n, s in zip(shape, (sx, sy, sz), strict=True))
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
