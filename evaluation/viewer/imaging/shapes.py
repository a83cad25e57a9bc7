"""The common representation of annotations (points, lines, polygons, masks) from any viewer or answer file.

A point is (x, y): column and row, with (0, 0) at the outer top-left corner of the first pixel.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Position = tuple[float, float, float]  # In the patient, in LPS millimetres.
Kind = Literal["point", "line", "arrow", "polyline", "polygon", "ellipse", "mask", "other"]


@dataclass(frozen=True)
class Shape:
    """An annotation drawn on an image, with whatever its file says about which image that is.

    An arrow lists its tip first. A polygon does not repeat its first point. An ellipse lists the two ends of
    one axis, then the two ends of the other.
    """

    kind: Kind
    points: tuple[Point, ...]
    text: str = ""
    sop_instance_uid: str | None = None
    frame: int | None = None  # Counted from 1.
    index: int | None = None  # The position of the image in the viewer's list of slices, counted from 0.
    among: int | None = None  # The number of images in that list.
    origin: Point | None = None  # The image's origin as Horos saves it, in millimetres.
    # The points in LPS millimetres, if the file gives them.
    patient: tuple[Position, ...] = ()
    space: str | None = None  # The FrameOfReferenceUID of the `patient` points.
    # The pixels of a mask, whose top-left corner is `points[0]`.
    bitmap: NDArray[np.bool_] | None = field(default=None, compare=False)


def circle(centre: Point, radius: float, radius_y: float | None = None) -> Shape:
    """Return a circle, or an axis-aligned ellipse if `radius_y` is given."""
    x, y = centre
    if radius_y is None:
        radius_y = radius
    return Shape("ellipse", ((x - radius, y), (x + radius, y), (x, y - radius_y), (x, y + radius_y)))


def box(x1: float, y1: float, x2: float, y2: float) -> Shape:
    """Return an axis-aligned rectangle, given any two opposite corners."""
    (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
    return Shape("polygon", ((left, top), (right, top), (right, bottom), (left, bottom)))


def region(bitmap: NDArray[np.bool_]) -> Shape:
    """Return a mask shape from a boolean array that covers the whole image."""
    return Shape("mask", ((0, 0),), bitmap=bitmap)
