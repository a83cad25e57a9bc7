"""Compute lengths, angles, areas and overlaps of shapes. A pixel is inside a shape if its centre is."""

import math
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from evaluation.viewer.imaging.shapes import Point, Shape

Spacing = tuple[float, float]  # Millimetres along x, and along y.
Bounds = tuple[float, float, float, float]  # Left, top, right and bottom.


def length(a: Point, b: Point, spacing: Spacing = (1, 1)) -> float:
    return math.hypot((b[0] - a[0]) * spacing[0], (b[1] - a[1]) * spacing[1])


def angle_between(a: Shape, b: Shape, spacing: Spacing = (1, 1)) -> float:
    """Return the acute angle between two lines, from 0 to 90 degrees."""
    first, second = (
        math.atan2((end[1] - start[1]) * spacing[1], (end[0] - start[0]) * spacing[0])
        for start, end in (a.points, b.points)
    )
    turn = math.degrees(first - second) % 180
    return min(turn, 180 - turn)


def centre(shape: Shape) -> Point:
    x, y = np.mean(shape.points, axis=0)
    return float(x), float(y)


def bounds(shape: Shape) -> Bounds:
    """Return a shape's bounding box as left, top, right and bottom, in pixels."""
    xs, ys = zip(*outline(shape), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def outline(shape: Shape) -> list[Point]:
    """Return points along a shape's edge. For a mask, return the two corners of its bounding box."""
    if shape.bitmap is not None:
        (left, top) = shape.points[0]
        (height, width) = shape.bitmap.shape
        return [(left, top), (left + width, top + height)]
    if shape.kind != "ellipse":
        return list(shape.points)
    first, second = _half_axes(shape)
    turns = np.linspace(0, 2 * np.pi, 180, endpoint=False)[:, None]
    return [(x, y) for x, y in (centre(shape) + np.cos(turns) * first + np.sin(turns) * second).tolist()]


def smooth_polygon(shape: Shape) -> Shape:
    """Smooth a polygon with a closed cubic spline, about as Horos draws it. Other shapes are unchanged."""
    if shape.kind != "polygon":
        return shape
    ring = np.array([*shape.points, shape.points[0]])
    ring = ring[np.r_[np.linalg.norm(np.diff(ring, axis=0), axis=1) > 1e-3, True]]
    if len(ring) < 4:
        return shape
    ring[-1] = ring[0]
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(ring, axis=0), axis=1))]
    steps = np.linspace(0, along[-1], max(200, len(ring)), endpoint=False)
    curve = CubicSpline(along, ring, bc_type="periodic")(steps)
    return replace(shape, points=tuple((x, y) for x, y in curve.tolist()))


def area(shape: Shape, spacing: Spacing = (1, 1)) -> float:
    """Return a shape's area in square pixels, or in mm² if the pixel spacing is given. Open shapes have 0."""
    if shape.bitmap is not None:
        return int(shape.bitmap.sum()) * spacing[0] * spacing[1]
    if shape.kind == "ellipse":
        return math.pi * abs(_cross(*_half_axes(shape))) * spacing[0] * spacing[1]
    return float(_valid_polygon(shape).area) * spacing[0] * spacing[1]


def overlap(a: Shape, b: Shape) -> float:
    """Return the intersection over union (IoU) of two closed shapes, or 0 if both are empty."""
    first, second = _valid_polygon(a), _valid_polygon(b)
    union = first.union(second).area
    return float(first.intersection(second).area / union) if union else 0.0


def rasterize(shape: Shape, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Return a boolean image of `size` (rows, columns) that is true inside a shape and on its edge."""
    inside = np.zeros(size, bool)
    left, top, right, bottom = bounds(shape)
    rows, columns = (
        slice(*np.clip([math.floor(low) - 1, math.ceil(high) + 1], 0, side))
        for low, high, side in ((top, bottom, size[0]), (left, right, size[1]))
    )
    y, x = np.ogrid[rows, columns]
    inside[rows, columns] = _contains_pixels(shape, x, y)
    return inside


def _contains_pixels(shape: Shape, x: NDArray[np.intp], y: NDArray[np.intp]) -> NDArray[np.bool_]:
    if shape.bitmap is not None:
        (left, top) = map(round, shape.points[0])
        (height, width) = shape.bitmap.shape
        framed = np.pad(shape.bitmap, 1)
        return np.asarray(framed[np.clip(y - top + 1, 0, height + 1), np.clip(x - left + 1, 0, width + 1)])
    if shape.kind != "ellipse":
        # Skip `make_valid`: it would not change the result, and can take minutes on a scribble.
        return np.asarray(shapely.intersects_xy(_raw_polygon(shape), x + 0.5, y + 0.5))
    first, second = _half_axes(shape)
    if not (scale := _cross(first, second)):
        return np.asarray(False)
    across = x + 0.5 - centre(shape)[0]
    down = y + 0.5 - centre(shape)[1]
    along = (across * second[1] - down * second[0]) / scale, (down * first[0] - across * first[1]) / scale
    return np.asarray(along[0] ** 2 + along[1] ** 2 <= 1 + 1e-9)


def _half_axes(shape: Shape) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    a, b, c, d = np.array(shape.points, np.float64)
    return (b - a) / 2, (d - c) / 2


def _cross(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(a[0] * b[1] - a[1] * b[0])


def _valid_polygon(shape: Shape) -> shapely.Geometry:
    return shapely.make_valid(_raw_polygon(shape))


def _raw_polygon(shape: Shape) -> shapely.Geometry:
    closed = shape.kind in ("polygon", "ellipse") and len(shape.points) > 2
    return shapely.Polygon(outline(shape) if closed else None)
