"""Model a knee and the MR signal of its tissues, in LPS millimetres from the middle of the joint."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating]
Triple = tuple[float, float, float]
Weighting = Literal["T1", "PD", "PD FS", "T2"]
_WEIGHTINGS = "T1", "PD", "PD FS", "T2"
_SIGNALS = {
    "skin": (0.35, 0.42, 0.45, 0.25),
    "fat": (0.95, 0.92, 0.17, 0.72),
    "marrow": (0.82, 0.78, 0.13, 0.58),
    "muscle": (0.3, 0.38, 0.38, 0.17),
    "cartilage": (0.38, 0.55, 0.62, 0.3),
    "fluid": (0.2, 0.7, 1.0, 1.0),
    "fibre": (0.06, 0.07, 0.05, 0.04),
    "vessel": (0.22, 0.25, 0.75, 0.35),
}


@dataclass(frozen=True)
class Knee:
    scale: float
    fat: float  # The thickness of the fat under the skin, in mm.
    flexion: float  # How far the thigh and the calf lean back, per mm.
    effusion: float  # In mm.

    def signal(self, x: Field, y: Field, z: Field, weighting: Weighting, grain: Field, bulk: Field) -> Field:
        """Return the knee's MR signal at the given points, from 0 to about 1.

        `grain` and `bulk` are fine and coarse noise with a standard deviation of 1.
        """
        x, z = x / self.scale + 0.5 * bulk, z / self.scale
        y = y / self.scale - self.flexion * (np.hypot(z, 20) - 20) + 0.4 * bulk[::-1]
        section = _Section(x, y, z, _WEIGHTINGS.index(weighting))
        self._soft_tissue(section, grain, bulk)
        self._joint(section, grain)
        return section.signal

    def _soft_tissue(self, section: "_Section", grain: Field, bulk: Field) -> None:
        girth = 45 + self.fat + 0.045 * section.z + 0.0007 * section.z**2
        skin = np.hypot(section.x, (section.y - 5) / 1.06) - girth
        section.paint("skin", skin)
        section.paint("fat", skin + 1.5, 1 + 0.04 * grain - 0.2 * np.exp(-((bulk * 9) ** 2)))
        muscles = (
            ((-25, 0, 85), (19, 25, 62)),
            ((27, 2, 95), (16, 24, 60)),
            ((-17, 34, 72), (17, 16, 62)),
            ((21, 31, 76), (15, 16, 64)),
            ((-18, 38, -55), (19, 17, 68)),
            ((19, 37, -58), (17, 15, 66)),
            ((1, 22, -72), (25, 11, 50)),
            ((27, -3, -85), (12, 19, 52)),
            ((-39, 24, 20), (6, 9, 75)),
        )
        streaks = np.sin(1.1 * section.x + 0.9 * section.y + 0.25 * section.z + 1.5 * bulk) + 0.5 * grain
        for centre, radii in muscles:
            muscle = np.maximum(section.ball(centre, radii), skin + self.fat)
            section.paint("fat", muscle - 1)
            section.paint("muscle", muscle, 1 + 0.04 * grain)
            section.paint("fat", muscle + 1, share=0.3 * np.clip(streaks - 1, 0, 1))
        for x, y, radius in ((2, 27, 3), (7, 32, 3.5), (-40 - self.fat / 2, 17, 1.8)):
            section.paint("vessel", np.hypot(section.x - x - 0.02 * section.z, section.y - y) - radius)

    def _joint(self, section: "_Section", grain: Field) -> None:
        condyles = np.minimum(
            section.ball((-20, 3, 22), (16, 29, 20)), section.ball((20, 2, 22), (16, 28, 20))
        )
        shaft = np.maximum(
            np.hypot(section.x / 1.25, section.y + 4) - 13 - 14 * _flare(section.z - 30), 24 - section.z
        )
        femur = _blend(_blend(condyles, section.ball((0, -12, 25), (25, 14, 17)), 6), shaft, 7)
        femur = np.maximum(femur, -section.ball((0, 17, 12), (8, 23, 20)))
        plateau = (
            section.z + 3 - 4 * np.exp(-((section.x / 6) ** 2) - (section.y / 12) ** 2) + 0.06 * section.y
        )
        tibia = -_blend(
            13 + 15 * _flare(-section.z - 16) - np.hypot(section.x / 1.3, section.y + 1 - 0.08 * section.z),
            -plateau,
            5,
        )
        patella = section.ball((2, -37, 33), (20, 8, 19))
        fibula = section.rod((30, 17, -30), (27, 17, -130), 7)
        section.paint("fluid", section.ball((2, -26, 46), (25, self.effusion, 27)))
        section.paint("fluid", np.maximum(femur - 2 - self.effusion / 3, section.z - 30))
        for x in (-20, 20):
            ring = np.hypot((section.x - x) * 1.35, section.y - 1)
            wedge = np.maximum(abs(section.z - 0.8) - 0.42 * (ring - 11), ring - 24)
            section.paint("fibre", np.maximum(wedge, 9 - abs(section.x)))
        section.paint("cartilage", np.maximum(femur - 2.2, section.z - 32))
        section.paint("cartilage", np.maximum(tibia - 1.8, -5 - section.z))
        section.paint("cartilage", section.ball((2, -33.5, 33), (18, 7.5, 16)))
        section.paint("fibre", section.rod((2, -40, 18), (2, -26, -42), 2.6, wide=5))
        section.paint("fibre", section.rod((2, -38, 48), (0, -31, 130), 3.4, wide=4.5))
        section.paint("fibre", section.rod((-2, -10, -1), (6, 16, 26), 3.5), share=0.8)
        section.paint("fibre", section.rod((-5, 4, 20), (-2, 19, 10), 3.5))
        section.paint("fibre", section.rod((-2, 19, 10), (0, 24, -10), 3.5))
        section.paint("fibre", section.rod((-39, 2, 28), (-35, 0, -30), 3.5, wide=0.45))
        section.paint("fibre", section.rod((38, 4, 26), (34, 16, -26), 2))
        cortex = 0.9 + np.clip(abs(section.z) - 35, 0, 50) / 20
        scars = np.exp(-((section.z - 36 - 2 * np.sin(section.y / 7)) ** 2)) + np.exp(
            -((section.z + 17) ** 2)
        )
        for bone in (femur, tibia, patella, fibula):
            section.paint("fibre", bone)
            section.paint("marrow", bone + cortex, 1 + 0.07 * grain - 0.2 * scars * (bone is not patella))


class _Section:
    """A slice of the knee that tissues are painted onto. Shapes are signed distances, negative inside."""

    def __init__(self, x: Field, y: Field, z: Field, weighting: int) -> None:
        self.x = x
        self.y = y
        self.z = z
        self._weighting = weighting
        self.signal = np.zeros_like(x)

    def paint(self, tissue: str, shape: Field, texture: Field | float = 1, share: Field | float = 1) -> None:
        inside = np.clip(0.5 - shape / 0.9, 0, 1) * share
        self.signal += (_SIGNALS[tissue][self._weighting] * texture - self.signal) * inside

    def ball(self, centre: Triple, radii: Triple) -> Field:
        shares = [(own - c) / r for own, c, r in zip((self.x, self.y, self.z), centre, radii, strict=True)]
        reach = np.sqrt(sum(each**2 for each in shares))
        slope = np.sqrt(sum((each / r) ** 2 for each, r in zip(shares, radii, strict=True)))
        return np.asarray((reach - 1) * (reach + 1e-4) / (slope + 1e-6))

    def rod(self, start: Triple, end: Triple, radius: float, wide: float = 1) -> Field:
        x = (self.x - start[0]) / wide
        y = self.y - start[1]
        z = self.z - start[2]
        a = (end[0] - start[0]) / wide
        b = end[1] - start[1]
        c = end[2] - start[2]
        along = np.clip((x * a + y * b + z * c) / (a * a + b * b + c * c), 0, 1)
        return np.asarray(
            np.sqrt((x - along * a) ** 2 + (y - along * b) ** 2 + (z - along * c) ** 2) - radius
        )


def _flare(distance: Field) -> Field:
    """Return how much a bone's shaft widens toward its joint: 1 at the joint, falling to 0 far from it."""
    return np.asarray(np.exp(-((np.maximum(distance, 0) / 24) ** 1.5)))


def _blend(a: Field, b: Field, reach: float) -> Field:
    """Return the union of two signed distance fields, with the crease between them smoothed."""
    return np.asarray(np.minimum(a, b) - np.maximum(reach - abs(a - b), 0) ** 2 / (4 * reach))
