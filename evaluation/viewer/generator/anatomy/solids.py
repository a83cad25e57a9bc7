"""Model 3D solids as signed distance functions, in millimetres and negative inside."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating]
Patch = tuple[slice, slice]
Vector = Sequence[float]
REACH = 7.0  # Further than this from a solid's box, its distance is only known to be large.
_FAR = 1e4


class Points(NamedTuple):
    """The coordinates of a plane's pixels, by row and column. For speed, an axial plane has a single `z`."""

    x: Field
    y: Field
    z: Field

    def cut(self, patch: Patch) -> "Points":
        return Points(self.x[patch], self.y[patch], self.z[patch] if self.z.size > 1 else self.z)


@dataclass(frozen=True)
class Solid:
    """A 3D shape, given by its signed distance function and the corners of its bounding box."""

    distance: Callable[[Points], Field]
    low: Vector = (-_FAR,) * 3
    high: Vector = (_FAR,) * 3

    def __and__(self, other: "Solid") -> "Solid":
        low, high = tuple(map(max, self.low, other.low)), tuple(map(min, self.high, other.high))
        return Solid(lambda p: np.maximum(self.distance(p), other.distance(p)), low, high)

    def without(self, other: "Solid", rounding: float = 1) -> "Solid":
        """Subtract another solid from this one, rounding the new edges over `rounding` millimetres."""
        return Solid(
            lambda p: -_smooth_minimum(-self.distance(p), other.distance(p), rounding), self.low, self.high
        )

    def blended(self, other: "Solid", rounding: float) -> "Solid":
        """Join this solid with another, smoothing the seam over `rounding` millimetres."""
        low, high = tuple(map(min, self.low, other.low)), tuple(map(max, self.high, other.high))
        return Solid(lambda p: _smooth_minimum(self.distance(p), other.distance(p), rounding), low, high)

    def grown(self, by: float) -> "Solid":
        """Return the solid enlarged on all sides by `by` millimetres, or shrunk if that is negative."""
        low = [each - by for each in self.low]
        high = [each + by for each in self.high]
        return Solid(lambda p: self.distance(p) - by, low, high)

    def roughened(self, by: Callable[[Points], Field]) -> "Solid":
        """Return the solid with a texture added to its distance function, which makes its surface uneven."""
        return Solid(lambda p: self.distance(p) + by(p), self.low, self.high)

    def mirrored(self) -> "Solid":
        """Return the solid's mirror image on the other side of the body (x becomes -x)."""
        low, high = (-self.high[0], *self.low[1:]), (-self.low[0], *self.high[1:])
        return Solid(lambda p: self.distance(Points(-p.x, p.y, p.z)), low, high)

    def contains(self, points: Points) -> NDArray[np.bool_]:
        return union([self]).distance(points) < 0


def _smooth_minimum(a: Field, b: Field, rounding: float) -> Field:
    near = np.maximum(rounding - np.abs(a - b), 0)
    return np.asarray(np.minimum(a, b) - near * near / (4 * rounding))


class Boxes:
    """The bounding boxes of many solids, to find quickly which pixels of a plane each solid can touch."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        self.low = np.array([solid.low for solid in solids], np.float32) - REACH
        self.high = np.array([solid.high for solid in solids], np.float32) + REACH

    def patches(self, points: Points) -> Iterator[tuple[int, Patch]]:
        """Yield the index of each solid that is near a plane, with the rows and columns that it can touch."""
        near = np.flatnonzero((self.low[:, 2] <= points.z.max()) & (self.high[:, 2] >= points.z.min()))
        if near.size:
            low, high = self.low[near], self.high[near]
            # A single z has been compared already.
            axes = points if points.z.size > 1 else points[:2]
            all_rows, all_columns = (_spans(low, high, axes, across) for across in (1, 0))
            for index, rows, columns in zip(near.tolist(), all_rows, all_columns, strict=True):
                if rows and columns:
                    yield index, (rows, columns)


def _spans(low: Field, high: Field, axes: Sequence[Field], across: int) -> list[slice | None]:
    """Return the rows (`across` = 1) or the columns (0) of a plane that each box can touch."""
    met = np.ones((len(low), axes[0].shape[1 - across]), bool)
    for axis, values in enumerate(axes):
        met &= low[:, axis, None] <= values.max(across)
        met &= high[:, axis, None] >= values.min(across)
    starts, stops = met.argmax(1), met.shape[1] - met[:, ::-1].argmax(1)
    ends = zip(np.atleast_1d(met.any(1)).tolist(), starts.tolist(), stops.tolist(), strict=True)
    return [slice(start, stop) if touches else None for touches, start, stop in ends]


def union(solids: Sequence[Solid]) -> Solid:
    boxes = Boxes(solids)

    def distance(points: Points) -> Field:
        least = np.full(points.x.shape, _FAR, np.float32)
        for index, patch in boxes.patches(points):
            np.minimum(least[patch], solids[index].distance(points.cut(patch)), out=least[patch])
        return least

    return Solid(distance, (boxes.low.min(0) + REACH).tolist(), (boxes.high.max(0) - REACH).tolist())


def paired(solid: Solid) -> Solid:
    """Return the union of a solid and its mirror image on the other side of the body."""
    return union([solid, solid.mirrored()])


def slab(axis: int, low: float = -_FAR, high: float = _FAR) -> Solid:
    """Return the space between two planes at a right angle to an axis (0 for x, 1 for y, 2 for z)."""
    lows, highs = [-_FAR] * 3, [_FAR] * 3
    lows[axis], highs[axis] = low, high
    return Solid(lambda p: np.maximum(low - p[axis], p[axis] - high), lows, highs)


def ellipsoid(centre: Vector, radii: Vector, turn: float = 0) -> Solid:
    """Return an ellipsoid whose first axis is rotated from x toward y by `turn` degrees."""
    (cx, cy, cz), (a, b, c) = map(float, centre), map(float, radii)
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))

    def distance(p: Points) -> Field:
        x, y = p.x - cx, p.y - cy
        u = ((x * cos + y * sin) / a) ** 2
        v = ((y * cos - x * sin) / b) ** 2
        w = ((p.z - cz) / c) ** 2 + 1e-9
        level = np.sqrt(u + v + w)
        return np.asarray(level * (level - 1) / np.sqrt(u / a**2 + v / b**2 + w / c**2))

    dx, dy = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    return Solid(distance, (cx - dx, cy - dy, cz - c), (cx + dx, cy + dy, cz + c))


def loft(*sections: Vector, turn: float = 0, square: float = 0) -> Solid:
    """Return a solid that passes through axial ellipses, listed from the head down.

    Each ellipse is (z, x, y, first radius, second radius). `square`, from 0 to 1, fills out the corners.
    """
    levels, *columns = np.array(sections[::-1], np.float64).T
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    bottom, top = float(levels[0]), float(levels[-1])

    def distance(p: Points) -> Field:
        cx, cy, a, b = (np.interp(p.z, levels, column).astype(np.float32) for column in columns)
        x, y = p.x - cx, p.y - cy
        if turn:
            x, y = x * cos + y * sin, y * cos - x * sin
        u, v = (x / a) ** 2 + 1e-9, (y / b) ** 2
        level = np.sqrt(np.sqrt((u + v) ** 2 - 2 * square * u * v))
        side = (level - 1) * np.sqrt((u + v) / (u / a**2 + v / b**2))
        return np.asarray(np.maximum(side, np.maximum(bottom - p.z, p.z - top)))

    x, y, a, b = columns
    dx, dy = np.hypot(a * cos, b * sin), np.hypot(a * sin, b * cos)
    return Solid(distance, (min(x - dx), min(y - dy), bottom), (max(x + dx), max(y + dy), top))


def rod(start: Vector, end: Vector) -> Solid:
    """Return a tapered rod with round ends, between two balls given as (x, y, z, radius)."""
    (ax, ay, az, ar), (bx, by, bz, br) = map(float, start), map(float, end)
    dx = bx - ax
    dy = by - ay
    dz = bz - az
    widest = max(ar, br)
    squared = dx * dx + dy * dy + dz * dz + 1e-9

    def distance(p: Points) -> Field:
        x, y, z = p.x - ax, p.y - ay, p.z - az
        along = np.minimum(np.maximum((x * dx + y * dy + z * dz) / squared, 0), 1)
        away = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2)
        return np.asarray(away - (ar + along * (br - ar)))

    low = min(ax, bx) - widest, min(ay, by) - widest, min(az, bz) - widest
    return Solid(distance, low, (max(ax, bx) + widest, max(ay, by) + widest, max(az, bz) + widest))


def tube(*balls: Vector) -> Solid:
    """Return a tube with rounded bends, along a path of balls given as (x, y, z, radius)."""
    path = np.array(balls, np.float64)
    cuts = np.stack([0.75 * path[:-1] + 0.25 * path[1:], 0.25 * path[:-1] + 0.75 * path[1:]], 1)
    nodes = [balls[0], *cuts.reshape(-1, 4)[1:-1].tolist(), balls[-1]]
    return union([rod(start, end) for start, end in pairwise(nodes)])


def tree(root: Vector, tips: NDArray[np.float64], finest: float) -> Solid:
    """Return a vessel tree from a root ball (x, y, z, radius) to each tip. A branch to more tips is wider."""
    away = np.linalg.norm(tips - root[:3], axis=1)
    nodes = np.vstack([root[:3], tips[away.argsort()]])
    depth = np.r_[0, np.sort(away)]
    # A small cost for a parent's own depth makes branches run outward, and not wander.
    parents = [0] + [
        int((np.linalg.norm(nodes[:i] - nodes[i], axis=1) + 0.3 * depth[:i]).argmin())
        for i in range(1, len(nodes))
    ]
    fed = np.ones(len(nodes))
    for i in range(len(nodes) - 1, 0, -1):
        fed[parents[i]] += fed[i]
    radii = finest * fed ** (math.log(root[3] / finest) / math.log(fed[0]))
    return union(
        [rod((*nodes[parents[i]], 1.15 * radii[i]), (*nodes[i], radii[i])) for i in range(1, len(nodes))]
    )


def scatter(rng: np.random.Generator, count: int, centre: Vector, radii: Vector) -> NDArray[np.float64]:
    """Return `count` random positions, spread uniformly through an ellipsoid."""
    directions = rng.normal(size=(count, 3))
    directions *= np.cbrt(rng.random((count, 1))) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(directions * radii + centre)


def ripple(
    rng: np.random.Generator, length: float, size: float = 1, waves: int = 6
) -> Callable[[Points], Field]:
    """Return a smooth random 3D texture with mean 0, deviation `size` and wavelength near `length`."""
    directions = rng.normal(size=(waves, 3))
    directions *= (
        2
        * np.pi
        / length
        * rng.uniform(0.5, 1.5, (waves, 1))
        / np.linalg.norm(directions, axis=1, keepdims=True)
    )
    terms = np.column_stack([directions, rng.uniform(0, 2 * np.pi, waves)]).tolist()
    scale = size * math.sqrt(2 / waves)
    return lambda p: np.asarray(
        scale * sum(np.sin(a * p.x + b * p.y + (c * p.z + d)) for a, b, c, d in terms)
    )


def sideways(axis: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the right and down unit vectors of a plane whose unit normal points toward the head."""
    right = np.cross((0, 1, 0), axis)
    right /= np.linalg.norm(right)
    return right, np.cross(axis, right)
