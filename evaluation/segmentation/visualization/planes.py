"""Orient the axial, coronal and sagittal slices of a volume as radiologists expect to see them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evaluation.common.grids import Grid, axis_directions

# NIfTI's world axes point right, forward and up. Each plane has the world axes that run through it, down
# its picture and across it, and the letters of its top and left edges. Those are always the positive ends.
_PLANES = (("Axial", (2, 1, 0), "AR"), ("Coronal", (1, 2, 0), "SR"), ("Sagittal", (0, 2, 1), "SA"))

SliceT = TypeVar("SliceT", bound=np.generic)


@dataclass(frozen=True)
class ViewPlane:
    """One viewing plane of a volume, such as axial, and how its slices are turned for display."""

    name: str
    axis: int  # The grid's axis that runs through the slices. The next two run down and across the picture.
    down: int
    across: int
    backwards: tuple[bool, bool]  # Whether `down` and `across` are read backwards.
    letters: str  # The anatomical directions of the top and left edges.

    def caption(self, index: int, grid: Grid) -> str:
        """Name the slice at `index` of this plane, for the start of a picture's caption."""
        return self.name if grid.is_2d else f"{self.name} slice {index + 1} of {grid.shape[self.axis]}"

    def upright(self, values: NDArray[SliceT]) -> NDArray[SliceT]:
        """Turn a slice, whose axes are in the grid's order, into an upright picture."""
        down, across = (-1 if each else 1 for each in self.backwards)
        return (values if self.down < self.across else values.T)[::down, ::across]


def planes_of(grid: Grid) -> list[ViewPlane]:
    """List the planes in which a volume can be shown. A volume of one slice has only one.

    An oblique volume gets the names of the nearest anatomical planes.
    """
    if grid.is_2d:  # It is shown as an image viewer shows it: x runs across, and y down.
        return [ViewPlane("Image", 2, 1, 0, (False, False), "")]
    directions = None if grid.affine is None else axis_directions(grid.affine)
    order = sorted(range(3), key=directions.__getitem__) if directions else [0, 1, 2]
    planes = []
    for name, world, letters in _PLANES:
        axis, down, across = (order[each] for each in world)
        if grid.shape[down] == 1 or grid.shape[across] == 1:
            continue
        if directions:
            backwards = directions[down][1], directions[across][1]
            planes.append(ViewPlane(name, axis, down, across, backwards, letters))
        else:
            planes.append(ViewPlane(f"Axis {axis + 1},", axis, down, across, (False, False), ""))
    return planes
