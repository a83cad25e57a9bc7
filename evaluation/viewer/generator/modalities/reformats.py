"""Build oblique image planes across a vessel, and the diameter lines that a task's reference solution draws
on them.
"""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.body import Plane
from evaluation.viewer.generator.anatomy.solids import sideways
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.imaging.shapes import Position, Shape
from evaluation.viewer.imaging.study import Image


class _DerivedTags(TypedDict):
    ImageType: list[str]
    SeriesDescription: str


DERIVED: _DerivedTags = {
    "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
    "SeriesDescription": "Oblique MPR",
}


def round_position(values: NDArray[np.float64], digits: int = 3) -> Position:
    x, y, z = np.round(values, digits).tolist()
    return x, y, z


def plane_across(
    rng: np.random.Generator, through: NDArray[np.float64], axis: NDArray[np.float64], side: int, like: Plane
) -> Plane:
    """Return an image plane at a right angle to a vessel.

    The vessel is placed off centre at random, so that a measurement's pixel coordinates identify the plane
    that it was drawn on.
    """
    right, down = sideways(axis)
    centre = through + rng.uniform(-0.18, 0.18, 2) * side * like.spacing @ [right, down]
    return Plane(
        round_position(centre),
        side,
        like.spacing,
        like.thickness,
        round_position(right, 6),
        round_position(down, 6),
    )


def line_on(image: Image, *ends: NDArray[np.float64]) -> list[Shape]:
    return [Shape("line", tuple(image.from_patient(end)[0] for end in ends))]


def line_middles(generated: GeneratedTask) -> list[NDArray[np.float64]]:
    """Return the midpoint of each measurement line in a generated task's reference solution, in LPS
    millimetres.
    """
    return [image.to_patient(*np.mean(line.points, axis=0)) for image, [line] in generated.drawn.items()]
