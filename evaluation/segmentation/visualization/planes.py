"""How the slices of a grid are turned, so that they look as radiologists expect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.orientations import io_orientation
from numpy.typing import NDArray

from evaluation.segmentation.volumes.grid import Grid

# NIfTI's world axes point right, forward and up. Each plane has the world axes that run through it, down
# its picture and across it, and the letters of its top and left edges. Those are always the positive ends.
_PLANES = (("Axial", (2, 1, 0), "AR"), ("Coronal", (1, 2, 0), "SR"), ("Sagittal", (0, 2, 1), "SA"))


@dataclass(frozen=True)
class Plane:
    name: str
    axis: int  # These three are axes of the grid.
    down: int
    across: int
    backwards: tuple[bool, bool]  # Down, and across.
    letters: str

    def upright(self, cut: NDArray[Any]) -> NDArray[Any]:
        """The rows and columns of a picture, from a slice whose axes are in the grid's order."""
        down, across = (-1 if each else 1 for each in self.backwards)
        return (cut if self.down < self.across else cut.T)[::down, ::across]


def planes_of(grid: Grid) -> list[Plane]:
    """Those that have an area: a grid of one slice has one. An oblique grid gets the nearest names."""
    found = np.full((3, 2), np.nan) if grid.affine is None else io_orientation(grid.affine)
    oriented = not np.isnan(found).any()
    order = np.argsort(found[:, 0]).tolist() if oriented else [0, 1, 2]
    planes = []
    for name, world, letters in _PLANES:
        axis, down, across = (order[each] for each in world)
        if grid.shape[down] == 1 or grid.shape[across] == 1:
            continue
        if oriented:
            backwards = bool(found[down, 1] > 0), bool(found[across, 1] > 0)
            planes.append(Plane(name, axis, down, across, backwards, letters))
        else:
            planes.append(Plane(f"Axis {axis + 1},", axis, down, across, (False, False), ""))
    return planes
