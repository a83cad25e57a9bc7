"""Draw the bones of a trunk for a frontal radiograph.

T1 is at the origin, and side -1 is the patient's right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evaluation.viewer.generator.xray.radiography import Curve, Film, Layer, curve

LEVELS = (*(f"C{n}" for n in range(3, 8)), *(f"T{n}" for n in range(1, 13)), *(f"L{n}" for n in range(1, 6)))
T1, T12, L5 = (LEVELS.index(level) for level in ("T1", "T12", "L5"))
SIDES = (-1, 1)
_WALL = curve(
    [(0.30, -12), (0.52, 12), (0.71, 45), (0.84, 88), (0.93, 145), (0.985, 215), (1, 280), (0.96, 400)]
)


@dataclass(frozen=True)
class Vertebra:
    centre: tuple[float, float]
    width: float
    height: float
    tilt: float  # In radians; positive where the patient's left is the lower.
    wedge: float  # The upper endplate tilts by this much less, and the lower by this much more.
    turn: float  # The rotation about its own axis, as the pedicles' shift in half widths.

    def at(self, points: ArrayLike) -> Curve:
        """Convert points from millimetres across and down this tilted vertebra to positions on the simulated
        radiograph.
        """
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        return np.asarray(np.asarray(points) @ np.array([(cos, sin), (-sin, cos)]) + self.centre)

    @property
    def corners(self) -> Curve:
        """Return the vertebra's corners clockwise from the top left. The first two are the upper endplate."""
        signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
        half, slope = self.width / 2, math.tan(self.wedge)
        return self.at([(x * half, y * (self.height / 2 + x * half * slope)) for x, y in signs])


@dataclass(frozen=True)
class Skeleton:
    spine: Sequence[Vertebra]
    half_width: float  # Half the width of the rib cage.
    droop: float  # How steeply the ribs slope down. The usual value is 1.

    def middle(self, y: ArrayLike, follow: float = 0.3) -> Curve:
        """Return the x of a trunk's midline at height `y` on a simulated radiograph.

        The midline bends by the fraction `follow` of the spine's sideways curve.
        """
        xs, ys = self._centres
        straight = np.interp(np.asarray(y), ys[[T1, L5]], xs[[T1, L5]])
        return np.asarray(straight + follow * (np.interp(np.asarray(y), ys, xs) - straight))

    def wall(self, side: int, y: ArrayLike, share: ArrayLike = 1) -> Curve:
        """Return points on a simulated radiograph at the heights `y`, the fraction `share` of the way from
        the trunk's midline to the ribs.
        """
        reach = self.half_width * np.interp(np.asarray(y) * 270 / self.length, _WALL[:, 1], _WALL[:, 0])
        return np.stack([self.middle(y) + side * reach * np.asarray(share), np.asarray(y)], axis=-1)

    def beside(self, side: int, points: ArrayLike) -> Curve:
        """Convert points from millimetres outward and down in an average trunk to positions in this trunk."""
        out, y = (np.asarray(points) * (self.half_width / 135, self.length / 270)).T
        return np.stack([self.middle(y) + side * out, y], axis=-1)

    @property
    def length(self) -> float:
        return self.spine[T12].centre[1]

    @cached_property
    def _centres(self) -> Curve:
        return np.array([each.centre for each in self.spine]).T


def skeleton(rng: np.random.Generator, tilts: ArrayLike) -> Skeleton:
    """Build a random skeleton whose vertebrae have the given tilts, in degrees.

    The end vertebrae of a curve are not wedged.
    """
    size = rng.uniform(0.94, 1.06)
    tilt = np.radians(np.asarray(tilts))
    heights, discs, widths = (
        size * np.interp(range(len(LEVELS)), (0, T1, T1 + 4, T12, T12 + 2, L5), values)
        for values in ((12, 16, 18, 23, 26, 26), (4, 4.6, 5, 7, 9, 10), (22, 29, 28, 39, 43, 49))
    )
    steps = (heights[:-1] + heights[1:]) / 2 + discs[:-1]
    between = (tilt[:-1] + tilt[1:]) / 2
    x, y = (np.r_[0, np.cumsum(steps * part)] for part in (-np.sin(between), np.cos(between)))
    change = np.diff(tilt)
    wedges = np.r_[0, np.where(change[:-1] * change[1:] > 0, (change[:-1] + change[1:]) / 8, 0), 0]
    turns = np.clip(np.gradient(tilt), -0.25, 0.25)
    columns = (each.tolist() for each in (x - x[T1], y - y[T1], widths, heights, tilt, wedges, turns))
    spine = [Vertebra((row[0], row[1]), *row[2:]) for row in zip(*columns, strict=True)]
    return Skeleton(spine, size * rng.uniform(124, 142), rng.uniform(0.85, 1.15))


def spine(film: Film, bones: Skeleton) -> Layer:
    layer = film.blank()
    for level, each in enumerate(bones.spine):
        _vertebra(film, layer, each)
        if level < T1:
            reach = 9.0
        elif level > T12:
            reach = 17.0
        else:
            reach = np.interp(level, (T1, T12), (17, 5))
        for side in SIDES:
            process = each.at(
                [(side * (each.width / 2 + out), -1 - out / 8) for out in (-3, reach / 2, reach)]
            )
            film.shaft(layer, process, (4.5, 3.6, 3.4), (0.1, 0.25, 0.2))
    return layer


def _vertebra(film: Film, onto: Layer, bone: Vertebra) -> None:
    patch, x, y = film.around(bone.corners, 14)
    x = x - bone.centre[0]
    y = y - bone.centre[1]
    cos = math.cos(bone.tilt)
    sin = math.sin(bone.tilt)
    across = x * cos + y * sin
    down = y * cos - x * sin
    half = bone.width / 2
    rise = bone.height / 2 + across * math.tan(bone.wedge)
    to_plate = rise - np.abs(down)
    to_side = half * (0.86 + 0.14 * np.minimum(np.abs(down / rise), 1) ** 2.5) - np.abs(across)
    inside = np.clip(np.minimum(to_plate, to_side) / 0.7 + 0.5, 0, 1)
    depth = np.sqrt(np.clip(1 - (across / half) ** 2, 0, 1))
    cortex = 0.75 * np.exp(-((to_plate / 1.3) ** 2)) + 0.35 * np.exp(-((to_side / 1.5) ** 2))
    shadow = inside * (0.45 + 0.3 * depth + cortex)
    shift = bone.turn * half
    for side in SIDES:
        ring = np.hypot(
            (across - shift - side * 0.56 * half) / (0.19 * half), down / (0.24 * bone.height) + 0.6
        )
        shadow += 0.36 * np.exp(-(((ring - 1) / 0.3) ** 2))
        facet = np.hypot(
            (across - shift - side * 0.45 * half) / (0.3 * half), down / (0.5 * bone.height) - 0.8
        )
        shadow += 0.13 * np.clip(4 * (1 - facet), 0, 1)
    spinous = np.hypot((across - 1.8 * shift) / 2.6, down / (0.3 * bone.height) - 0.9)
    onto[patch] += shadow + 0.26 * np.exp(-(((spinous - 0.8) / 0.4) ** 2))


def ribs(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    """Draw twelve pairs of ribs. The upper ten pairs also have a fainter front part."""
    layer = film.blank()
    for number, root in enumerate(bones.spine[T1 : T12 + 1], 1):
        radius = float(np.interp(number, (1, 3, 8, 12), (5, 4.6, 6, 4.4)))
        for side in SIDES:
            back, front = _rib(rng, bones, root, number, side)
            if number > 10:
                film.shaft(
                    layer, curve(back[: 15 - number], 9), (3.6, radius, radius, 2.5), (1, 1.2, 1.1, 0.8)
                )
                continue
            radii = radius * np.array((0.65, 0.95, 1, 0.95, 0.8, 0.9, 1.1, 1.15))
            film.shaft(layer, curve([*back, *front], 24), radii, (0.8, 1, 0.95, 1.1, 1.5, 0.7, 0.4, 0.05))
    return layer


def _rib(
    rng: np.random.Generator, bones: Skeleton, root: Vertebra, number: int, side: int
) -> tuple[Curve, Curve]:
    x, y = root.at((side * (root.width / 2 + 1), -root.height / 4))
    drop = bones.droop * np.interp(number, (1, 4, 9, 12), (20, 34, 52, 92)) + rng.normal(0, 1.2)
    lean = side * root.tilt * np.array((0, 18, 26, 26, 24))
    arch = np.interp(number, (1, 7, 12), (-0.16, -0.03, 0.2))
    ys = y + lean + drop * np.array((0, arch, 0.2 + 1.3 * arch, 0.62 + 0.6 * arch, 1))
    xs = x + (bones.wall(side, ys[-1])[0] - x) * np.array((0, 0.28, 0.62, 0.9, 1))
    ahead = ys[-1] + np.array((17, 35, 46)) * np.interp(number, (1, 5), (0.65, 1.1))
    shares = np.array((0.94, 0.72, np.interp(number, (1, 6, 10), (0.42, 0.45, 0.6))))
    axis = bones.middle(ahead)
    return np.c_[xs, ys], np.c_[axis + (xs[-1] - axis) * shares, ahead]


def shoulders(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    """Draw the clavicles, scapulae and upper arms. A scapula's inner border can mimic a pleural line."""
    layer, blades = film.blank(), []
    for side in SIDES:
        lift, inner = rng.uniform(-5, 5), rng.uniform(80, 108)
        clavicle = [(20, 50), (48, 42), (85, 26 + lift), (120, 17 + lift), (152, 8 + lift)]
        film.shaft(
            layer, curve(bones.beside(side, clavicle), 14), (9, 6, 5.5, 5.5, 6.5), (0.8, 1.4, 1.4, 0.9)
        )
        blade = [(inner + 6, 30), (inner - 2, 60), (inner + 4, 110), (inner + 22, 160), (inner + 36, 150)]
        blades.append(curve(bones.beside(side, [*blade, (146, 85), (154, 50), (135, 32)]), closed=True))
        border = [(inner + 33, 148), (inner / 2 + 88, 108), (149, 66)]
        film.shaft(layer, curve(bones.beside(side, border), 8), (3, 5, 9), (0.1, 0.5, 0.3))
        ridge = [(inner + 10, 52), (135, 34 + lift), (172, 14 + lift)]
        film.shaft(layer, curve(bones.beside(side, ridge), 8), (2, 4, 7), (0.1, 0.6, 0.7))
        arm = [(176, 47 + lift), (186, 68), (196, 100), (217, 170), (248, 270)]
        film.shaft(layer, curve(bones.beside(side, arm), 16), (22, 13, 11, 10, 10, 10), (1.3, 1.6, 2, 2))
    return layer + 0.5 * film.fill(*blades, edge=1.2)


def pelvis(film: Film, bones: Skeleton) -> Layer:
    base = np.array(bones.spine[L5].centre) + np.array((0, bones.spine[L5].height / 2 + 10))
    wing = [(40, 4), (52, -16), (88, -28), (122, -12), (137, 22), (124, 48), (108, 78), (108, 104), (84, 150)]
    wing += [(8, 160), (8, 142), (44, 126), (62, 96), (58, 66), (40, 44)]
    half = np.array([(24, 0), (50, 0), (50, 34), (34, 62), (14, 88)])
    holes = [
        curve(
            base
            + np.array((side * (19 - row), 22 + 19 * row))
            + np.array([(-5, 0), (0, -4), (5, 0), (0, 4)]),
            closed=True,
        )
        for side in SIDES
        for row in range(3)
    ]
    wings = film.fill(*(curve(base + np.array(wing) * (side, 1), 120, closed=True) for side in SIDES))
    sacrum = film.fill(curve(base + np.r_[half, half[::-1] * (-1, 1)], closed=True))
    sacrum = sacrum - 0.4 * film.fill(*holes, edge=1)
    layer = wings * (1.2 - 0.4 * film.blur(wings, 3) - 0.55 * film.blur(wings, 16))
    layer = layer + 0.4 * film.blur(sacrum, 1.2)
    for side in SIDES:
        femur = base + np.array([(92, 122), (112, 146), (130, 175)]) * (side, 1)
        film.shaft(layer, femur, (23, 15, 19), 0.45)
    return np.asarray(layer)
