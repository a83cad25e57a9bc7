"""Model a carotid bifurcation with a plaque in its bulb, in the patient's LPS millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline, PchipInterpolator

from evaluation.viewer.generator.anatomy.solids import Field, Points, Solid, ellipsoid, tube, union
from evaluation.viewer.generator.anatomy.tissues import Structure

THROAT = 1.5  # The lumen is at its narrowest this far above and below the stenosis's centre.
NORMAL = 32  # From this far above the bifurcation, the internal carotid has one width.
_HEIGHTS = np.arange(-60, 100, 0.25)


@dataclass(frozen=True)
class Vessel:
    """A blood vessel that runs toward the head, with a circular cross-section of varying radius."""

    course: NDArray[np.float64]  # x, y and z, at close steps.
    radii: NDArray[np.float64]

    def at(self, z: float) -> NDArray[np.float64]:
        return np.array([np.interp(z, self.course[:, 2], column) for column in self.course.T])

    def direction(self, z: float) -> NDArray[np.float64]:
        step = self.at(z + 0.5) - self.at(z - 0.5)
        return np.asarray(step / np.linalg.norm(step))

    @property
    def solid(self) -> Solid:
        xs, ys, zs = self.course.T
        slopes = np.gradient(xs, zs), np.gradient(ys, zs)

        def distance(p: Points) -> Field:
            x, y, dx, dy = (np.interp(p.z, zs, column) for column in (xs, ys, *slopes))
            foot = np.clip(p.z + ((p.x - x) * dx + (p.y - y) * dy) / (1 + dx * dx + dy * dy), zs[0], zs[-1])
            x, y, radius = (np.interp(foot, zs, column) for column in (xs, ys, self.radii))
            return np.asarray(np.sqrt((p.x - x) ** 2 + (p.y - y) ** 2 + (p.z - foot) ** 2) - radius)

        widest = self.radii.max()
        return Solid(distance, (self.course.min(0) - widest).tolist(), (self.course.max(0) + widest).tolist())


@dataclass(frozen=True)
class Carotid:
    """One side's carotid arteries, with a stenosis in the internal carotid and the structures around it."""

    fork: NDArray[np.float64]
    lumen: Vessel  # The lumen of the common and the internal carotid.
    narrowest: float  # The z of the stenosis.
    around: list[Structure]  # These are painted first, so that they cover neither side's lumen.
    arteries: list[Structure]

    @classmethod
    def draw(
        cls, rng: np.random.Generator, side: int, middle: NDArray[np.float64], residual: float, distal: float
    ) -> "Carotid":
        """Create one side's random carotid arteries, given the lumen's diameter in mm at a stenosis and
        beyond it.

        `side` is -1 for the right and 1 for the left. `middle` is the origin of the neck.
        """
        fork = middle + rng.uniform((25, -7, -8), (29, -3, 6)) * (side, 1, 1)

        def vessel(nodes: ArrayLike, widths: ArrayLike) -> Vessel:
            """Build an artery from its centreline's (height, outward, backward) points and its (height,
            diameter) pairs, in mm from the carotid bifurcation.
            """
            heights, *offsets = np.transpose(nodes)
            levels = _HEIGHTS[(heights[0] <= _HEIGHTS) & (heights[-1] >= _HEIGHTS)]
            x, y = (CubicSpline(heights, each, bc_type="natural")(levels) for each in offsets)
            radii = PchipInterpolator(*np.transpose(widths))(levels) / 2
            return Vessel(fork + np.column_stack([side * x, y, levels]), radii)

        out, back = rng.uniform(2, 6), rng.uniform(6.5, 9)
        bends = [(36, out + rng.uniform(-2, 3), back + 2), (58, rng.uniform(-5, 0), rng.uniform(3, 7))]
        course = [(-60, -3, -2), (-24, -1, -1), (-4, 0, 0.5), (18, out, back), *bends, (100, 1, 6)]
        common, bulb = 1.35 * distal, 1.5 * distal
        widths = [(-60, common), (-14, common), (2, bulb), (14, bulb), (NORMAL - 1, distal), (100, distal)]
        artery = vessel(course, widths)
        level = round(4 * rng.uniform(12, 18)) / 4
        lumen, calcium = _add_plaque(rng, artery, fork[2] + level, residual / 2)
        external = vessel(
            [(-8, 0, -0.5), (4, -1.5, -4), (18, -2, -8.5), (40, 5, -9), (65, 15, -8), (100, 20, -8)],
            [(-8, 5), (10, 4.4), (45, 3.4), (100, 2.8)],
        )
        width = rng.uniform(9, 13)
        jugular = vessel(
            [(-60, 9, 3), (-10, 12, 8), (18, out + 9, back + 9), (58, 9, 15), (100, 8, 14)],
            [(-60, width), (100, 0.75 * width)],
        )
        branches = union([external.solid, *_branches(external, side, fork[2])])
        around = [
            Structure("jugular vein", jugular.solid, {-1: "fat", 0: "vein"}),
            Structure("carotid sheath", union([artery.solid, external.solid]).grown(2), {0: "fat"}),
            Structure("carotid wall", union([artery.solid, external.solid]).grown(0.8), {0: "plaque"}),
            Structure("calcium", calcium, {0: "calcium"}),
        ]
        arteries = [Structure("carotid arteries", union([lumen.solid, branches]), {0: "artery"})]
        return cls(fork, lumen, fork[2] + level, around, arteries)


def _add_plaque(rng: np.random.Generator, artery: Vessel, z: float, radius: float) -> tuple[Vessel, Solid]:
    """Narrow an artery with an off-centre plaque. Return the remaining lumen and a fleck of calcium.

    The calcium is too far from the lumen to blur into it.
    """
    taper = np.clip((np.abs(artery.course[:, 2] - z) - THROAT) / rng.uniform(7, 9), 0, 1)
    plaque = np.cos(taper * np.pi / 2) ** 2
    turn = rng.uniform(0, 2 * np.pi)
    full = float(np.interp(z, artery.course[:, 2], artery.radii))
    aside = np.array([np.cos(turn), np.sin(turn), 0])
    lumen = Vessel(
        artery.course + 0.45 * (full - radius) * plaque[:, None] * aside,
        artery.radii + plaque * (radius - artery.radii),
    )
    fleck = ellipsoid((artery.at(z) - full * aside).tolist(), (1.1, 2.4, 3.5), float(np.degrees(turn)))
    return lumen, (fleck & artery.solid.grown(0.6)).without(lumen.solid.grown(1.3), 0.3)


def _branches(external: Vessel, side: int, fork: float) -> list[Solid]:
    """Return the superior thyroid, lingual and facial arteries, which identify the external carotid."""
    courses = {
        3: [(0, 0, 0, 1), (-3, -7, 1, 0.9), (-5, -11, -12, 0.8), (-6, -12, -40, 0.7)],
        15: [(0, 0, 0, 1.3), (-4, -8, 4, 1.2), (-9, -18, 0, 1), (-14, -40, 10, 0.8)],
        25: [(0, 0, 0, 1.4), (1, -9, 6, 1.3), (6, -20, -2, 1.2), (16, -34, -10, 1)],
    }
    return [
        tube(*(np.multiply(balls, (side, 1, 1, 1)) + np.append(external.at(fork + height), 0)).tolist())
        for height, balls in courses.items()
    ]
