"""Model lung nodules of exactly known size, in the patient's millimetres."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evaluation.viewer.generator.anatomy.body import Plane
from evaluation.viewer.generator.anatomy.solids import Field, Points, Solid, ellipsoid
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image

_SOLID_HU, _GROUND_GLASS_HU = 35, -540
_DEPTHS = (-0.4, -0.2, 0, 0.2, 0.4)  # Through a slice, in thicknesses.
_MASK_STEP = 0.5


@dataclass(frozen=True)
class Nodule:
    """A lobed lung nodule. It fits inside an ellipse and touches all four axis ends, so its size is exact."""

    long: float
    short: float
    solid: float  # Its solid part's share of each diameter: 0 for ground glass, and 1 for a solid one.
    turn: float  # The direction of the long axis, from x toward y, in radians.
    lobes: float  # The phase of the lobes, in radians.
    centre: tuple[float, float, float] = (0, 0, 0)

    @classmethod
    def draw(cls, rng: np.random.Generator, long: float, short: float, solid: float) -> "Nodule":
        return cls(long, short, solid, rng.uniform(0, math.pi), rng.uniform(0, 2 * math.pi))

    def scaled(self, by: float) -> "Nodule":
        return replace(self, long=self.long * by, short=self.short * by)

    def axes(self, image: Image) -> list[Shape]:
        """Return the nodule's long and short axis as lines on the slice through its centre."""
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        halves = np.array([cos, sin, 0]) * self.long / 2, np.array([-sin, cos, 0]) * self.short / 2
        return [
            Shape("line", tuple(image.from_patient(self.centre + way * half)[0] for way in (-1, 1)))
            for half in halves
        ]

    def mask(self) -> Mask:
        count = math.ceil(self.long / 2 / _MASK_STEP) + 1
        z, y, x = np.mgrid[(slice(-count, count + 1),) * 3].astype(np.float32) * _MASK_STEP
        affine = np.diag([_MASK_STEP] * 3 + [1])
        affine[:3, 3] = np.subtract(self.centre, count * _MASK_STEP)
        return Mask(self._outline().distance(Points(x, y, z)) < 0, affine)

    def paint(self, hu: Field, plane: Plane) -> None:
        """Paint the nodule into the HU array of an axial slice, with partial volume."""
        left, top, level = (plane.corner - self.centre).tolist()
        reach = self.long / 2 + 2
        if abs(level) > reach + plane.thickness:
            return
        x, y = (start + np.arange(plane.side, dtype=np.float32) * plane.spacing for start in (left, top))
        patch = np.ix_(np.abs(y) < reach, np.abs(x) < reach)
        y, x = np.meshgrid(y[patch[0].ravel()], x[patch[1].ravel()], indexing="ij")
        layers = (Points(x, y, np.full_like(x, level + depth * plane.thickness)) for depth in _DEPTHS)
        hu[patch] = sum(self._blend_over(hu[patch], points, plane.spacing) for points in layers) / len(
            _DEPTHS
        )

    def _blend_over(self, lung: Field, p: Points, edge: float) -> Field:
        if self.solid < 1:
            haze = (0.5 - self._outline().distance(p) / (2 * edge)).clip(0, 1)
            mottle = 35 * np.sin(1.1 * p.x + 2 * np.sin(0.7 * p.y) + p.z) * np.sin(0.9 * p.y + self.lobes)
            lung = lung + haze * (_GROUND_GLASS_HU + mottle - lung)
        if self.solid > 0:
            core = (0.5 - self.scaled(self.solid)._outline().distance(p) / edge).clip(0, 1)
            lung = lung + core * (_SOLID_HU - lung)
        return lung

    def _outline(self) -> Solid:
        """Return this lung nodule's lobed 3D shape, centred on the origin."""
        a, b = self.long / 2, self.short / 2
        height = min(b, max(0.6 * b, 6))  # A large one is flat, so that its widest slice is beyond doubt.

        def dents(p: Points) -> Field:
            angle = np.arctan2(p.y, p.x) - self.turn
            depth = 0.17 * np.minimum(np.hypot(p.x, p.y), b)
            return np.asarray(depth * np.sin(2 * angle) ** 2 * (0.5 + 0.5 * np.sin(5 * angle + self.lobes)))

        return ellipsoid((0, 0, 0), (a, b, height), math.degrees(self.turn)).roughened(dents)
