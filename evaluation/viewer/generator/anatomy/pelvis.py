"""Model a pelvis, lower lumbar spine and femora in enough detail for a 3D volume rendering.

Landmarks are balls of (x, y, z, radius) on the left side, with y and z measured from the centre of the hip.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import Field, Points, Solid, ellipsoid, rod, slab, tube, union
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure, attenuation

STEP, FAR = 2.0, 8.0  # The grid's spacing, and the greatest distance that it holds, in millimetres.
_HIP = (86.0, 0.0, 0.0)
_HIP_LEVEL = np.array([0, 6.0, -416])  # Where the landmarks' origin is in the standard body.
_AXES = (np.arange(1, 170, STEP), np.arange(-70, 114, STEP), np.arange(-150, 232, STEP))
_CORNER = np.array([-_AXES[0][-1], _AXES[1][0], _AXES[2][0]]) + _HIP_LEVEL
_REPLACED, _KEPT_ABOVE = ("pelvis", "hip joint", "femur"), ("discs", "spine", "canal", "bones")
_LUMBAR = ((22, 107), (16, 142), (19, 177), (25, 212))  # The y and z of each body, from L5 up.

# fmt: off
# The wing is a fan from its root, through the fossa, to the crest. Each runs from the front to the back.
_ROOT = (
    (86, -20, 24, 8), (84, -6, 30, 12), (76, 10, 36, 13), (66, 28, 46, 11), (58, 46, 58, 9), (50, 68, 56, 5),
)
_FOSSA = (
    (98, -32, 48, 5), (108, -10, 66, 4), (96, 22, 82, 3.2), (72, 46, 88, 4), (54, 64, 82, 7), (46, 80, 68, 5),
)
_CREST = (
    (112, -50, 74, 5), (131, -18, 108, 4), (113, 24, 135, 4), (78, 58, 134, 4), (50, 80, 112, 5),
    (40, 91, 84, 5),
)
_COLUMNS = (
    ((76, -12, 16, 15), (60, -26, 6, 10), (40, -38, -8, 7.5), (14, -45, -16, 9)),  # Superior pubic ramus.
    ((10, -44, -17, 8), (10, -37, -32, 8), (11, -27, -46, 6.5)),  # Beside the symphysis.
    ((22, -41, -19, 6), (20, -34, -33, 5.5), (16, -25, -46, 5)),
    ((12, -27, -46, 6.5), (27, -6, -58, 5.5), (44, 18, -64, 7), (57, 38, -56, 12)),  # Inferior ramus.
    ((58, 39, -54, 13), (66, 38, -30, 14), (70, 28, -4, 15), (72, 24, 24, 15), (64, 34, 50, 11)),  # Ischium.
    ((66, 34, 2, 10), (57, 45, -2, 6), (48, 54, -5, 2.5)),  # Its spine.
    ((54, 36, 66, 7), (62, 12, 40, 8), (63, -14, 18, 7), (48, -32, 0, 6)),  # The brim.
    ((90, -18, 24, 8), (97, -32, 34, 6), (98, -36, 42, 4.5)),  # Anterior inferior spine.
)
# The sacrum is a fan too, from its midline to its side. Each runs from the top down.
_MIDLINE = ((0, 32, 75, 17), (0, 53, 62, 14), (0, 72, 44, 11), (0, 84, 24, 8), (0, 88, 4, 6))
_SIDE = ((42, 42, 80, 11), (41, 55, 63, 10), (35, 70, 45, 7), (26, 82, 26, 5), (12, 88, 6, 4))
_FEMUR = (  # From the centre of its head.
    ((4, 0, -3, 17), (20, 3, -15, 14.5), (40, 7, -32, 19)),
    ((46, 14, -4, 7), (52, 10, -20, 15), (44, 7, -44, 19), (39, 4, -75, 16),
     (34, 0, -115, 14.5), (29, -3, -170, 14)),
    ((38, 9, -54, 12), (28, 15, -59, 8), (22, 19, -61, 5.5)),
)
# fmt: on


@dataclass(frozen=True, eq=False)
class Bones:
    """The randomly varied shape of the pelvic bones, lumbar spine and femora."""

    crest: NDArray[np.float64]
    fossa: NDArray[np.float64]
    legs: NDArray[np.float64]  # For the right and the left: degrees of abduction, and of rotation.

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Bones":
        flare = np.array([rng.uniform(-9, 3), rng.uniform(-5, 3), rng.uniform(-10, 8), 0])
        reach = np.array([[0.7], [1], [1], [0.7], [0.3], [0]])
        crest = _CREST + reach * (flare + rng.normal(size=(6, 4)) * (1.5, 1.5, 1.5, 0))
        return cls(crest, _FOSSA + reach * flare / 2, rng.uniform((-7, -14), (5, 14), (2, 2)))

    @cached_property
    def grid(self) -> Field:
        """Return the signed distance to a phantom's pelvis, lumbar spine and femora on a regular grid,
        indexed by z, y and x.
        """
        hip = _sample(
            [*_fan(_ROOT, self.fossa, self.crest, ribs=44), *_along(np.add(self.crest, (0, 0, 0, 2)), 16)]
        )
        hip = np.minimum(hip, _sample(each for column in _COLUMNS for each in _along(column, 6)))
        cup = _sample([ellipsoid((_HIP[0] - 3, 1, 3), (31, 31, 31))])
        x, y, z = _points(slice(None), slice(None), slice(None))
        mouth = 0.72 * (x - _HIP[0]) - 0.28 * y - 0.63 * z  # The socket opens outward, forward and down.
        hip = _smooth(np.minimum(hip, np.maximum(cup, mouth)))
        hip = np.maximum(hip, -_sample([ellipsoid(_HIP, (26, 26, 26))]))
        half = np.minimum(hip, np.maximum(_spine(), 2 - hip))
        right, left = (np.minimum(half, _smooth(_sample(_femur(*leg)))) for leg in self.legs)
        return np.concatenate([right[..., ::-1], left], axis=2)

    def distance(self, points: Points) -> Field:
        places = np.broadcast_arrays(*((points[axis] - _CORNER[axis]) / STEP for axis in (2, 1, 0)))
        return np.asarray(ndimage.map_coordinates(self.grid, places, order=1, cval=FAR))


@dataclass(frozen=True)
class Patient:
    """A body phantom with detailed pelvic bones.

    It is only scaled, rotated and shifted, so one affine matrix places it in the scanner.
    """

    body: Body
    bones: Bones

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Patient":
        body, bones = Body.draw(rng), Bones.draw(rng)
        pose = replace(body.pose, warps=(lambda p: 0 * p.z, lambda p: 0 * p.z))
        far_corner = np.array([axis[-1] for axis in _AXES]) + _HIP_LEVEL
        solid = Solid(bones.distance, _CORNER.tolist(), far_corner.tolist())
        lumbar = np.add(_LUMBAR, _HIP_LEVEL[1:]).tolist()
        discs = [ellipsoid((0, y + 2, z - 17), (23, 17, 9)) for y, z in lumbar]
        canal = tube(*[(0, y + 25, z, 7) for y, z in lumbar])
        above = slab(2, low=lumbar[-1][1] + 13)
        structures = [
            *(
                replace(each, solid=each.solid & above) if each.name in _KEPT_ABOVE else each
                for each in body.structures
                if each.name not in _REPLACED
            ),
            Structure("discs", union(discs), {0: "disc"}),
            Structure("canal", canal, {0: "fluid"}),
            Structure("bones", solid, {0: "cortex", 1.8: "marrow"}),
        ]
        return cls(replace(body, pose=pose, structures=structures), bones)

    @property
    def affine(self) -> NDArray[np.float64]:
        """Return the affine matrix that scales, rotates and shifts the generic body phantom into this
        synthetic patient's LPS millimetres.
        """
        pose, affine = self.body.pose, np.eye(4)
        affine[:3] = np.column_stack(
            [Rotation.from_euler("z", pose.roll).as_matrix() * pose.scale, pose.shift]
        )
        return affine

    @property
    def grid_affine(self) -> NDArray[np.float64]:
        """Return the affine matrix from (column, row, slice) in the voxel grid of a phantom's pelvic bones to
        LPS millimetres.
        """
        within = np.diag([STEP, STEP, STEP, 1])
        within[:3, 3] = _CORNER
        return self.affine @ within


def looks(phase: str) -> dict[str, Appearance]:
    """Return each tissue's CT attenuation, with stool and spinal discs kept below 100 HU so that a 3D
    rendering of bone omits them.
    """
    return attenuation(phase) | {"stool": Appearance(-130, 60), "disc": Appearance(66, 4)}


def _points(columns: slice, rows: slice, slices: slice) -> Points:
    x, y, z = (axis[cut].astype(np.float32) for axis, cut in zip(_AXES, (columns, rows, slices), strict=True))
    return Points(x, y[:, None], z[:, None, None])


def _sample(solids: Iterable[Solid]) -> Field:
    grid = np.full([len(axis) for axis in _AXES[::-1]], FAR, np.float32)
    for solid in solids:
        cuts = [
            slice(*axis.searchsorted([low - FAR, high + FAR]))
            for axis, low, high in zip(_AXES, solid.low, solid.high, strict=True)
        ]
        part = grid[cuts[2], cuts[1], cuts[0]]
        np.minimum(part, solid.distance(_points(*cuts)), out=part)
    return grid


def _smooth(grid: Field) -> Field:
    """Blur a distance grid, to round the creases where solids meet."""
    return np.asarray(ndimage.uniform_filter(grid, 3))


def _curve(balls: ArrayLike, count: int) -> NDArray[np.float64]:
    nodes = np.asarray(balls, np.float64)
    return np.asarray(CubicSpline(np.linspace(0, 1, len(nodes)), nodes)(np.linspace(0, 1, count)))


def _along(balls: ArrayLike, count: int) -> Iterator[Solid]:
    return (rod(start, end) for start, end in pairwise(_curve(balls, count).tolist()))


def _fan(*edges: ArrayLike, ribs: int) -> Iterator[Solid]:
    """Yield rods that together form a sheet of bone through the given curves."""
    rows = _curve([_curve(edge, ribs) for edge in edges], 2 * len(edges) - 1).tolist()
    return (rod(start, end) for near, far in pairwise(rows) for start, end in zip(near, far, strict=True))


def _spine() -> Field:
    coccyx = ((0, 88, -2, 5), (0, 85, -14, 4.5), (0, 77, -26, 3))
    crest = ((0, 66, 84, 4), (0, 92, 36, 3))
    parts = [*_fan(_MIDLINE, _SIDE, ribs=14), *_along(coccyx, 4), rod(*crest)]
    foramina = [
        rod((x, y - 22, z - 20, radius), (x, y + 22, z + 20, radius))
        for x, y, z, radius in ((21, 47, 69, 5.5), (19, 63, 53, 5), (16, 77, 36, 4), (13, 86, 18, 3.5))
    ]
    sacrum = np.maximum(_sample(parts), -_sample(foramina))
    return _smooth(np.minimum(sacrum, _sample(part for y, z in _LUMBAR for part in _vertebra(y, z))))


def _vertebra(y: float, z: float) -> list[Solid]:
    waisted = Solid(
        lambda p: np.hypot(p.x, 1.35 * (p.y - y)) - 23 + 1.8 * np.cos((p.z - z) * math.pi / 13),
        (0, y - 19, z - 13),
        (25, y + 19, z + 13),
    )
    return [
        waisted & slab(2, z - 13, z + 13),
        rod((13, y + 12, z + 4, 5.5), (16, y + 28, z + 3, 5.5)),
        rod((16, y + 28, z + 2, 5.5), (0, y + 39, z - 3, 5.5)),
        rod((18, y + 30, z + 17, 5.5), (14, y + 35, z - 17, 5.5)),
        rod((16, y + 23, z + 4, 5), (42, y + 27, z + 6, 3.6)),
        ellipsoid((0, y + 51, z - 7), (4, 16, 10)),
    ]


def _femur(abduction: float, rotation: float) -> Iterator[Solid]:
    turn = Rotation.from_euler("zy", [rotation, -abduction], degrees=True)
    yield ellipsoid(_HIP, (22.5, 22.5, 22.5))
    for part in map(np.array, _FEMUR):
        yield from _along(np.column_stack([turn.apply(part[:, :3]) + _HIP, part[:, 3]]), 3 * len(part))
