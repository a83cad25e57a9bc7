"""Model lobed lesions of exactly known size, and position lesions and scan planes in a synthetic patient."""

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

_RIM = 180  # The number of points on an outline that must be exact.


@dataclass(frozen=True)
class Lump:
    """A lesion shaped like an ellipsoid with lobes. All its axial cross-sections have the same shape."""

    centre: Vector
    radii: Vector
    turn: float  # The direction of the first axis, from x toward y, in radians.
    # Each entry is a number of lobes, their size as a fraction of the radius, and their phase.
    lobes: Sequence[tuple[int, float, float]] = ()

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
        plain = ellipsoid((0, 0, 0), self.radii)
        (a, b, c) = self.radii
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
        """Return `count` positions around the lesion's outline at the height `z`."""
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        size = math.sqrt(max(0, 1 - ((z - self.centre[2]) / self.radii[2]) ** 2)) * self._swell(angles)
        u, v = size * self.radii[0] * np.cos(angles), size * self.radii[1] * np.sin(angles)
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        x = self.centre[0] + u * cos - v * sin
        y = self.centre[1] + u * sin + v * cos
        return np.column_stack([x, y, np.full(count, z)])

    def longest(self) -> NDArray[np.float64]:
        """Return the two ends of the lesion's longest axial diameter."""
        rim = self.rim(self.centre[2])
        return np.asarray(rim[list(divmod(int(np.linalg.norm(rim - rim[:, None], axis=2).argmax()), _RIM))])

    def mask(self, images: Sequence[Image], *, slabs: bool = False) -> Mask:
        """Return this lesion's 3D mask on the voxel grid of `images`, cropped to its bounding box.

        With `slabs`, each slice includes everything within its thickness, and not only its middle plane.
        """
        solid, half = self.solid, images[0].thickness / 2
        near = [
            each for each in images if solid.low[2] - 2 * half < slice_height(each) < solid.high[2] + 2 * half
        ]
        left, top, right, bottom = map(
            int, geometry.bounds(project_shape(near[0], "line", [solid.low, solid.high]))
        )
        y, x = np.mgrid[top : bottom + 1, left : right + 1]
        flat = near[0].to_patient(x + 0.5, y + 0.5)
        levels = np.array([slice_height(each) for each in near])[:, None, None]
        levels += slabs * np.clip(self.centre[2] - levels, -half, half)
        whole = Mask.from_images(near, solid.distance(Points(flat[..., 0], flat[..., 1], levels)) < 0)
        whole.affine[:3, 3] = flat[0, 0]
        return whole

    def _swell(self, angles: Field) -> Field:
        return np.asarray(1 + sum(share * np.cos(n * angles + phase) for n, share, phase in self.lobes))


def slice_height(image: Image) -> float:
    """Return the z of an axial image, in millimetres."""
    return float(image.axes[0][2])


def project_shape(image: Image, kind: Kind, positions: Iterable[ArrayLike]) -> Shape:
    """Project 3D positions (LPS millimetres) onto an image, and return them as an annotation in pixel
    coordinates.
    """
    return Shape(kind, tuple(image.from_patient(position)[0] for position in positions))


def depths(solid: Solid, places: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far inside a solid each position is, in millimetres. The depth is negative outside."""
    return -np.asarray(solid.distance(Points(*places.T[..., None]))[:, 0], np.float64)


def to_patient(pose: Pose, place: Vector) -> list[float]:
    """Convert a position in the generic body phantom to millimetres in one synthetic patient.

    The scale, shift, roll and warp in `pose` are defined in the other direction, so they are inverted
    iteratively.
    """
    position = np.add(np.multiply(place, pose.scale), pose.shift)
    for _ in range(8):
        position += (place - np.ravel(pose.standard(Points(*position[:, None])))) * pose.scale
    return [float(each) for each in position]


def move_body(body: Body, by: Vector, roll: float = 0) -> Body:
    """Return a copy of a body phantom that is shifted and rolled on the scanner's couch.

    The couch does not move.
    """
    x, y, z = np.add(body.pose.shift, by).tolist()
    return replace(body, pose=replace(body.pose, shift=(x, y, z), roll=body.pose.roll + roll))


def on_another_day(rng: np.random.Generator, body: Body) -> Body:
    """Return a copy of a body phantom with a new random arrangement of the bowel and its contents, as at a
    later scan.
    """
    gut = {each.name: each for each in organs.gut(rng)}
    return replace(body, structures=[gut.get(each.name, each) for each in body.structures])


def centred_slices(
    centre: Vector, top: float, count: int, thickness: float, side: int, field: float
) -> list[Plane]:
    """Return contiguous axial planes that are centred on the x and y of `centre`."""
    x, y = (round(float(each), 1) for each in centre[:2])
    planes = ct_pet.axial(top, count, thickness, side, field)
    return [replace(plane, centre=(x, y, plane.centre[2])) for plane in planes]
