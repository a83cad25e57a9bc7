"""Model a heart in diastole around its aortic root, in the patient's LPS millimetres."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.solids import (
    Field,
    Points,
    Solid,
    ellipsoid,
    ripple,
    rod,
    sideways,
    tube,
    union,
)
from evaluation.viewer.generator.anatomy.tissues import Structure

_OUTFLOW = -26  # Where the root's solid begins, in the left ventricle. The sinuses are widest at 0.
_ANNULUS = -13
_FLARE = 13  # From the junction to the ascending aorta's full width.


@dataclass(frozen=True)
class Root:
    """An aortic root. At its widest level it is three overlapping circles, one for each sinus of Valsalva."""

    centre: NDArray[np.float64]
    axis: NDArray[np.float64]
    turns: NDArray[np.float64]  # The angle of each sinus about the axis, in radians.
    offset: float  # The distance of the sinuses' centres from the axis.
    radii: NDArray[np.float64]
    rise: float  # From the widest level to the junction.
    waist: float  # The radius at the sinotubular junction.
    ascending: float

    @classmethod
    def draw(cls, rng: np.random.Generator, above: NDArray[np.float64]) -> "Root":
        """Create a random aortic root whose axis leans to the patient's right and passes through `above`."""
        lean, swing = np.radians([rng.uniform(24, 56), rng.uniform(-55, 25)])
        axis = np.array([-np.sin(lean) * np.cos(swing), np.sin(lean) * np.sin(swing), np.cos(lean)])
        width = rng.uniform(29, 47)
        waist = width * rng.uniform(0.36, 0.41)
        return cls(
            centre=above - 24 * axis,
            axis=axis,
            turns=np.radians(np.add((-100, 20, 140), rng.uniform(-18, 18))),
            offset=0.2 * width,
            radii=0.327 * width * rng.uniform(0.9, 1.08, 3),
            rise=rng.uniform(13, 17),
            waist=waist,
            ascending=waist * rng.uniform(1.14, 1.22),
        )

    def at(self, height: float, turn: float = 0, away: float = 0) -> NDArray[np.float64]:
        """Return the 3D position for cylindrical coordinates around the aortic root's axis: `height`, angle
        `turn` and radius `away`.
        """
        right, down = sideways(self.axis)
        return self.centre + height * self.axis + away * (math.cos(turn) * right + math.sin(turn) * down)

    def longest_chord(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the ends of the aortic root's longest diameter, through its two largest sinuses."""
        sinuses = [(self.at(0, t, self.offset), r) for t, r in zip(self.turns, self.radii, strict=True)]
        (a, first), (b, second) = max(combinations(sinuses, 2), key=lambda pair: pair[0][1] + pair[1][1])
        way = (b - a) / math.dist(a, b)
        return a - first * way, b + second * way

    def between(self, low: float, high: float) -> Solid:
        """Return the aortic root's lumen between two heights along its axis."""

        def distance(p: Points) -> Field:
            away, turn, height = self._to_cylindrical(p)
            return np.asarray(
                np.maximum(away - self._radius(turn, height), np.maximum(low - height, height - high))
            )

        return Solid(distance, (self.centre - 46).tolist(), (self.centre + 46).tolist())

    def leaflets(self) -> Solid:
        """Return the closed aortic valve, as three bowls that rise steeply to meet at the commissures."""

        def distance(p: Points) -> Field:
            away, turn, height = self._to_cylindrical(p)
            seam = away * np.abs(np.sin((turn - self.turns[0]) % (2 * np.pi / 3) - np.pi / 3))
            lift = 15 * np.exp(-seam / 2.6)
            return np.asarray(np.abs(height - _ANNULUS - 1 - lift) / np.hypot(1, lift / 2.6) - 0.4)

        return Solid(distance) & self.between(_ANNULUS - 2, 4)

    def _to_cylindrical(self, p: Points) -> tuple[Field, Field, Field]:
        x, y, z = (values - start for values, start in zip(p, self.centre.tolist(), strict=True))
        u, v, height = (
            a * x + b * y + c * z for a, b, c in np.array([*sideways(self.axis), self.axis]).tolist()
        )
        return np.hypot(u, v), np.arctan2(v, u), height

    def _radius(self, turn: Field, height: Field) -> Field:
        lobes = [
            self.offset * np.cos(turn - own) + np.sqrt(radius**2 - (self.offset * np.sin(turn - own)) ** 2)
            for own, radius in zip(self.turns.tolist(), self.radii.tolist(), strict=True)
        ]
        flare = _smoothstep((height - self.rise) / _FLARE) * (self.ascending - self.waist)
        plain = self.waist * (0.86 + 0.14 * _smoothstep(1 - height / _ANNULUS)) + flare
        bulge = np.cos(np.pi / 2 * np.minimum(np.maximum(height / self.rise, height / _ANNULUS), 1))
        return np.asarray(plain + bulge * (np.max(lobes, axis=0) - plain))


def _smoothstep(share: Field) -> Field:
    share = np.clip(share, 0, 1)
    return np.asarray(share * share * (3 - 2 * share))


def heart(rng: np.random.Generator, root: Root) -> list[Structure]:
    """Return the heart's chambers, great vessels, coronary arteries and aortic valve around a given root."""

    def ball(x: float, y: float, z: float, radius: float) -> list[float]:
        return [*(root.centre + np.array([x, y, z])).tolist(), radius]

    base = root.at(-37)
    apex = base + np.array([40, -32, -22])
    lumps = ripple(rng, 16, 0.7, 4)
    left = rod((*base, 21), (*apex, 11))
    right = tube(ball(-22, -22, -42, 19), ball(6, -36, -46, 18), ball(30, -46, -56, 10))
    outflow = tube(ball(4, -34, -38, 16), ball(20, -34, 4, 14), ball(24, -18, 34, 13), ball(24, 22, 52, 12))
    branches = tube(ball(-70, 40, 36, 8), ball(-20, 30, 42, 10), ball(24, 22, 52, 11), ball(58, 48, 50, 8))
    right_atrium = ellipsoid((root.centre + np.array([-38, 6, -26])).tolist(), (21, 26, 32))
    cava = tube(ball(-40, 10, -10, 11), ball(-46, 16, 30, 10), ball(-40, 10, 110, 9))
    veins = [
        tube(
            ball(4 + side * 18, 36, 2, 9),
            ball(4 + side * 44, 42, 2 + step, 6),
            ball(side * 72, 50, 2 * step, 3),
        )
        for side in (-1, 1)
        for step in (-10, 12)
    ]
    left_atrium = union([ellipsoid((root.centre + np.array([4, 33, -2])).tolist(), (33, 17, 24)), *veins])
    mitral = rod(ball(14, 30, -12, 13), (*(base + np.array([6, 6, 0])), 15))
    top = root.rise + _FLARE + 3  # So that the tube's round end stays clear of the waist.
    ascending = tube(
        (*root.at(top), root.ascending),
        (*root.at(top + 9), root.ascending),
        (*(root.at(top + 9) * (0.7, 0.7, 1) + root.centre * (0.3, 0.3, 0) + (0, 0, 34)), root.ascending),
        ball(6, 8, 125, 14),
    )
    aorta = union([root.between(_ANNULUS + 4, top + 1), ascending])
    chambers = union([left.grown(9), right, outflow, right_atrium])
    return [
        Structure("epicardial fat", chambers.grown(5), {0: "fat"}),
        Structure("right atrium", right_atrium.blended(cava, 6), {-1.5: "muscle", 0: "pulmonary"}),
        Structure(
            "right ventricle", right.blended(outflow, 8).roughened(lumps), {-3: "myocardium", 0: "pulmonary"}
        ),
        Structure("pulmonary arteries", branches, {0: "pulmonary"}),
        Structure("myocardium", left.grown(10), {0: "myocardium"}),
        Structure("left atrium", left_atrium, {-1.5: "muscle", 0: "artery"}),
        Structure("left ventricle", left.blended(mitral, 4).roughened(lumps), {0: "artery"}),
        Structure("aortic wall", aorta, {-3.5: "fat", -1.8: "muscle"}),
        Structure("aorta", union([root.between(_OUTFLOW, top + 1), ascending]), {0: "artery"}),
        Structure("coronary arteries", _coronaries(root), {0: "artery"}),
        Structure("leaflets", root.leaflets(), {0: "myocardium"}),
    ]


def _coronaries(root: Root) -> Solid:
    """Return a heart phantom's coronary arteries.

    They leave the aortic root between its sinuses and its sinotubular junction, where participants measure
    its diameters.
    """
    height = root.rise / 2
    rim = root.offset + float(root.radii.max())
    arteries = [
        tube(
            (*root.at(height, turn, root.waist - 2), 2.1),
            (*root.at(height, turn, rim + 6), 1.9),
            (*root.at(2, turn + bend, rim + 10), 1.7),
            (*root.at(-8, turn + 2 * bend, rim + 12), 1.1),
        )
        for turn, bend in ((root.turns[0], -0.5), (root.turns[1], -0.3), (root.turns[1], 0.3))
    ]
    return union(arteries)
