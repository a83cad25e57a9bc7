"""The one coordinate model, and the one form that every saved or declared shape is reduced to.

A point is (x, y): column and row, with (0, 0) at the outer top-left corner of the first pixel.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Kind = Literal["point", "line", "arrow", "polyline", "polygon", "ellipse", "mask", "other"]


@dataclass(frozen=True)
class Shape:
    """An arrow has its tip first, a polygon is not closed, and an ellipse has the two ends of each axis."""

    kind: Kind
    points: tuple[Point, ...]
    text: str = ""
    sop_instance_uid: str | None = None
    frame: int | None = None  # From 1.
    index: int | None = None  # Its image's place in a viewer's list, from 0.
    among: int | None = None  # How many images that list has.
    origin: Point | None = None  # Where Horos says that its image begins, in millimetres.
    patient: tuple[tuple[float, float, float], ...] = ()  # LPS mm, where a file gives those.
    space: str | None = None  # Their frame of reference.
    bitmap: NDArray[np.bool_] | None = field(default=None, compare=False)  # A mask's, from `points[0]` on.


def circle(centre: Point, radius: float, radius_y: float | None = None) -> Shape:
    (x, y), down = centre, radius if radius_y is None else radius_y
    return Shape("ellipse", ((x - radius, y), (x + radius, y), (x, y - down), (x, y + down)))


def box(x1: float, y1: float, x2: float, y2: float) -> Shape:
    """Whichever two opposite corners are given."""
    (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
    return Shape("polygon", ((left, top), (right, top), (right, bottom), (left, bottom)))


def region(bitmap: NDArray[np.bool_]) -> Shape:
    return Shape("mask", ((0, 0),), bitmap=bitmap)
