"""Lobed lesions of exact size in the patient's millimetres, and the axial slices that show them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluation.viewer.generator.anatomy import organs
from evaluation.viewer.generator.anatomy.body import Body, Plane, Pose
from evaluation.viewer.generator.anatomy.solids import Field, Points, Solid, Vector, ellipsoid
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.imaging.study import Image

_RIM = 180  # Points, where a rim must be exact.


@dataclass(frozen=True)
class Lump:
    """An ellipsoid with lobes. Its axial sections are all alike in shape."""

    centre: Vector
    radii: Vector
    turn: float  # Of its first axis from x toward y, in radians.
    lobes: Sequence[
        tuple[int, float, float]
    ] = ()  # How many go round, their share of the radius, their phase.

    @classmethod
    def draw(cls, rng: np.random.Generator, radii: Vector, unevenness: float) -> "Lump":
        lobes = [(n, unevenness * rng.uniform(1, 3) / n, rng.uniform(0, 2 * math.pi)) for n in (3, 4, 5, 7)]
        return cls((0, 0, 0), radii, rng.uniform(0, math.pi), lobes)

    def at(self, centre: Vector) -> "Lump":
        return replace(self, centre=[float(each) for each in centre])

    def scaled(self, by: float) -> "Lump":
        return replace(self, radii=[by * each for each in self.radii])

    @property
    def volume_ml(self) -> float:
        lobed = 1 + sum(share**2 for _, share, _ in self.lobes) / 2
        return 4 / 3 * math.pi * math.prod(self.radii) * lobed / 1000

    @property
    def solid(self) -> Solid:
        plain, (a, b, c) = ellipsoid((0, 0, 0), self.radii), self.radii
        cos, sin = math.cos(self.turn), math.sin(self.turn)

        def distance(p: Points) -> Field:
            x, y, z = (values - middle for values, middle in zip(p, self.centre, strict=True))
            u, v = x * cos + y * sin, y * cos - x * sin
            swell = self._swell(np.arctan2(v / b, u / a))
            return plain.distance(Points(u / swell, v / swell, z))

        wide = max(a, b) * (1 + sum(share for _, share, _ in self.lobes))
        reach = np.array([wide, wide, c])
        return Solid(distance, (self.centre - reach).tolist(), (self.centre + reach).tolist())

    def rim(self, z: float, count: int = _RIM) -> NDArray[np.float64]:
        """The positions around its section at this level."""
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        size = math.sqrt(max(0, 1 - ((z - self.centre[2]) / self.radii[2]) ** 2)) * self._swell(angles)
        u, v = size * self.radii[0] * np.cos(angles), size * self.radii[1] * np.sin(angles)
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        x, y = self.centre[0] + u * cos - v * sin, self.centre[1] + u * sin + v * cos
        return np.column_stack([x, y, np.full(count, z)])

    def longest(self) -> NDArray[np.float64]:
        """The ends of its longest axial diameter."""
        rim = self.rim(self.centre[2])
        return np.asarray(rim[list(divmod(int(np.linalg.norm(rim - rim[:, None], axis=2).argmax()), _RIM))])

    def mask(self, images: Sequence[Image], *, slabs: bool = False) -> Mask:
        """Cropped to its box. With `slabs`, a slice has whatever lies within its thickness."""
        solid, half = self.solid, images[0].thickness / 2
        near = [each for each in images if solid.low[2] - 2 * half < level(each) < solid.high[2] + 2 * half]
        left, top, right, bottom = map(int, geometry.bounds(on(near[0], "line", [solid.low, solid.high])))
        y, x = np.mgrid[top : bottom + 1, left : right + 1]
        flat = near[0].to_patient(x + 0.5, y + 0.5)
        levels = np.array([level(each) for each in near])[:, None, None]
        levels += slabs * np.clip(self.centre[2] - levels, -half, half)
        whole = Mask.over(near, solid.distance(Points(flat[..., 0], flat[..., 1], levels)) < 0)
        whole.affine[:3, 3] = flat[0, 0]
        return whole

    def _swell(self, angles: Field) -> Field:
        return np.asarray(1 + sum(share * np.cos(n * angles + phase) for n, share, phase in self.lobes))


def level(image: Image) -> float:
    return float(image.axes[0][2])


def on(image: Image, kind: Kind, positions: Iterable[ArrayLike]) -> Shape:
    return Shape(kind, tuple(image.from_patient(position)[0] for position in positions))


def depths(solid: Solid, places: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far inside it each place is."""
    return -np.asarray(solid.distance(Points(*places.T[..., None]))[:, 0], np.float64)


def posed(pose: Pose, place: Vector) -> list[float]:
    """Where a place of the standard body is in the patient. The warp is gentle, so the steps converge."""
    position = np.add(np.multiply(place, pose.scale), pose.shift)
    for _ in range(8):
        position += (place - np.ravel(pose.standard(Points(*position[:, None])))) * pose.scale
    return [float(each) for each in position]


def moved(body: Body, by: Vector, roll: float = 0) -> Body:
    """On the couch, which stays where it is."""
    x, y, z = np.add(body.pose.shift, by).tolist()
    return replace(body, pose=replace(body.pose, shift=(x, y, z), roll=body.pose.roll + roll))


def on_another_day(rng: np.random.Generator, body: Body) -> Body:
    """The gut lies otherwise, and holds other things."""
    gut = {each.name: each for each in organs.gut(rng)}
    return replace(body, structures=[gut.get(each.name, each) for each in body.structures])


def slices(centre: Vector, top: float, count: int, thickness: float, side: int, field: float) -> list[Plane]:
    """A reconstruction that is centred on this x and y."""
    x, y = (round(float(each), 1) for each in centre[:2])
    planes = ct_pet.axial(top, count, thickness, side, field)
    return [replace(plane, centre=(x, y, plane.centre[2])) for plane in planes]
