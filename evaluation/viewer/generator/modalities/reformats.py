"""Oblique planes across a vessel, and the lines that a solution draws on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.body import Plane
from evaluation.viewer.generator.generated_task import Made
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.scoring.diameters import Position

DERIVED: dict[str, Any] = {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "SeriesDescription": "Oblique MPR"}


def position(values: NDArray[np.float64], digits: int = 3) -> Position:
    x, y, z = np.round(values, digits).tolist()
    return x, y, z


def sideways(axis: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Right and down, as seen along a unit vector that points toward the head."""
    right = np.cross((0, 1, 0), axis)
    right /= np.linalg.norm(right)
    return right, np.cross(axis, right)


def across(
    rng: np.random.Generator, through: NDArray[np.float64], axis: NDArray[np.float64], side: int, like: Plane
) -> Plane:
    """Panned at random, so that a line's pixels fit only its own plane."""
    right, down = sideways(axis)
    centre = through + rng.uniform(-0.18, 0.18, 2) * side * like.spacing @ [right, down]
    return Plane(position(centre), side, like.spacing, like.thickness, position(right, 6), position(down, 6))


def line_on(image: Image, *ends: NDArray[np.float64]) -> list[Shape]:
    return [Shape("line", tuple(image.from_patient(end)[0] for end in ends))]


def middles(made: Made) -> list[NDArray[np.float64]]:
    """Of the solution's lines, in LPS millimetres."""
    return [image.to_patient(*np.mean(line.points, axis=0)) for image, [line] in made.drawn.items()]
